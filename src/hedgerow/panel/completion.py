"""Fills in what a table leaves implicit: origins, outcomes given in other rows, and left-out classes."""

from dataclasses import replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.panel.clock import Clock
from hedgerow.panel.panel import Panel, forecast_key, issue_column, outcome_key, present


def completed(panel: Panel, clock: Clock, shortest: int | None) -> Panel:
    """`shortest` is the shortest horizon of earlier tables that had origins."""
    panel = replace(panel, clock=clock)
    panel = replace(panel, keys=_with_origins(panel, shortest))
    if "origin" in panel.keys.columns:
        panel = replace(panel, keys=_shared(panel.keys, panel.kind))
    return _with_every_class(panel) if panel.kind == "classes" and panel.experts else panel


def _with_origins(panel: Panel, shortest: int | None) -> pl.DataFrame:
    """The keys, with an origin for rows that lack one, such as the output of Nixtla's `forecast`.

    A series' first such forecast is taken to be at the shortest known horizon, and the rest share its origin.
    """
    keys, clock = panel.keys, panel.clock
    if "origin" not in keys.columns:
        if shortest is None:
            return keys
        keys = keys.with_columns(origin=pl.lit(None, pl.Int64))
    if not keys["origin"].has_nulls():
        return keys
    is_open = keys["origin"].is_null() & pl.Series(panel.has_forecast)
    for row in (is_open & keys["y"].is_not_nan()).arg_true().head(1):
        raise InputError(
            f"{panel.place(row, None)}: a forecast that has an outcome needs an origin, like the others"
        )
    own = clock.horizon(keys["origin"], keys["time"]).min()
    steps = min([h for h in (shortest, own) if isinstance(h, int)], default=1)
    first = pl.when("_open").then("time").min()
    first = first.over("series") if "series" in keys.columns else first
    firsts = keys.with_columns(_open=is_open).select(pl.when("_open").then(first).otherwise("time"))
    return keys.with_columns(pl.col("origin").fill_null(clock.shift(firsts.to_series(), -steps)))


def _shared(keys: pl.DataFrame, kind: str) -> pl.DataFrame:
    """An outcome in one row serves every forecast of its series and time."""
    if not (lacks := keys["y"].is_nan().fill_null(True)).any():
        return keys
    sources = keys.filter(~lacks & keys["time"].is_in(keys["time"].filter(lacks).unique().implode()))
    return keys if sources.is_empty() else with_outcomes(keys, outcomes_in(sources, kind), kind)


def with_every_outcome(panel: Panel) -> pl.DataFrame:
    """The keys of `Panel.joined`, in which the outcomes that came with one panel serve the others too."""
    keys = panel.keys
    if panel.outcomes is not None:
        if "as_of" in panel.outcomes.columns:  # a later release takes the place of what a row holds
            revised = with_outcomes(
                keys.with_columns(y=pl.lit(None, pl.Float64)), latest_outcomes(panel.outcomes), panel.kind
            )
            keys = revised.with_columns(pl.col("y").fill_null(keys["y"]))
        else:
            keys = with_outcomes(keys, panel.outcomes, panel.kind)
    return _shared(keys, panel.kind)


def outcomes_in(keys: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Each outcome that some rows hold, once: its key, `y`, and `released` if they have that."""
    on = outcome_key(keys, kind)
    known = keys.filter(pl.col("y").is_not_nan()).sort(issue_column(keys))
    return known.select(*on, *present(keys, "y", "released")).unique(on, keep="first", maintain_order=True)


def latest_outcomes(outcomes: pl.DataFrame) -> pl.DataFrame:
    """From a table like `Panel.outcomes`, each outcome's latest `y`, and when it was first `released`."""
    if "as_of" not in outcomes.columns:
        return outcomes
    on = present(outcomes, "series", "time", "level")
    by_date = outcomes.sort("as_of", maintain_order=True).group_by(on, maintain_order=True)
    return by_date.agg(pl.exclude("as_of").last(), released=pl.col("as_of").first())


def with_outcomes(keys: pl.DataFrame, known: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Fill in the outcomes that `keys` lack, and when they were released, from a table that has each once."""
    columns = present(known, "y", "released")

    def looked_up(table: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        return keys.select(on).join(table.select(*on, *columns), on, "left", maintain_order="left")

    found = looked_up(known, outcome_key(keys, kind))
    if kind == "classes":  # once one class has happened, the others have not
        event = outcome_key(keys, "point")
        others = looked_up(known.filter(y=1).unique(event, keep="first"), event).with_columns(pl.col("y") * 0)
        found = found.with_columns(found[name].fill_null(others[name]) for name in columns)
    lacks = keys["y"].fill_nan(None).is_null()
    own = keys.with_columns(pl.lit(None, pl.Int64).alias(n) for n in columns if n not in keys.columns)
    return keys.with_columns(found[name].zip_with(lacks, own[name]) for name in columns)


def _with_every_class(panel: Panel) -> Panel:
    """Give each expert a whole distribution in each round that it takes part in.

    Classes that it leaves out share what is left of 1, and the total is then scaled to 1.
    """
    given = panel.entries().with_columns(pl.col("row").cast(pl.Int64))
    rows = panel.keys.select(forecast_key(panel.keys)).with_columns(row=pl.int_range(pl.len()))
    rows = rows.select("row", id=pl.col("row").first().over(forecast_key(panel.keys)))
    wanted = given.join(rows, "row").select("id", "expert").unique().join(rows, "id")
    full = wanted.join(given, ["row", "expert"], "left").sort("row", "expert")
    value, own = pl.col("value").cast(pl.Float64), ["id", "expert"]
    full = full.with_columns(value.fill_null(((1 - value.sum()).clip(0) / value.null_count()).over(own)))
    return replace(panel, wide=None, long=full.select("row", "expert", value / value.sum().over(own)))
