"""Outcomes that come apart from forecasts, perhaps in several revisions."""

from dataclasses import dataclass, replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import Place, listed
from hedgerow.panel import keys as keying
from hedgerow.panel.columns import option
from hedgerow.panel.completion import latest_outcomes
from hedgerow.panel.panel import Panel, present
from hedgerow.panel.schema import Header
from hedgerow.panel.table import Table, first_true


@dataclass(frozen=True)
class Outcomes:
    """`frame` has the columns of `Panel.outcomes`, and `row`, which `place` puts into words."""

    frame: pl.DataFrame
    place: Place


def read_outcomes(table: Table, header: Header, keys: pl.DataFrame) -> Outcomes:
    """Read a table of outcomes, given the keys of its rows."""
    if header.classes is None or "category" in header.roles:
        frame = keys.with_columns(keying.read_outcome(table, header, keys)).with_row_index("row")
    else:
        happened = keying.checked_classes(table, header.roles["outcome"][0], header.classes)
        frame = keys.with_columns(y=happened).with_row_index("row")
        frame = frame.join(pl.DataFrame({"level": header.classes}), how="cross", maintain_order="left")
        frame = frame.with_columns((pl.col("y") == pl.col("level")).cast(pl.Float64))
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


def attach(panel: Panel, outcomes: Outcomes) -> Panel:
    """The panel with these outcomes, whose latest revisions fill `y`."""
    frame = _same_series(panel.keys, outcomes.frame)
    on = present(frame, "series", "time", "level")
    latest = latest_outcomes(frame)
    wanted = panel.keys.select(on)
    if "series" in on and wanted["series"].dtype != frame["series"].dtype:
        wanted, latest, frame = (f.cast({"series": pl.String}) for f in (wanted, latest, frame))
        panel = replace(panel, keys=panel.keys.with_columns(wanted["series"]))
    found = wanted.join(latest, on=on, how="left", maintain_order="left")
    own = panel.keys["y"].fill_nan(None)
    if "as_of" not in frame.columns and (clash := keying.differ(own, found["y"])).any():
        row = first_true(clash)
        raise InputError(
            f"two outcomes for the same series and time: {own[row]} in {panel.place(row, None)} "
            f"and {found['y'][row]} in {outcomes.place(found['row'][row])}"
        )
    keys = panel.keys.with_columns(found["y"].fill_null(own), *found.select(present(found, "released")))
    return replace(panel, keys=keys, outcomes=frame.drop("row"))


def check_series(keys: pl.DataFrame, frame: pl.DataFrame, *, resuming: bool) -> None:
    """Refuse outcomes whose series cannot be matched with those of the forecasts."""
    ours, theirs = (f["series"].unique() if "series" in f.columns else None for f in (keys, frame))
    if ours is not None and theirs is not None:
        ours, theirs = ours.cast(pl.String), theirs.cast(pl.String)
        if not resuming and len(ours) and len(theirs) and not ours.is_in(theirs.implode()).any():
            raise InputError(
                f"no series has both forecasts and outcomes: forecasts are for {listed(ours.sort()[:3])}, "
                f"outcomes for {listed(theirs.sort()[:3])}"
            )
        return
    for ids, has, lacks in ((ours, "forecasts", "outcomes"), (theirs, "outcomes", "forecasts")):
        if ids is not None and len(ids) > 1:
            raise InputError(
                f"the {has} are for {len(ids)} series, but the {lacks} have no series column: "
                f"give it the same name in both, and pass that as {option('series')}"
            )


def _same_series(keys: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
    """Outcomes that have a `series` column exactly if the forecasts do."""
    if "series" not in keys.columns:
        return frame.drop("series", strict=False)
    if "series" in frame.columns:
        return frame
    return frame.with_columns(series=pl.lit(keys["series"].first(), keys["series"].dtype))
