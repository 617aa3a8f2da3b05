"""From the panels' answers back to a table of model output."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from hedgerow.arrays import Floats
from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import Roles, having
from hedgerow.panel.hubverse.compact import OUTPUT_COLUMNS
from hedgerow.panel.hubverse.config import spelled_numbers
from hedgerow.panel.hubverse.samples import Pool
from hedgerow.panel.hubverse.tasks import FILE_ROUND
from hedgerow.panel.hubverse.thresholds import monotone
from hedgerow.panel.intake import Answers
from hedgerow.panel.table import NativeTable

_TYPE, _ID, _VALUE = OUTPUT_COLUMNS


@dataclass(frozen=True)
class Part:
    """How one output type lies in its panel.

    Attributes:
        tasks, keys: The task ids and the keys of each forecast.
        layout: The `forecast` and the `output_type_id` of each row of the panel; for cdf, also its `rank`.
        pool: For samples, the models' own.
    """

    output_type: str
    tasks: pl.DataFrame
    keys: pl.DataFrame
    layout: pl.DataFrame
    pool: Pool | None = None

    def rows(self) -> pl.DataFrame:
        """The task ids and the `output_type_id` of each row of the panel."""
        return self.tasks[self.layout["forecast"]].with_columns(self.layout[_ID])

    def answered(self, combined: Floats) -> pl.DataFrame:
        """The `forecast`, `output_type_id` and `value` of each row of output."""
        if self.pool is not None:
            return self.pool.drawn(combined)
        rows = self.layout.with_columns(pl.Series(_VALUE, combined, nan_to_null=True)).drop_nulls(_VALUE)
        if self.output_type != "cdf":
            return rows
        numbers = rows[_ID].cast(pl.Float64, strict=False)
        value = monotone(rows["forecast"], rows["rank"], rows[_VALUE])
        return rows.with_columns(rows[_ID] if numbers.has_nulls() else numbers, value)


def model_output(
    native: Callable[[pl.DataFrame], NativeTable],
    roles: Roles,
    clock: Clock,
    parts: dict[str, Part],
    answers: Answers,
) -> NativeTable:
    """The task ids with their proper types, then the three output columns."""
    answered = {name: part.answered(answers[name]["combined"]) for name, part in parts.items()}
    is_text, frames = any(rows[_ID].dtype == pl.String for rows in answered.values()), []
    for name, rows in answered.items():
        ids = spelled_numbers(rows[_ID]) if is_text and rows[_ID].dtype != pl.String else rows[_ID]
        tasks = _typed(parts[name], roles, clock)[rows["forecast"]]
        frames.append(tasks.with_columns(pl.lit(parts[name].output_type).alias(_TYPE), ids, rows[_VALUE]))
    table = pl.concat(frames, how="vertical_relaxed")
    if FILE_ROUND in table.columns:
        table = (
            table.drop(FILE_ROUND) if "round_id" in table.columns else table.rename({FILE_ROUND: "round_id"})
        )
    return native(table)


def _typed(part: Part, roles: Roles, clock: Clock) -> pl.DataFrame:
    tasks = part.tasks
    for role, name in having(roles, "origin", "time").items():
        tasks = tasks.with_columns(
            pl.when(tasks[name].is_not_null()).then(_dates(clock, part.keys[role])).alias(name)
        )
    for name in roles.get("horizon", []):
        tasks = tasks.with_columns(tasks[name].cast(pl.Float64, strict=False).cast(pl.Int32, strict=False))
    return tasks


def _dates(clock: Clock, ticks: pl.Series) -> pl.Series:
    times = clock.times(ticks)
    return times.dt.date() if clock.kind == "instants" and (times == times.dt.truncate("1d")).all() else times
