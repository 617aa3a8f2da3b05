"""The daily job's state, and its file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.method import Method
from hedgerow.errors import StateError
from hedgerow.intake import Clock
from hedgerow.online.saving import flatten, restore
from hedgerow.rules.auto.pool import Bucket
from hedgerow.storage import FilePath, opened_archive, remove_scratch, save_archive
from hedgerow.tables.book import Book
from hedgerow.tables.intervals import ends
from hedgerow.tables.pooling import Pool
from hedgerow.tables.roster import Roster
from hedgerow.tables.settings import Settings
from hedgerow.tables.timing import NEVER

_KIND = "daily job"
_LOCK_SECONDS = 3600
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class State:
    """A book for each part, under its name, and for each end of an interval, under its column's."""

    settings: Settings
    clock: Clock
    books: dict[str, Book]

    def save(self, path: FilePath) -> None:
        arrays: Arrays = {}
        books = {name: _store(book, name, arrays) for name, book in self.books.items()}
        header = {"settings": self.settings.to_json(), "clock": self.clock.to_json(), "books": books}
        save_archive(path, _KIND, header, arrays)

    @classmethod
    def load(cls, path: FilePath, given: Settings) -> "State":
        """Open a state to be resumed under `given`."""
        with opened_archive(path, _KIND) as (header, arrays):
            settings, books = given.resolved(header["settings"]), {}
            trackers = dict(ends(header["settings"]["levels"]))
            for name, saved in header["books"].items():
                method = trackers.get(name) or Method.shaped_like(saved["method"])
                books[name] = _fetch(saved, name, arrays, method)
            return cls(settings, Clock.from_json(header["clock"]), books)


@contextmanager
def locked(path: FilePath) -> Iterator[None]:
    """Wait until no other job is using the state. The system frees the lock of a process that dies."""
    import filelock

    target = Path(path).resolve()
    if not target.parent.is_dir() or target.is_dir():
        raise StateError(f"cannot keep a state at {path}: it must be a file in a folder that exists")
    try:
        with filelock.FileLock(target.with_name(f".{target.name}.lock"), timeout=_LOCK_SECONDS):
            remove_scratch(target)
            yield
    except filelock.Timeout:
        raise StateError(f"another job has been using {path} for an hour") from None


def _store(book: Book, name: str, arrays: Arrays) -> dict[str, Any]:
    saved: dict[str, Any] = {"method": book.method, "experts": book.roster.names}
    frames = {"streams": book.streams, "rows": book.rows, "lanes": book.roster.lanes}
    frames["times"] = book.pool and book.pool.keys
    for part, frame in frames.items():
        if frame is not None:
            saved[part] = {c.name: _store_column(c, f"{name}.{part}.{c.name}", arrays) for c in frame}
    records = {"states": book.states, "rounds": book.rounds, "buckets": book.pool and book.pool.buckets}
    for part, record in records.items():
        if record is not None:
            layout, matrix = flatten(record, f"{name}.{part}")
            saved |= layout
            arrays |= matrix
    arrays[f"{name}.weights"] = book.weights
    return saved


def _store_column(column: pl.Series, name: str, arrays: Arrays) -> list[str] | None:
    """Text becomes indices into the list that is returned."""
    if column.dtype != pl.String:
        arrays[name] = (column.fill_null(-NEVER) if column.dtype.is_integer() else column).to_numpy()
        return None
    words = column.unique().sort()
    arrays[name] = column.cast(pl.Enum(words)).to_physical().to_numpy()
    return words.to_list()


def _fetch(saved: Mapping[str, Any], name: str, arrays: Arrays, method: Method) -> Book:
    def frame(part: str) -> pl.DataFrame:
        columns = {c: (arrays[f"{name}.{part}.{c}"], words) for c, words in saved[part].items()}
        return pl.DataFrame({c: _fetch_column(c, *stored) for c, stored in columns.items()})

    def records(part: str, kind: Any) -> Any:
        return restore(kind, roster.width, f"{name}.{part}", saved, arrays)

    roster = Roster(
        [str(expert) for expert in saved["experts"]], frame("lanes") if "lanes" in saved else None
    )
    pool = Pool(frame("times"), records("buckets", Bucket)) if "times" in saved else None
    states, rounds = records("states", method.stream_type), records("rounds", method.round_type)
    rows = frame("rows").with_columns(pl.col("y").fill_nan(None))
    book = Book(
        dict(saved["method"]), roster, frame("streams"), states, arrays[f"{name}.weights"], rows, rounds, pool
    )
    _check(book)
    return book


_TYPES = {"y": "f", "combined": "f", "level": "f", "pooled": "b"}


def _fetch_column(name: str, array: NDArray[Any], words: list[str] | None) -> pl.Series:
    if array.ndim != 1 or array.dtype.kind != ("u" if words is not None else _TYPES.get(name, "i")):
        raise ValueError(f"the column {name} has the wrong type")
    return pl.Series(array) if words is None else pl.Series(words, dtype=pl.String).gather(array)


def _check(book: Book) -> None:
    """Everything that compiled code will trust as an index or a size."""
    slots = book.rows["slot"].filter(book.rows["slot"] != -1).sort().to_numpy()
    lanes, key = book.roster.lanes, book.streams.columns
    fits = (
        book.weights.shape == (len(book.streams), book.roster.width)
        and len(book.states.data) == len(book.streams) == book.streams.n_unique()
        and np.array_equal(slots, np.arange(len(book.rounds.data)))
        and {"time", "horizon", "y", "cutoff", "combined", "serial", "pooled"} <= set(book.rows.columns)
        and book.rows.join(book.streams, key, "anti").is_empty()
        and (book.pool is None or len(book.pool.keys) == len(book.pool.buckets.data) > 0)
        and (lanes is None or (lanes["lane"] >= 0).all())
        and (lanes is None or lanes["expert"].is_between(0, len(book.roster.names) - 1).all())
    )
    if not fits:
        raise ValueError("its tables do not fit one another")
