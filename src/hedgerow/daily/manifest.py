"""What a state holds after one run: its settings, and where everything else lies in the store."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hedgerow.arrays import Ints
from hedgerow.panel.panel import Kind

Position = tuple[int, int]  # a row's place in the order of play: its `turn`, then the `run` that issued it
BEGINNING: Position = (-(2**62), 0)


class Chunk(NamedTuple):
    """Some rows in one blob, with the least and the greatest value of the columns that they are sought by."""

    blob: int
    rows: int
    run: int
    ranges: dict[str, list[int]]

    def meets(self, column: str, values: Ints) -> bool:
        """Whether any of these sorted values is in its range."""
        low, high = self.ranges[column]
        return bool(np.searchsorted(values, low) < np.searchsorted(values, high, "right"))


@dataclass(frozen=True)
class Bookmark:
    """A saved `Checkpoint`.

    Attributes:
        position, serial: Of the last row that it has issued.
        is_durable: Whether it is kept for as long as the journal reaches back to it, not just for a day or two.
        facts, blobs: Its plain values, and its tables and arrays.
        pending: See `pending.py`.
    """

    position: Position = BEGINNING
    serial: int = 0
    is_durable: bool = True
    facts: dict[str, Any] = field(default_factory=dict)
    blobs: dict[str, list[int]] = field(default_factory=dict)
    pending: list[Chunk] = field(default_factory=list)

    def held(self) -> Iterator[int]:
        yield from (blob for blobs in self.blobs.values() for blob in blobs)
        yield from (chunk.blob for chunk in self.pending)


@dataclass
class Book:
    """One kind of forecast.

    Attributes:
        recipe, edition: `Recipe.settings`, and `saving.edition` of the code that made the latest checkpoint.
        keys: The key columns of its rows.
        experts: The name that each expert's number stands for now. After a merger two have the same.
        rows, outcomes: The journal.
        bookmarks: In order. The journal can be played again from the first.
        issued: How many rows there have been, which is the next one's `id`.
        serial: How many origins there have been, in the series that has had most.
        front: The latest turn of the latest run that issued any.
        is_behind: Whether its last bookmark is not the journal's end, as after an undo.
    """

    kind: Kind
    loss: str
    recipe: dict[str, Any]
    keys: list[str]
    edition: int = 0
    experts: list[str] = field(default_factory=list)
    rows: list[Chunk] = field(default_factory=list)
    outcomes: list[Chunk] = field(default_factory=list)
    bookmarks: list[Bookmark] = field(default_factory=lambda: [Bookmark()])
    issued: int = 0
    serial: int = 0
    front: int = BEGINNING[0]
    is_behind: bool = False


@dataclass
class Manifest:
    """Attributes:
    run: The number of the latest run, from 1.
    settings, schema: `Settings.to_json` and `Schema.to_json`.
    books: By the name of their panel, the main one first.
    runs: For each recent run: its `run`, `when` it was, its `source`, its counts and the average `weights`.
    """

    run: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    schema: dict[str, Any] = field(default_factory=dict)
    books: dict[str, Book] = field(default_factory=dict)
    runs: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Manifest":
        def chunks(listed: list[Any]) -> list[Chunk]:
            return [Chunk(*chunk) for chunk in listed]

        def bookmark(one: dict[str, Any]) -> Bookmark:
            one.update(position=tuple(one["position"]), pending=chunks(one["pending"]))
            return Bookmark(**one)

        def book(one: dict[str, Any]) -> Book:
            one.update({name: chunks(one[name]) for name in ("rows", "outcomes")})
            one.update(bookmarks=list(map(bookmark, one["bookmarks"])))
            return Book(**one)

        return cls(**{**saved, "books": {name: book(one) for name, one in saved["books"].items()}})

    def held(self, only_durable: bool = False) -> set[int]:
        """The blobs that it needs. The durable ones are enough to rebuild the others."""
        blobs: set[int] = set()
        for book in self.books.values():
            blobs.update(chunk.blob for chunk in (*book.rows, *book.outcomes))
            blobs.update(*(one.held() for one in book.bookmarks if one.is_durable or not only_durable))
        return blobs
