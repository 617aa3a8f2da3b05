"""A look inside a daily job's state."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from hedgerow.daily.checkpoint import Checkpoint
from hedgerow.daily.file import opened
from hedgerow.daily.job import bring_up_to_date
from hedgerow.daily.journal import Journal, stacked
from hedgerow.daily.series import named
from hedgerow.engine.recipe import Recipe
from hedgerow.method.combination import MAIN
from hedgerow.panel import Schema
from hedgerow.panel.panel import present, row_key
from hedgerow.results.weights import average_weights, long_weights, presentable
from hedgerow.results.wording import count, labelled, listing, spelled, weights_line
from hedgerow.storage import FilePath

_SHOWN = 5


@dataclass(frozen=True)
class Inspection:
    """The main part of a state. Its tables are Polars tables.

    Attributes:
        settings: The rule, the loss and the other choices that it was made with.
        experts: Everyone who has not expired.
        weights: For each series and horizon, the current `weight` of each `expert`.
        pending: The rows that wait for an outcome, with what was `combined` for them.
        last_time: The latest time that was forecast.
        last_outcome: The latest time with an outcome, or None.
    """

    settings: dict[str, Any]
    experts: list[str]
    weights: pl.DataFrame
    pending: pl.DataFrame
    last_time: Any
    last_outcome: Any
    average_weights: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"weights": self.weights.to_dicts(), "pending": self.pending.to_dicts()}

    def __str__(self) -> str:
        settings = {name: value for name, value in self.settings.items() if value}
        pending = [_pairs(row) for row in self.pending.head(_SHOWN).to_dicts()]
        outcome = "none" if self.last_outcome is None else spelled(self.last_outcome)
        sections = {
            "Settings": [_pairs(settings)],
            "Experts": [listing(self.experts)],
            "Weights now": [weights_line(self.average_weights)],
            "Last time": [f"{spelled(self.last_time)}; last outcome: {outcome}"],
            "Pending": [count(len(self.pending), "row"), *pending],
        }
        return labelled(sections)


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {spelled(value)}" for name, value in values.items())


def inspect(path: FilePath) -> Inspection:
    """The weights, the pending rows and the last time seen in a state that `combine` saved."""
    with opened(path, only_reads=True) as store:
        store = store.trial()
        bring_up_to_date(store)
        book, clock = next(iter(store.manifest.books.values())), Schema.from_json(store.manifest.schema).clock
        journal = Journal(store, book, clock)
        checkpoint = Checkpoint.load(journal, book.bookmarks[-1], {MAIN: Recipe.shaped_like(book.recipe)})
        assert checkpoint.ledger is not None
        waiting = [
            journal.read(chunk).filter("lacks").select("id", "time")
            for chunk in checkpoint.pending
            if chunk.rows
        ]
        ids = stacked([journal.blank().select("id", "time"), *waiting])
        rows = journal.rows_at("time", ids["time"]).join(ids, "id", "semi")
        rows = named(journal, rows.select(*present(rows, "series", "origin", "time", "level"), MAIN))
        ends = [
            max((c.ranges["time"][1] for c in chunks), default=None) for chunks in (book.rows, book.outcomes)
        ]
        experts = checkpoint.learned[MAIN].experts
        return Inspection(
            book.recipe | {"unit": clock.unit} | store.manifest.settings,
            experts.names,
            presentable(
                named(journal, long_weights(checkpoint.ledger.sets, experts, checkpoint.current)),
                clock,
                book.kind,
            ),
            presentable(
                rows.sort(present(rows, "series") + row_key(rows.drop("series", strict=False))),
                clock,
                book.kind,
            ),
            *clock.times(pl.Series(ends, dtype=pl.Int64)),
            average_weights(checkpoint.ledger.sets, experts, checkpoint.current),
        )
