"""The no-look-ahead rule: each row's horizon, and the latest outcome that its forecast may use."""

import polars as pl

from hedgerow.errors import InputError
from hedgerow.panel import Clock, Panel

NEVER = 2**63 - 1


def among(frame: pl.DataFrame, *names: str) -> list[str]:
    """Those of `names` that are columns of `frame`."""
    return [name for name in names if name in frame.columns]


def outcome_key(frame: pl.DataFrame, kind: str) -> list[str]:
    """The columns that say which outcome a row is about."""
    return among(frame, "series", "time", *["level"] * (kind == "classes"))


def issue_column(frame: pl.DataFrame) -> str:
    """The column that orders forecasts by when they were made."""
    return "origin" if "origin" in frame.columns else "time"


def forecast_key(frame: pl.DataFrame) -> list[str]:
    """The columns that the levels or classes of one forecast share."""
    return among(frame, "series", "origin", "time")


def has_forecast(part: Panel) -> pl.Series:
    if part.long is not None:
        rows = part.long.filter(pl.col("value").is_not_nan())["row"]
        return pl.repeat(False, len(part.keys), eager=True).scatter(rows, True)
    if part.wide is None or not part.wide.width:
        return pl.repeat(False, len(part.keys), eager=True)
    return part.wide.select(pl.any_horizontal(pl.all().is_not_nan().fill_null(False))).to_series()


def with_origins(part: Panel, clock: Clock, shortest: int | None) -> pl.DataFrame:
    """The keys, with an origin for rows that lack one, such as the output of Nixtla's `forecast`.

    A series' first such forecast is taken to be at the shortest known horizon, and the rest share its
    origin. `shortest` is that of a saved state which has origins.
    """
    keys = part.keys
    if "origin" not in keys.columns:
        if shortest is None:
            return keys
        keys = keys.with_columns(origin=pl.lit(None, pl.Int64))
    if not keys["origin"].has_nulls():
        return keys
    is_open = keys["origin"].is_null() & has_forecast(part)
    for row in (is_open & keys["y"].is_not_nan()).arg_true().head(1):
        raise InputError(
            f"{part.place(row, None)}: a forecast that has an outcome needs an origin, like the others"
        )
    own = clock.horizon(keys["origin"], keys["time"]).min()
    steps = min([h for h in (shortest, own) if isinstance(h, int)], default=1)
    first = pl.when("_open").then("time").min()
    first = first.over("series") if "series" in keys.columns else first
    firsts = keys.with_columns(_open=is_open).select(pl.when("_open").then(first).otherwise("time"))
    return keys.with_columns(pl.col("origin").fill_null(clock.shift(firsts.to_series(), -steps)))


def timed(keys: pl.DataFrame, part: Panel, clock: Clock, lag: int, by: str) -> pl.DataFrame:
    """Add `horizon` and `cutoff` to a part's keys."""
    time = keys["time"]
    if "origin" not in keys.columns:
        return keys.with_columns(
            horizon=pl.lit(1, pl.Int64), cutoff=(clock.shift(time, -lag) if lag else time) - 1
        )
    origin = keys["origin"]
    keys = keys.with_columns(
        horizon=clock.horizon(origin, time), cutoff=clock.shift(origin, -lag) if lag else origin
    )
    if (time > keys["cutoff"]).all():
        return keys
    forecast = keys.with_columns(time=pl.when(has_forecast(part)).then("time"))
    units = [[]] if by == "all" else [[name] for name in among(keys, "series", "group")] or [[]]
    limits = [_first_unknown(forecast, unit) - 1 for unit in units]
    return keys.with_columns(cutoff=pl.min_horizontal("cutoff", *map(pl.lit, limits)))


def _first_unknown(keys: pl.DataFrame, unit: list[str]) -> pl.Series:
    """For each row, the earliest time that is still being forecast, from its origin or from a later one."""
    on = [*unit, "origin"]
    earliest = pl.col("time").fill_null(NEVER).cum_min(reverse=True)
    firsts = keys.group_by(on).agg(pl.col("time").min()).sort("origin")
    firsts = firsts.with_columns(earliest.over(unit) if unit else earliest)
    return keys.select(on).join(firsts, on, "left", maintain_order="left")["time"]


def has_revisions(part: Panel) -> bool:
    return part.outcomes is not None and "as_of" in part.outcomes.columns


def given_outcomes(part: Panel, keys: pl.DataFrame) -> pl.DataFrame:
    """Each outcome as it first became known: its key, `y` and, if there are revisions, `released`.

    They come from the part's table of outcomes, and failing that from the rows `keys`.
    """
    on = outcome_key(keys, part.kind)
    tables = [keys.filter(pl.col("y").is_not_nan()).sort(issue_column(keys)).select(*on, "y")]
    if part.outcomes is not None:
        apart = part.outcomes.rename({"as_of": "released"}, strict=False)
        tables.insert(
            0, apart.sort(among(apart, "released", "time")).select(*on, *among(apart, "y", "released"))
        )
    return pl.concat(tables, how="diagonal_relaxed").unique(on, keep="first", maintain_order=True)


def as_first_known(part: Panel, keys: pl.DataFrame) -> pl.DataFrame:
    """The keys with the outcomes to learn from: first releases, shared by every forecast of a time."""
    if has_revisions(part):
        blank = keys.with_columns(y=pl.lit(None, pl.Float64))
        return with_outcomes(blank, given_outcomes(part, keys), part.kind)
    if "origin" not in keys.columns:
        return keys
    lacks = keys["y"].is_nan().fill_null(True)
    if not lacks.any():
        return keys
    sources = keys.filter(~lacks & keys["time"].is_in(keys["time"].filter(lacks).unique().implode()))
    return keys if sources.is_empty() else with_outcomes(keys, given_outcomes(part, sources), part.kind)


def with_outcomes(rounds: pl.DataFrame, known: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Fill in the outcomes that `rounds` lack, and when they were released."""
    columns = among(known, "y", "released")

    def looked_up(table: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        return rounds.select(on).join(table.select(*on, *columns), on, "left", maintain_order="left")

    found = looked_up(known, outcome_key(rounds, kind))
    if kind == "classes":  # once one class has happened, the others have not
        event = outcome_key(rounds, "point")
        others = looked_up(known.filter(y=1).unique(event, keep="first"), event).with_columns(pl.col("y") * 0)
        found = found.with_columns(found[name].fill_null(others[name]) for name in columns)
    lacks = rounds["y"].fill_nan(None).is_null()
    return rounds.with_columns(
        found[name].zip_with(lacks, rounds[name]) if name in rounds.columns else found[name]
        for name in columns
    )
