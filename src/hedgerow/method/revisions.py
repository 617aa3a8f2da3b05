"""Revised outcomes. Each forecast is what a back-test on the values known at its origin would end with.

So a revision of something already learned means going back and playing again. The run keeps a checkpoint
from before the first outcome that is still to be revised, and starts from there for each later stretch.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.method.timing import Steps
from hedgerow.panel import Panel
from hedgerow.panel.panel import outcome_key


@dataclass(frozen=True)
class Span:
    """The steps from `first` up to `stop`, played from the checkpoint with the values known at `vintage`.

    Attributes:
        shown: Steps before this one are only replayed: their forecasts were issued by an earlier span.
        advances: Whether the checkpoint moves to `stop`.
        is_last: Whether it runs to the end, with the latest values.
    """

    first: int
    shown: int
    stop: int
    vintage: int
    advances: bool = False
    is_last: bool = False


def _releases(panel: Panel) -> pl.DataFrame | None:
    """The releases that changed an outcome of the panel's rows, in order, if it has release dates."""
    if panel.outcomes is None or "as_of" not in panel.outcomes.columns:
        return None
    on = outcome_key(panel.keys, panel.kind)
    releases = panel.outcomes.drop_nulls("as_of").join(panel.keys.select(on), on, "semi").sort("as_of")
    return releases.filter(pl.col("y").ne_missing(pl.col("y").shift().over(on)))


def revision_dates(panel: Panel) -> pl.DataFrame:
    """For each revision, its `as_of`, and the moment before which the old value was not `usable`."""
    if (releases := _releases(panel)) is None:
        return pl.DataFrame(schema={"as_of": pl.Int64, "usable": pl.Int64})
    first = pl.col("as_of").first().over(outcome_key(panel.keys, panel.kind))
    dates = releases.select("as_of", first=first, usable=pl.max_horizontal("time", first))
    return dates.filter(pl.col("as_of") > pl.col("first")).drop("first").unique()


def superseded(panel: Panel, steps: Steps) -> pl.DataFrame | None:
    """The `y` that a `row` had from the step `since` up to the step `until`, when it was revised."""
    if (releases := _releases(panel)) is None:
        return None
    on = outcome_key(panel.keys, panel.kind)
    since = steps.at(releases["as_of"].to_numpy())
    releases = releases.with_columns(since=since).with_columns(until=pl.col("since").shift(-1).over(on))
    releases = releases.filter(pl.col("since") < pl.col("until"))
    return panel.keys.select(on).with_row_index("row").join(releases, on).select("row", "since", "until", "y")


def spans(revisions: pl.DataFrame, steps: Steps | None) -> Iterator[Span]:
    """What to play, in order. Without revisions it is everything at once."""
    if steps is None:
        yield Span(0, 0, 0, 0, is_last=True)
        return
    at, usable = (steps.at(revisions[name].to_numpy()) for name in ("as_of", "usable"))
    order = np.flatnonzero(usable < at)[np.argsort(at[usable < at])]
    ends, firsts = np.unique(at[order], return_index=True)
    settled = np.minimum.accumulate(usable[order][::-1])[::-1][firsts]
    first = shown = 0
    for end, safe in zip(ends.tolist(), settled.tolist(), strict=True):
        if safe > first:
            yield Span(first, shown, safe, end - 1, advances=True)
            first = safe
        yield Span(first, shown, end, end - 1)
        shown = end
    yield Span(first, shown, len(steps), len(steps), is_last=True)
