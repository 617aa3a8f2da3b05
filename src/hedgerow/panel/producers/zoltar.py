"""Zoltar's format, which the older hubs use: targets such as "2 wk ahead inc death", and a truth file."""

from dataclasses import replace
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.cells import blank_missing
from hedgerow.files.loaded import Loaded, listed, stacked
from hedgerow.panel import values
from hedgerow.panel.clock import DAY
from hedgerow.panel.columns import ROW_FACTS, Picker, option
from hedgerow.panel.options import Options
from hedgerow.panel.producers.shape import EXPERT, FORECAST, LEVEL, Source, Translation, column_names
from hedgerow.panel.roles import dated_columns
from hedgerow.panel.table import Table

_ISSUED, _TARGET, _END, _PLACE = "forecast_date", "target", "target_end_date", "location"
_COLUMNS = (_ISSUED, _TARGET, _END, _PLACE, "type", LEVEL, "value")
_AHEAD = r"^(?:(?<steps>-?\d{1,4}) (?<unit>wk|day) ahead )?(?<quantity>.*)$"
_WRITTEN = "\0target"  # with its horizon, as it was given
_WEEK = 7 * DAY


def translate(sources: list[Source], outcomes: Table | None, options: Options) -> Translation | None:
    """A series is a location and a quantity. Teams that share a week's round are combined as one."""
    if not all(set(_COLUMNS) <= set(source.table.frame.columns) for source in sources):
        return None
    pieces, given = [_piece(source, options) for source in sources], column_names(sources, outcomes)
    table = Table(*stacked(pieces, pieces[0].name if len(pieces) == 1 else "the set of tables"))
    table, notes = _usable(table)
    ahead = table.frame[_WRITTEN].str.extract_groups(_AHEAD).struct.unnest()
    table = replace(table, frame=table.frame.with_columns(ahead["quantity"].alias(_TARGET)))
    is_weekly = ahead["unit"].eq_missing("wk")
    weekly = set(ahead["quantity"].filter(is_weekly).unique())
    table, ends = _in_rounds(table, ahead["steps"].cast(pl.Int64).set(~is_weekly, None), options, notes)
    series = list(dict.fromkeys([*(options.columns.named("series") or [_PLACE]), _TARGET]))
    roles = {"series": series, "origin": [_ISSUED], "time": [_END], "quantile": [LEVEL]}
    picker = Picker(replace(table, frame=table.frame.drop(_TARGET)))
    if own := [
        n for one in options.columns.named("outcome") for n in picker.matches(one)
    ] or picker.candidates("outcome"):
        roles["outcome"] = own
    if outcomes is not None:
        outcomes, roles["outcome"] = _truth(outcomes, set(ahead["quantity"].unique()), options)
        outcomes = _in_weeks(outcomes, roles["outcome"][0], weekly, ends, options, notes)
    return Translation(
        producers=["Zoltar"],
        table=table,
        outcomes=outcomes,
        like=sources[0].table,
        given=given,
        roles=roles,
        shown={"expert": _model_column(sources[0].table, options), "forecast": ["value"], "ignored": []},
        notes=notes,
        unit="week" if is_weekly.all() else None,
        carried=(_WRITTEN,),
        arrange=partial(_submission, [name for name in series if name not in _COLUMNS]),
    )


def _model_column(table: Table, options: Options) -> list[str]:
    picker = Picker(table)
    picker.give("expert", [name for one in options.columns.named("expert") for name in picker.matches(one)])
    picker.choose("expert", picker.candidates("expert"))
    return picker.roles.get("expert", [])


def _piece(source: Source, options: Options) -> Loaded:
    table, named = source.table, _model_column(source.table, options)
    if not named and source.model is None:
        raise Picker(table).missing("expert", ", and so is one team's: pass every team's file, or add one")
    roles = ("series", "outcome", "by", *ROW_FACTS)
    wanted = {n for role in roles for one in options.columns.named(role) for n in Picker(table).matches(one)}
    wanted |= {_ISSUED, _END, *Picker(table).candidates("outcome")}
    frame = table.frame.select(name for name in table.frame.columns if name in wanted).with_columns(
        _places(table),
        values.labels(table, "type").cast(pl.String).str.to_lowercase(),
        values.numbers(table, LEVEL).cast(pl.Float64).fill_nan(None),
        values.numbers(table, "value").cast(pl.Float64).alias(FORECAST),
        values.required(table, _TARGET, values.labels(table, _TARGET), "target")
        .cast(pl.String)
        .alias(_WRITTEN),
        (pl.lit(values.labels(table, named[0])) if named else pl.lit(source.model))
        .cast(pl.String)
        .alias(EXPERT),
    )
    lacks = (frame["type"] == "quantile") & frame[LEVEL].is_null()
    table.refuse(LEVEL, lacks, "cannot be the level of a row whose type is 'quantile'")
    frame = frame.with_columns(pl.when(pl.col("type") == "quantile").then(LEVEL))
    return Loaded(frame, table.name, table.place)


def _places(table: Table) -> pl.Series:
    """FIPS codes have two digits or five, and lose a leading zero when they are read as numbers."""
    places = values.labels(table, _PLACE).cast(pl.String)
    return places.str.replace(r"^(\d|\d{4})$", "0${1}")


