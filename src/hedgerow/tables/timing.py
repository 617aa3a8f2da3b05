"""The no-look-ahead rule: each row's horizon, and the latest outcome that its forecast may use."""

import polars as pl

from hedgerow.errors import InputError
from hedgerow.intake import Clock, Part

NEVER = 2**63 - 1


def among(frame: pl.DataFrame, *names: str) -> list[str]:
    """Those of `names` that are columns of `frame`."""
    return [name for name in names if name in frame.columns]


def outcome_key(frame: pl.DataFrame, kind: str) -> list[str]:
    """The columns that say which outcome a row is about."""
    return among(frame, "series", "time", *["level"] * (kind == "classes"))


def has_forecast(part: Part) -> pl.Series:
    if part.long is not None:
        rows = part.long.filter(pl.col("value").is_not_nan())["row"]
        return pl.repeat(False, len(part.keys), eager=True).scatter(rows, True)
    if part.wide is None or not part.wide.width:
        return pl.repeat(False, len(part.keys), eager=True)
    return part.wide.select(pl.any_horizontal(pl.all().is_not_nan().fill_null(False))).to_series()


def with_origins(part: Part, clock: Clock, shortest: int | None) -> pl.DataFrame:
    """The keys, with an origin for rows that lack one, such as the output of Nixtla's `forecast`.

    A series' first such row is taken to be at the shortest known horizon, and the rest share its origin.
    `shortest` is that of a saved state which has origins.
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
    steps = min([int(h) for h in (shortest, own) if h is not None], default=1)  # type: ignore[arg-type]
    first = pl.col("time").filter(is_open).min()
    if "series" in keys.columns:
        first = pl.when("_open").then("time").min().over("series")
    firsts = keys.with_columns(_open=is_open).select(pl.coalesce(first, "time")).to_series()
    return keys.with_columns(pl.col("origin").fill_null(clock.shift(firsts, -steps)))


def timed(keys: pl.DataFrame, clock: Clock, lag: int, together: list[str]) -> pl.DataFrame:
    """Add `horizon` and `cutoff`. Rows that agree in the columns `together` see the same outcomes."""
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
    nowcast = pl.col("time").min().over([*together, "origin"]) - 1
    return keys.with_columns(cutoff=pl.min_horizontal("cutoff", nowcast))


def given_outcomes(part: Part, keys: pl.DataFrame) -> pl.DataFrame:
    """Each outcome as it first became known: its key, `y` and, if there are revisions, `released`."""
    on = outcome_key(keys, part.kind)
    if part.outcomes is not None and "as_of" in part.outcomes.columns:
        first = part.outcomes.sort("as_of").unique(on, keep="first", maintain_order=True)
        return first.select(*on, "y", released="as_of")
    tables = [keys] if part.outcomes is None else [keys, part.outcomes]
    known = pl.concat([table.select(*on, "y") for table in tables], how="vertical_relaxed")
    return known.filter(pl.col("y").is_not_nan()).unique(on, keep="first", maintain_order=True)


def with_outcomes(rounds: pl.DataFrame, known: pl.DataFrame, kind: str) -> pl.DataFrame:
    """Fill in the outcomes that `rounds` lack, and when they were released."""
    on = outcome_key(rounds, kind)
    found = rounds.select(on).join(
        known.select(*on, *among(known, "y", "released")), on, "left", maintain_order="left"
    )
    lacks = rounds["y"].fill_nan(None).is_null()
    filled = [found["y"].zip_with(lacks, rounds["y"])]
    if "released" in found.columns:
        earlier = rounds["released"] if "released" in rounds.columns else found["released"]
        filled.append(found["released"].zip_with(lacks, earlier))
    return rounds.with_columns(filled)
