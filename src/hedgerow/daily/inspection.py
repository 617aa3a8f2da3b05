"""A look inside a daily job's state."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from hedgerow.storage import FilePath
from hedgerow.tables.state import State
from hedgerow.tables.summary import average_weights, count, labelled, listing, spelled, weights_line
from hedgerow.tables.timing import among
from hedgerow.tables.view import long_weights, presentable

_SHOWN = 5


@dataclass(frozen=True)
class Inspection:
    """The main part of a state. Its tables are Polars tables.

    Attributes:
        settings: The rule, the loss and the other choices that it was made with.
        experts: Everyone seen so far.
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

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"weights": self.weights.to_dicts(), "pending": self.pending.to_dicts()}

    def __str__(self) -> str:
        settings = {name: value for name, value in self.settings.items() if value}
        pending = [_pairs(row) for row in self.pending.head(_SHOWN).to_dicts()]
        outcome = "none" if self.last_outcome is None else spelled(self.last_outcome)
        sections = {
            "Settings": [_pairs(settings)],
            "Experts": [listing(self.experts)],
            "Weights now": [weights_line(average_weights(self.weights))],
            "Last time": [f"{spelled(self.last_time)}; last outcome: {outcome}"],
            "Pending": [count(len(self.pending), "row"), *pending],
        }
        return labelled(sections)


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {spelled(value)}" for name, value in values.items())


def inspect(path: FilePath) -> Inspection:
    """The weights, the pending rows and the last time seen in a state that `combine` saved."""
    state = State.load(path)
    name, book = next(iter(state.parts.items()))
    rows = presentable(book.rows, state.clock, name)
    pending = book.pending.select(among(book.rows, "series", "origin", "time", "level", "combined"))
    return Inspection(
        book.method | {"unit": state.clock.unit} | state.settings.to_json(),
        book.roster.names,
        presentable(long_weights(book.streams, book.roster, book.weights), state.clock, name),
        presentable(pending, state.clock, name),
        rows["time"].max(),
        rows.filter(pl.col("y").is_not_null())["time"].max(),
    )