def _usable(table: Table) -> tuple[Table, list[str]]:
    ends = table.frame[_END]
    is_dated = (blank_missing(ends) if ends.dtype == pl.String else ends).is_not_null()
    kept = table.frame["type"].is_in(["point", "quantile"]).fill_null(False) & is_dated
    if kept.all():
        return replace(table, frame=table.frame.drop("type")), []
    if not kept.any():
        raise InputError(f"{table.name} has no rows of type 'point' or 'quantile' with a {_END}")
    note = f"Skipped {(~kept).sum():,} rows that have no {_END}, or are neither points nor quantiles."
    return replace(table, frame=table.frame.drop("type")).subset(kept.arg_true()), [note]


def _in_rounds(table: Table, weeks: pl.Series, options: Options, notes: list[str]) -> tuple[Table, pl.Series]:
    """Date each weekly round by its last forecast, and keep a team's last. Also gives the weeks' ends."""
    keys = pl.DataFrame(options.keeper().read(table, {"time": _END, "origin": _ISSUED}))
    values.required(table, _ISSUED, keys["origin"], "origin")
    keys = keys.with_columns(table.frame[EXPERT], table.frame[_TARGET], round=keys["time"] - weeks * _WEEK)
    origin, is_round = pl.col("origin"), pl.col("round").is_not_null()
    found = keys.select(
        issued=pl.when(is_round).then(origin.max().over("round")).otherwise(origin),
        kept=~is_round | (origin == origin.max().over("round", EXPERT, _TARGET)),
    )
    dates = [found["issued"].alias(_ISSUED), keys["time"].alias(_END)]
    table = replace(table, frame=table.frame.with_columns(d.cast(pl.Datetime("us")).dt.date() for d in dates))
    if not found["kept"].all():
        notes.append(f"Skipped {(~found['kept']).sum():,} rows that their team replaced within the round.")
        table = table.subset(found["kept"].arg_true())
    return table, keys["time"].filter(weeks.is_not_null()).unique()


def _truth(table: Table, quantities: set[str], options: Options) -> tuple[Table, list[str]]:
    """The outcomes with the forecasts' names for their keys, and the name of their own column."""
    picker = Picker(table)
    picker.give("outcome", [picker.resolve("outcome", name) for name in options.columns.named("outcome")])
    picker.choose("target", picker.matches("target_variable") or picker.matches(_TARGET))
    picker.choose("outcome", picker.matches("value") or picker.candidates("outcome"))
    picker.choose("as_of", picker.candidates("as_of"))
    picker.choose("time", picker.matches(_END) or picker.candidates("time") or dated_columns(picker))
    for role in ("outcome", "time"):
        if role not in picker.roles:
            raise picker.missing(role)
    if (column := picker.one("target")) is not None:
        written = values.labels(table, column).cast(pl.String)
        quantity = pl.lit(written.str.extract_groups(_AHEAD).struct.field("quantity"))
    elif len(quantities) == 1:
        quantity = pl.lit(min(quantities))
    else:
        raise InputError(
            f"the forecasts are of {listed(sorted(quantities))}, and {table.name} does not say which it "
            f"holds: add a column 'target' to the table of {option('outcomes')}"
        )
    frame = table.frame.rename({picker.roles["time"][0]: _END}).with_columns(quantity.alias(_TARGET))
    frame = frame.with_columns([_places(table)] if _PLACE in frame.columns else [])
    return Table(frame, table.name, table.place), picker.roles["outcome"]


def _in_weeks(
    table: Table, name: str, weekly: set[str], ends: pl.Series, options: Options, notes: list[str]
) -> Table:
    """Truth files count incidence by the day, where a weekly target is the sum of seven days."""
    is_summed = table.frame[_TARGET].is_in([q for q in weekly if q.startswith("inc ")]).fill_null(False)
    if not is_summed.any():
        return table
    days = options.keeper().read(table, {"time": _END})["time"]
    by_target = pl.DataFrame({"day": days, _TARGET: table.frame[_TARGET]})
    step = pl.col("day").unique().sort().diff()
    is_summed &= by_target.select(((step == DAY).mean() > 0.5).over(_TARGET)).to_series().fill_null(False)
    if not is_summed.any():
        return table
    if Picker(table).candidates("as_of") or options.columns.named("as_of"):
        raise InputError(
            f"{table.name} has revised daily counts for weekly targets: sum each release by week"
        )
    series = [
        n for n in dict.fromkeys([_PLACE, _TARGET, *options.columns.named("series")]) if n in table.frame
    ]
    end = days + (ends[0] - days) % _WEEK
    rows = table.frame.select(series).with_columns(
        day=days, end=end, y=values.numbers(table, name).fill_nan(None)
    )
    y = pl.col("y").filter(pl.col("day").is_first_distinct())
    sums = rows.select(pl.when(y.count() == 7).then(y.sum()).over(*series, "end")).to_series()
    frame = table.frame.with_columns(sums.zip_with(is_summed, rows["y"]).alias(name))
    notes.append(f"The daily counts in {table.name} are summed over whole weeks.")
    return replace(table, frame=frame).subset((~is_summed | (days == end)).arg_true())


def _submission(keys: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    level = pl.col(LEVEL) if LEVEL in rows.columns else pl.lit(None, pl.Float64)
    kind = pl.when(level.is_null()).then(pl.lit("point")).otherwise(pl.lit("quantile"))
    own = {_TARGET: pl.col(_WRITTEN), "type": kind, LEVEL: level, "value": pl.col("combined")}
    ends = [name for name in rows.columns if name.startswith("combined-")]
    return rows.with_columns(**own).select(*_COLUMNS, *keys, *ends).drop_nulls("value")
