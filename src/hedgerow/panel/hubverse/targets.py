"""Matches a hub's target data to its forecasts."""

from dataclasses import dataclass, replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed
from hedgerow.panel import values
from hedgerow.panel.columns import Columns, Picker, fold, having
from hedgerow.panel.keys import share_outcome
from hedgerow.panel.outcomes import attach, distinct_outcomes
from hedgerow.panel.panel import Panel, present
from hedgerow.panel.roles import dated_columns
from hedgerow.panel.table import Table
from hedgerow.panel.times import Timekeeper


@dataclass(frozen=True)
class Targets:
    """What a hub holds beside forecasts: its time series, its oracle output and its declared unit."""

    series: Table | None = None
    oracle: Table | None = None
    step: str | None = None

    def replaced_by(self, table: Table | None) -> "Targets":
        """With a user's own table in place of the hub's table of the same kind."""
        if table is None:
            return self
        is_oracle = "oracle_value" in map(fold, table.frame.columns)
        return replace(self, series=None, oracle=table) if is_oracle else replace(self, series=table)


def settle(
    panel: Panel,
    tasks: pl.DataFrame,
    output_type: str,
    targets: Targets,
    forecasts: Picker,
    columns: Columns,
    keeper: Timekeeper,
) -> Panel:
    """The panel with its outcomes. `tasks` has the task ids of the rows of `panel.keys`."""
    table = targets.oracle if panel.kind == "classes" else targets.series or targets.oracle
    if table is None or (table := _rows_for(table, output_type)).frame.is_empty():
        return panel
    picker = _roles(table, forecasts, columns)
    for role in ("outcome", "as_of"):
        if role in picker.roles:
            forecasts.roles.setdefault(role, picker.roles[role])
    timed = having(picker.roles, "time", "as_of")
    frame = pl.DataFrame(keeper.read(table, timed)).with_row_index("row")
    frame = frame.with_columns(y=values.numbers(table, picker.roles["outcome"][0]).cast(pl.Float64))
    if panel.kind == "classes":
        frame = frame.with_columns(
            level=values.class_names(table, picker.resolve("category", "output_type_id"))
        )
    if "as_of" in timed:
        values.required(table, timed["as_of"], frame["as_of"], "as_of")
    frame = _with_series(frame, picker, panel, tasks, forecasts.roles.get("series", [])).drop_nulls("time")
    horizon = forecasts.one("horizon")
    if horizon is not None and picker.matches(horizon) and _depends_on_horizon(frame):
        theirs = values.numbers(table, picker.resolve("horizon", horizon)).gather(frame["row"])
        ours = values.numbers(Table(tasks, table.name, lambda row: panel.place(row, None)), horizon)
        return _by_horizon(panel, ours, frame.with_columns(horizon=theirs), table)
    return attach(panel, distinct_outcomes(frame, table.place))


def _rows_for(table: Table, output_type: str) -> Table:
    """Oracle output repeats a number for each of mean, median, quantile and sample."""
    if "output_type" not in table.frame.columns:
        return table.subset(pl.Series(dtype=pl.UInt32)) if output_type == "pmf" else table
    suitable = ["pmf"] if output_type == "pmf" else ["mean", "median", "quantile", "sample"]
    return table.subset(table.frame["output_type"].cast(pl.String).is_in(suitable).arg_true())


def _roles(table: Table, forecasts: Picker, columns: Columns) -> Picker:
    picker = Picker(table)
    for role in ("outcome", "as_of"):
        picker.give(role, [found for name in columns.named(role) for found in picker.matches(name)])
    picker.choose("as_of", picker.candidates("as_of"))
    for name in ("oracle_value", "observation", "value"):
        picker.choose("outcome", picker.matches(name))
    picker.choose("outcome", [name for name in picker.candidates("outcome") if fold(name) != "target"])
    picker.choose(
        "time", [found for name in forecasts.roles.get("time", []) for found in picker.matches(name)]
    )
    picker.choose("time", picker.candidates("time") or dated_columns(picker))
    for role in ("outcome", "time"):
        if role not in picker.roles:
            raise picker.missing(role)
    return picker


def _with_series(
    frame: pl.DataFrame, picker: Picker, panel: Panel, tasks: pl.DataFrame, names: list[str]
) -> pl.DataFrame:
    """Name each outcome's series. Task ids that outcomes lack, such as a scenario, all get the same ones."""
    if not names:
        return frame
    ours = Table(tasks, picker.table.name, picker.table.place)

    def ids(table: Table, name: str) -> pl.Series:
        return values.labels(table, name).cast(pl.String).fill_null("NA")

    shared = {
        name: ids(picker.table, picker.resolve("series", name)) for name in names if picker.matches(name)
    }
    if len(shared) == len(names):
        return frame.with_columns(values.joined_ids(list(shared.values())))
    for name in names:
        if name not in shared and fold(name) in ("target", "location") and tasks[name].n_unique() > 1:
            raise InputError(
                f"{picker.table.name} has no column {name!r}, so its outcomes could be for any of "
                f"{listed(tasks[name].unique().sort())}: add the column"
            )
    on = {f"id {name}": name for name in shared}
    known = panel.keys.select("series", **{key: ids(ours, name) for key, name in on.items()}).unique()
    frame = frame.with_columns(**{key: shared[name] for key, name in on.items()})
    return (frame.join(known, on=list(on)) if on else frame.join(known, how="cross")).drop(list(on))


def _depends_on_horizon(frame: pl.DataFrame) -> bool:
    on = present(frame, "series", "time", "level", "as_of")
    return bool((frame.drop_nulls("y").group_by(on).agg(pl.col("y").n_unique())["y"] > 1).any())


def _by_horizon(panel: Panel, horizons: pl.Series, frame: pl.DataFrame, table: Table) -> Panel:
    """Outcomes such as the change since the origin belong to single forecasts, so they only fill `y`."""
    on = present(frame, "series", "time", "level", "horizon")
    rows = frame["row"]
    frame = share_outcome(
        frame.drop("row"), [*on, *present(frame, "as_of")], lambda at: table.place(rows[at])
    )
    latest = (frame.sort("as_of") if "as_of" in frame.columns else frame).unique(on, keep="last")
    wanted = panel.keys.with_columns(horizon=horizons).select(on)
    y = wanted.join(latest, on=on, how="left", maintain_order="left")["y"]
    return replace(panel, keys=panel.keys.with_columns(y))
