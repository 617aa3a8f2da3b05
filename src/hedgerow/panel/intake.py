"""A user's table, understood."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from hedgerow.arrays import Floats
from hedgerow.panel.clock import Clock
from hedgerow.panel.panel import Panel

Answers = Mapping[str, Mapping[str, Floats]]  # panel → output column → a value per row of keys


@dataclass(frozen=True)
class Intake:
    """A user's table, understood.

    Attributes:
        parts: By name, the main one first: "point", "median", "quantile" or "classes".
        clock: What the ticks mean.
        roles: For each role ("outcome", "time", "origin", "series", "experts", "ignored", ...), its columns.
        notes: Sentences that the summary shows, such as which output types were skipped.
        finish: Builds the table that the user gets, of the input's kind, from each part's output (`combined`,
            and `combined-lo-90` and so on).
        native: Turns a Polars table into the input's kind.
    """

    parts: dict[str, Panel]
    clock: Clock
    roles: dict[str, list[str]]
    notes: list[str]
    finish: Callable[[Answers], Any]
    native: Callable[[pl.DataFrame], Any]
