"""Gives a hub's forecasts their outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import Place, among_files, listed
from hedgerow.panel import values
from hedgerow.panel.columns import Roles, option
from hedgerow.panel.hubverse.config import spelled_numbers
from hedgerow.panel.hubverse.targets import Observed
from hedgerow.panel.hubverse.tasks import id_labels
from hedgerow.panel.keys import share_outcome
from hedgerow.panel.outcomes import attach, distinct_outcomes
from hedgerow.panel.panel import Panel, present
from hedgerow.panel.table import Table

AMOUNTS = ("quantile", "mean", "median", "sample")  # the output types whose outcome is the observation itself
_ROWS = 1 << 32  # more than a table can have, so that one number tells the table and the row


def settle(
    panel: Panel, rows: pl.DataFrame, output_type: str, sources: Sequence[Observed], roles: Roles
) -> Panel:
    """The panel with its outcomes. `rows` has the task ids and `output_type_id` of its rows.

    Each outcome comes from the first table that has it. A series that a table dates the releases of is
    never filled from a later table, which could know more than was released.
    """
    place = partial(among_files, [one.place for one in sources], [at * _ROWS for at in range(len(sources))])
    tasks = Table(rows, "the model output", partial(_row_of, panel))
    shared, apart, taken = [], [], list[pl.DataFrame]()
    for at, source in enumerate(sources):
        for frame in _candidates(panel, tasks, output_type, source, roles.get("series", [])):
            frame = frame.with_columns(pl.col("row").cast(pl.Int64) + at * _ROWS)
            for earlier in taken:
                frame = frame.join(earlier, earlier.columns, "anti", maintain_order="left")
            if frame.is_empty():
                continue
            taken.append(frame.select("series", *["time"] * ("as_of" not in frame.columns)).unique())
            is_apart = _depends_on_issue(frame)
            shared.append(frame.filter(~is_apart))
            apart.append(frame.filter(is_apart))
    if shared := [frame for frame in shared if len(frame)]:
        panel = attach(panel, distinct_outcomes(pl.concat(shared, how="diagonal_relaxed"), place))
    for frame in filter(len, apart):
        panel = _by_issue(panel, tasks, roles, frame, place)
    return panel


def unlearned(keys: pl.DataFrame, rows: pl.DataFrame, output_type: str) -> Iterator[str]:
    """Notes on forecasts from which nothing can be learned, although the hub has outcomes."""
    known = keys["y"].is_not_null()
    if not known.any():
        yield f"No outcome matches the {output_type} forecasts, so nothing is learned for them."
        return
    if "target" in rows.columns:
        targets = rows["target"].cast(pl.String).drop_nulls().unique()
        if lacking := sorted(set(targets) - set(rows["target"].filter(known).cast(pl.String).unique())):
            yield f"No outcome matches the {output_type} forecasts of {listed(lacking)}."
    if {"released", "origin"} <= set(keys.columns):
        last = keys["origin"].max()
        due = keys.filter(known, pl.col("time") < last)
        if len(due) and (due["released"] > last).fill_null(False).all():
            yield (
                f"Every outcome of the {output_type} forecasts was released after the last round, so nothing "
                f"is learned. If as_of is not a date of release, leave it out with {option('ignore')}."
            )


def _row_of(panel: Panel, row: int) -> str:
    return panel.place(row, None)


def _candidates(
    panel: Panel, tasks: Table, output_type: str, source: Observed, names: list[str]
) -> Iterator[pl.DataFrame]:
    """The rows that can settle this output type, with the panel's `series`, and `y` on its terms."""
    frame, on = source.frame, list(source.ids.values())

    def of_types(*types: str) -> pl.DataFrame:
        if "output_type" not in frame.columns:
            return frame if types == AMOUNTS else frame.clear()
        return frame.filter(pl.col("output_type").str.to_lowercase().is_in(types))

    def known() -> pl.DataFrame:
        ids = {column: id_labels(tasks, name) for name, column in source.ids.items()}
        series = panel.keys.get_column("series", default=pl.repeat("", len(panel), eager=True))
        threshold = {"threshold": tasks.frame["output_type_id"]} if output_type == "cdf" else {}
        return pl.DataFrame({"series": series, **ids, **threshold}).unique(maintain_order=True)

    def joined(rows: pl.DataFrame, ours: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        return rows.join(ours, on or None, "inner" if on else "cross", maintain_order="left")

    rows = of_types(output_type) if output_type in ("pmf", "cdf") else of_types(*AMOUNTS)
    if output_type in ("pmf", "cdf") and "output_type_id" not in rows.columns:
        if len(rows):
            raise InputError(f"{source.place(rows['row'][0])}: a {output_type} outcome needs output_type_id")
        rows = rows.with_columns(output_type_id=pl.lit(None, pl.String))
    if output_type == "cdf":
        given, threshold = rows["output_type_id"], pl.col("threshold").cast(pl.Float64, strict=False)
        yield joined(
            rows.with_columns(threshold=spelled_numbers(given).fill_null(given)), known(), [*on, "threshold"]
        )
        amounts = of_types(*AMOUNTS).filter(pl.col("time").is_in(panel.keys["time"].unique().implode()))
        rows = joined(amounts, known().filter(threshold.is_not_null()), on)
        yield rows.with_columns((pl.col("y") <= threshold).cast(pl.Float64))
        return
    if output_type == "pmf":
        rows = rows.with_columns(level="output_type_id")
    if names and len(on) == len(names):  # this keeps the outcomes of series that only a saved state has
        yield rows.with_columns(values.joined_ids([rows[source.ids[name]] for name in names]))
    else:
        yield joined(rows, known(), on)


def _depends_on_issue(frame: pl.DataFrame) -> pl.Series:
    """For each row, whether its series has outcomes that differ with the horizon or the round."""
    if not present(frame, "origin", "horizon"):
        return pl.repeat(False, frame.height, eager=True)
    differs = pl.col("y").n_unique().over(present(frame, "series", "time", "level", "as_of")) > 1
    return frame.with_columns(differs=differs).select(pl.col("differs").any().over("series")).to_series()


def _by_issue(panel: Panel, tasks: Table, roles: Roles, frame: pl.DataFrame, place: Place) -> Panel:
    """Outcomes such as the change since the origin belong to single forecasts, so they only fill `y`.

    Of several releases, the latest counts, and it is learned no sooner than it came out.
    """
    keys = panel.keys
    wanted = keys if "series" in keys.columns else keys.with_columns(series=pl.lit(""))
    for name in roles.get("horizon", []):
        wanted = wanted.with_columns(horizon=values.numbers(tasks, name).cast(pl.Int64, strict=False))
    issue = [name for name in present(frame, "origin", "horizon") if not frame[name].has_nulls()]
    on, rows = [*present(frame, "series", "time", "level"), *issue], frame["row"]
    frame = share_outcome(frame.drop("row"), [*on, *present(frame, "as_of")], lambda at: place(rows[at]))
    if "as_of" in frame.columns:
        frame = frame.sort("as_of").filter(pl.col("y").ne_missing(pl.col("y").shift().over(on)))
    latest = frame.unique(on, keep="last").select(*on, *present(frame, "y", "as_of"))
    found = wanted.select(on).join(
        latest.rename({"as_of": "released"}, strict=False), on, "left", maintain_order="left"
    )
    filled = [found[n].fill_null(keys[n]) if n in keys.columns else found[n] for n in found.drop(on).columns]
    return replace(panel, keys=keys.with_columns(filled))
