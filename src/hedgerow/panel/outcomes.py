"""Outcomes that come apart from forecasts, perhaps in several revisions."""

from dataclasses import dataclass, replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed
from hedgerow.panel import keys as keying
from hedgerow.panel.columns import Columns, Picker, option
from hedgerow.panel.completion import latest_outcomes
from hedgerow.panel.keys import Place
from hedgerow.panel.panel import Panel, present
from hedgerow.panel.roles import choose_experts, dated_columns
from hedgerow.panel.table import Table, first_true
from hedgerow.panel.times import Timekeeper


@dataclass(frozen=True)
class Outcomes:
    """`frame` has the columns of `Panel.outcomes`, and `row`, which `place` puts into words."""

    frame: pl.DataFrame
    place: Place


def outcome_roles(table: Table, columns: Columns, forecasts: Picker) -> Picker:
    """Find the columns of a table of outcomes: named as the user says, as in the forecasts, or by default."""
    picker = Picker(table)
    picker.give("ignored", [found for name in columns.named("ignore") for found in picker.matches(name)])
    picker.give("as_of", [picker.resolve("as_of", name) for name in columns.named("as_of")])
    for role in ("outcome", "time", "series", "category", "as_of"):
        if role == "category" and role not in forecasts.roles:
            continue
        names = columns.named(role) or forecasts.roles.get(role, [])
        needed = role == "outcome" and role not in forecasts.roles
        if role not in picker.roles and names and (needed or all(map(picker.matches, names))):
            picker.give(role, [picker.resolve(role, name) for name in names])
        picker.choose(role, picker.candidates(role))
    if "time" not in picker.roles:
        picker.choose("time", dated_columns(picker))
    if "outcome" not in picker.roles:
        choose_experts(picker, Columns())
        if len(numeric := picker.roles.pop("experts", [])) != 1:
            raise picker.missing("outcome")
        picker.roles["outcome"] = numeric
    if "time" not in picker.roles:
        raise picker.missing("time")
    return picker


def read_outcomes(picker: Picker, keeper: Timekeeper, classes: pl.Series | None) -> Outcomes:
    """Read a table of outcomes. `classes` are those forecast, if any."""
    table, name = picker.table, picker.roles["outcome"][0]
    keys = keying.read_keys(picker, keeper)
    if classes is None or "category" in picker.roles:
        frame = keys.with_columns(keying.read_outcome(picker, keys)).with_row_index("row")
    else:
        happened = keying.happened_classes(table, name, classes)
        keying.check_classes(table, name, happened, classes)
        frame = keys.with_columns(y=happened).with_row_index("row")
        frame = frame.join(classes.to_frame("level"), how="cross", maintain_order="left")
        frame = frame.with_columns((pl.col("y") == pl.col("level")).cast(pl.Float64))
    if "quantile" in picker.roles:
        frame = frame.drop("level")
    return distinct_outcomes(frame, table.place)


def distinct_outcomes(frame: pl.DataFrame, place: Place) -> Outcomes:
    """Keep the known outcomes, each once; refuse those that conflict or are infinite."""
    on = present(frame, "series", "time", "level", "as_of")
    frame = frame.select("row", *on, "y").filter(pl.col("y").is_not_nan())
    rows = frame["row"]
    if (infinite := frame["y"].is_infinite()).any():
        raise InputError(f"{place(rows[first_true(infinite)])}: the outcome is infinite")
    distinct = frame.unique(on, keep="first", maintain_order=True)
    if distinct.height < frame.height:
        keying.share_outcome(frame.drop("row"), on, lambda at: place(rows[at]))
    if "level" in on:
        keying.check_one_class(distinct, lambda at: place(distinct["row"][at]))
    return Outcomes(distinct, place)


def attach(part: Panel, outcomes: Outcomes, *, resuming: bool) -> Panel:
    """The part with these outcomes, whose latest revisions fill `y`."""
    frame = _same_series(part.keys, outcomes.frame, resuming=resuming)
    on = present(frame, "series", "time", "level")
    latest = latest_outcomes(frame)
    wanted = part.keys.select(on)
    if "series" in on and wanted["series"].dtype != frame["series"].dtype:
        wanted, latest, frame = (f.cast({"series": pl.String}) for f in (wanted, latest, frame))
        part = replace(part, keys=part.keys.with_columns(wanted["series"]))
    found = wanted.join(latest, on=on, how="left", maintain_order="left")
    own = part.keys["y"].fill_nan(None)
    if "as_of" not in frame.columns and (clash := keying.differ(own, found["y"])).any():
        row = first_true(clash)
        raise InputError(
            f"two outcomes for the same series and time: {own[row]} in {part.place(row, None)} "
            f"and {found['y'][row]} in {outcomes.place(found['row'][row])}"
        )
    keys = part.keys.with_columns(found["y"].fill_null(own), *found.select(present(found, "released")))
    return replace(part, keys=keys, outcomes=frame.drop("row"))


def _same_series(keys: pl.DataFrame, frame: pl.DataFrame, *, resuming: bool) -> pl.DataFrame:
    """Outcomes that have a `series` column exactly if the forecasts do."""
    ours, theirs = (f["series"].unique() if "series" in f.columns else None for f in (keys, frame))
    if ours is not None and theirs is not None:
        ours, theirs = ours.cast(pl.String), theirs.cast(pl.String)
        if not resuming and len(ours) and len(theirs) and not ours.is_in(theirs.implode()).any():
            raise InputError(
                f"no series has both forecasts and outcomes: forecasts are for {listed(ours.sort()[:3])}, "
                f"outcomes for {listed(theirs.sort()[:3])}"
            )
        return frame
    if ours is None and theirs is None:
        return frame
    for ids, has, lacks in ((ours, "forecasts", "outcomes"), (theirs, "outcomes", "forecasts")):
        if ids is not None and len(ids) > 1:
            raise InputError(
                f"the {has} are for {len(ids)} series, but the {lacks} have no series column: "
                f"give it the same name in both, and pass that as {option('series')}"
            )
    if ours is None:
        return frame.drop("series")
    return frame.with_columns(series=pl.lit(ours.first(), ours.dtype))
