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
from hedgerow.lanes import Record
from hedgerow.online.saving import flatten, restore
from hedgerow.panel import Clock, Columns
from hedgerow.panel.panel import Kind
from hedgerow.rules.auto.pool import Bucket
from hedgerow.storage import FilePath, opened_archive, remove_scratch, save_archive
from hedgerow.tables.book import SETTLED, Book
from hedgerow.tables.intervals import ends
from hedgerow.tables.pooling import Pool
from hedgerow.tables.roster import Roster, unit_of
from hedgerow.tables.settings import Settings
from hedgerow.tables.streams import identity, stream_key
from hedgerow.tables.timing import NEVER

KINDS: dict[str, Kind] = {
    "point": "point",
    "median": "point",
    "quantile": "quantile",
    "classes": "classes",
}
_KIND = "daily job"
_LOCK_SECONDS = 3600
_NUMBERS = {"y": np.float64, "combined": np.float64, "level": np.float64, "pooled": np.bool_}
_ROW_COLUMNS = {"time", "horizon", "y", "cutoff", "combined", "serial", "slot", "pooled"}
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class State:
    """Everything that the daily job carries from one day to the next.

    Attributes:
        columns: The columns that the user named, by role.
        books: One for each part, under its name, and for each end of an interval, under its column's.
    """

    settings: Settings
    clock: Clock
    columns: dict[str, list[str]]
    books: dict[str, Book]

    @property
    def parts(self) -> dict[str, Book]:
        """The books of forecasts, the main one first."""
        return {name: book for name, book in self.books.items() if name in KINDS}

    def save(self, path: FilePath) -> None:
        arrays: Arrays = {}
        books = {name: _store(book, name, arrays) for name, book in self.books.items()}
        header = {"settings": self.settings.to_json(), "clock": self.clock.to_json()}
        save_archive(path, _KIND, header | {"columns": self.columns, "books": books}, arrays)

    @classmethod
    def load(cls, path: FilePath) -> "State":
        with opened_archive(path, _KIND) as (header, arrays):
            settings, books = Settings().resolved(header["settings"]), {}
            trackers = dict(ends(settings.levels))
            for name, saved in header["books"].items():
                books[name] = _fetch(
                    saved, name, arrays, trackers.get(name) or Method.shaped_like(saved["method"])
                )
                _check(
                    books[name], *(("point", "series") if name in trackers else (KINDS[name], settings.by))
                )
            columns = {role: Columns(**header["columns"]).named(role) for role in header["columns"]}
            state = cls(settings, Clock.from_json(header["clock"]), columns, books)
            if not state.parts:
                raise ValueError("it holds no forecasts")
            return state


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
    frames["times"] = book.pool.keys if book.pool else None
    for part, frame in frames.items():
        if frame is not None:
            saved[part] = {c.name: _store_column(c, f"{name}.{part}.{c.name}", arrays) for c in frame}
    records: dict[str, Record | None] = {
        "states": book.states,
        "rounds": book.rounds,
        "buckets": book.pool.buckets if book.pool else None,
    }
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
    weights = arrays[f"{name}.weights"]
    return Book(dict(saved["method"]), roster, frame("streams"), states, weights, rows, rounds, pool)


def _fetch_column(name: str, array: NDArray[Any], words: list[str] | None) -> pl.Series:
    if words is None:
        fits = array.dtype == _NUMBERS.get(name, np.int64) and name not in ("series", "group")
    else:
        fits = array.dtype.kind == "u" and name in ("series", "group", "level") and None not in words
    if array.ndim != 1 or not fits:
        raise ValueError(f"the column {name} has the wrong type")
    return pl.Series(array) if words is None else pl.Series(words, dtype=pl.String).gather(array)


def _check(book: Book, kind: Kind, by: str) -> None:
    """Everything that later code, compiled or not, will trust as a key, an index or a size."""
    if not (_rows_fit(book, kind, by) and _records_fit(book) and _roster_fits(book.roster, book.streams)):
        raise ValueError("its tables do not fit one another")


def _rows_fit(book: Book, kind: Kind, by: str) -> bool:
    rows, key = book.rows, book.streams.columns
    return (
        _ROW_COLUMNS <= set(rows.columns) <= {*_ROW_COLUMNS, *identity(rows), "group", "released"}
        and rows.schema.get("level") == {"quantile": pl.Float64, "classes": pl.String}.get(kind)
        and key == stream_key(rows, kind, by)
        and rows.n_unique(identity(rows)) == len(rows) > 0
        and rows.select(key).unique().sort(key).equals(book.streams)
        and (kind != "quantile" or rows["level"].is_between(0, 1).all())
    )


def _records_fit(book: Book) -> bool:
    slots, pool = book.rows["slot"].filter(book.rows["slot"] != SETTLED).sort(), book.pool
    return (
        book.weights.dtype == np.float64
        and book.weights.shape == (len(book.streams), book.roster.width)
        and len(book.states.data) == len(book.streams)
        and bool(np.all((book.states.rounds >= 0) & (book.states.rounds < 2**53)))
        and np.array_equal(slots.to_numpy(), np.arange(len(book.rounds.data)))
        and (pool is None or pool.keys.columns == ["horizon", "known"])
        and (pool is None or len(pool.keys) == len(pool.buckets.data) > 0)
    )


def _roster_fits(roster: Roster, streams: pl.DataFrame) -> bool:
    lanes, unit = roster.lanes, unit_of(streams.columns)
    if not 0 < len(roster.names) == len(set(roster.names)):
        return False
    return lanes is None or (
        lanes.columns == [*unit, "expert", "lane"]
        and len(unit) == 1
        and lanes.n_unique([*unit, "expert"]) == lanes.n_unique([*unit, "lane"]) == len(lanes)
        and (lanes["lane"] >= 0).all()
        and lanes["expert"].is_between(0, len(roster.names) - 1).all()
    )
