"""A user's table, read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from hedgerow.arrays import Floats
from hedgerow.panel.panel import Panel
from hedgerow.panel.schema import Schema
from hedgerow.panel.table import NativeTable

Answers = Mapping[str, Mapping[str, Floats]]  # panel → output column → a value per row of keys
Finish = Callable[[Answers], NativeTable]


@dataclass(frozen=True)
class Intake:
    """A user's table, read. It pickles.

    Attributes:
        schema: How it was read.
        panels: By name, the main one first: "point", "median", "quantile" or "classes".
        finish: Builds the table that the user gets, of the input's kind, from each panel's output
            (`combined`, and `combined-lo-90` and so on).
        native: Turns a Polars table into the input's kind.
    """

    schema: Schema
    panels: dict[str, Panel]
    finish: Finish
    native: Callable[[pl.DataFrame], NativeTable]
