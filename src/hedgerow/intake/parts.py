"""The one form that every layout of table is brought to before it is combined."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.intake.clock import Clock

PartKind = Literal["point", "quantile", "classes"]
Answers = Mapping[str, Mapping[str, NDArray[np.float64]]]  # part → output column → a value per row of keys
DEFAULT_LOSSES = {"point": "square", "median": "absolute", "quantile": "pinball", "classes": "log"}


@dataclass(frozen=True)
class Part:
    """Forecasts of one kind. A table holds several if it mixes, say, means and quantiles.

    Attributes:
        kind: What is forecast.
        loss: The name of the loss that suits it.
        keys: One row per combined forecast, in any order and not yet checked for duplicates:
            `series` (text or integers; absent for one series), `time` and `origin` (Int64 ticks of the
            clock; `time` is the row number if the table has none; `origin` is absent if the table has
            none, and null where a row has none), `level` (a Float64 quantile or a class's name; absent
            for points), `group` (text or integers; only with `by`) and `y` (Float64, null or NaN if
            unknown; for classes 1 or 0).
        experts: The experts' names.
        wide: One Float64 or Float32 column per expert, row for row with `keys`; null or NaN is absent.
        long: Instead of `wide`: `row` (into `keys`), `expert` (into `experts`) and `value`, no pair twice.
        outcomes: Outcomes given apart from forecasts: `series` and `level` (classes only) as in `keys`,
            `time`, `y` and, if there are revisions, `as_of` in ticks. No key occurs twice.
        place: Words for where a row of `keys` stands in the input, and, given one, an expert's cell.
    """

    kind: PartKind
    loss: str
    keys: pl.DataFrame
    experts: list[str]
    wide: pl.DataFrame | None
    long: pl.DataFrame | None
    outcomes: pl.DataFrame | None
    place: Callable[[int, int | None], str]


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

    parts: dict[str, Part]
    clock: Clock
    roles: dict[str, list[str]]
    notes: list[str]
    finish: Callable[[Answers], Any]
    native: Callable[[pl.DataFrame], Any]
