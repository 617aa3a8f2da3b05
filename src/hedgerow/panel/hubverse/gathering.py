"""Turns the rows of one output type into a panel."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import Place, among_rows, quoted
from hedgerow.panel import values
from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import ROW_FACTS, Roles, option
from hedgerow.panel.hubverse import samples, thresholds
from hedgerow.panel.hubverse.compact import numbered
from hedgerow.panel.hubverse.config import Config, spelled_numbers
from hedgerow.panel.hubverse.tasks import blanked
from hedgerow.panel.hubverse.writing import Part
from hedgerow.panel.keys import panel_of
from hedgerow.panel.panel import DEFAULT_LOSSES, Kind, Panel, forecast_key, present
from hedgerow.panel.table import Table, first_true

TYPES: dict[str, tuple[str, Kind]] = {  # the name and the kind of each output type's panel
    "quantile": ("quantile", "quantile"),
    "mean": ("point", "point"),
    "median": ("median", "point"),
    "pmf": ("classes", "classes"),
    "cdf": ("cdf", "point"),
    "sample": ("sample", "quantile"),
}
_EDGE = 1e-7  # hubs allow the quantiles 0 and 1, which are learned as levels this near to them
_ID = "output_type_id"
_SHOWN = ("series", "origin", "time", "horizon", "round")


@dataclass(frozen=True)
class Gatherer:
    """`keys` are those of the `tasks`, and `place` puts a cell's row `at` into words."""

    tasks: Table
    keys: pl.DataFrame
    place: Place
    roles: Roles
    clock: Clock
    config: Config

    def gathered(self, output_type: str, cells: pl.DataFrame) -> tuple[Panel, Part]:
        """A panel without outcomes, from those of `ModelOutput.cells` that are of one type."""
        name, kind = TYPES[output_type]
        experts = sorted(cells["model_id"].unique().cast(pl.String))
        expert = cells["model_id"].cast(pl.Enum(experts)).to_physical().cast(pl.UInt32)
        table = Table(cells, self.tasks.name, partial(among_rows, self.place, cells["at"]))
        if output_type in ("pmf", "cdf"):
            values.check_probabilities(table, "value", cells["value"])
        if output_type == "sample":
            table.refuse("value", cells["value"].is_infinite(), "is not a finite number")
        ids, step = _ids(table, output_type)
        used, forecast = self._forecasts(cells["task"])
        cells = cells.select("value", "at", forecast=forecast, step=step, expert=expert)
        shown = {column for role in _SHOWN for column in self.roles.get(role, [])}
        tasks = pl.DataFrame([column.gather(used) for column in self.tasks.frame if column.name in shown])
        keys, pool = self.keys[used], None
        first, row = numbered(cells["forecast", "step"])
        long = cells.with_columns(row=row).filter(pl.col("value").is_not_nan())
        self._refuse_repeats(long, experts)
        if output_type == "sample":
            own = long.select("forecast", "expert", "value", sample="step")
            pool = samples.Pool(own, tasks, keys, self.roles, self.config)
            ids, long, layout = pl.Series(samples.LEVELS), samples.quantiles(long), samples.rows_of(cells)
        else:
            layout = cells[first]
        long = long["row", "expert", "value", "at"]
        place = partial(_place, self.place, long, layout["at"])
        layout = layout.select("forecast", ids.gather(layout["step"]).alias(_ID))
        rows, ids = keys[layout["forecast"]], layout[_ID]
        if output_type == "cdf":
            rows = rows.with_columns(thresholds.series_of(rows.get_column("series", default=None), ids))
            layout = layout.with_columns(rank=thresholds.ranks(ids, self.config))
        elif kind != "point":
            rows = rows.with_columns(level=ids.clip(_EDGE, 1 - _EDGE) if kind == "quantile" else ids)
        panel = panel_of(kind, rows, experts, place, self.clock, long=long.drop("at"))
        return replace(panel, loss=DEFAULT_LOSSES[name]), Part(output_type, tasks, keys, layout, pool)

    def _forecasts(self, task: pl.Series) -> tuple[pl.Series, pl.Series]:
        """A task for each distinct series, origin and time; and which of those each cell belongs to."""
        used = task.unique().sort()
        keys = self.keys[used]
        first, forecast = numbered(keys.select(forecast_key(keys)))
        for name in present(keys, "group", *ROW_FACTS):
            if (moved := keys[name].gather(first).gather(forecast).ne_missing(keys[name])).any():
                where, role = (
                    self.tasks.place(used[first_true(moved)]),
                    option("by" if name == "group" else name),
                )
                raise InputError(f"{where}: experts disagree on the column of {role}")
        of_task = np.zeros(len(self.keys), np.uint32)
        of_task[used.to_numpy()] = forecast.to_numpy()
        return used.gather(first), pl.Series(of_task).gather(task)

    def _refuse_repeats(self, cells: pl.DataFrame, experts: list[str]) -> None:
        pairs = cells["row"].to_numpy().astype(np.int64) * len(experts) + cells["expert"].to_numpy()
        ordered = np.sort(pairs)
        for pair in ordered[1:][ordered[1:] == ordered[:-1]][:1]:
            one, other = cells["at"].gather(np.flatnonzero(pairs == pair)[:2])
            raise InputError(
                f"{quoted(experts[pair % len(experts)])} has two forecasts for the same task and "
                f"output_type_id, in {self.place(one)} and {self.place(other)}: if a column tells them "
                f"apart, name it in {option('series')}"
            )


def _ids(cells: Table, output_type: str) -> tuple[pl.Series, pl.Series]:
    """The distinct values of `output_type_id`, read as the type needs, and each cell's place among them."""
    if output_type in ("mean", "median"):
        return pl.Series([None], dtype=pl.Float64), pl.zeros(cells.frame.height, pl.UInt32, eager=True)
    first, step = numbered(cells.frame.select(_ID))
    table = cells.subset(first)
    ids = table.frame[_ID].cast(pl.String)
    ids = values.required(table, _ID, ids if output_type == "pmf" else blanked(ids), f"id of a {output_type}")
    if output_type == "quantile":
        ids = values.numbers(table, _ID).round(7)
        table.refuse(_ID, ~ids.is_between(0, 1), "is not a quantile level, which lies between 0 and 1")
    elif output_type == "cdf":
        ids = spelled_numbers(ids).fill_null(ids)
    first, same = numbered(ids.to_frame())
    return ids.gather(first), same.gather(step)


def _place(place: Place, long: pl.DataFrame, first: pl.Series, row: int, expert: int | None) -> str:
    if expert is not None and len(found := long.filter(row=row, expert=expert)):
        return f"{place(found['at'][0])}, column 'value'"
    return place(first[row])
