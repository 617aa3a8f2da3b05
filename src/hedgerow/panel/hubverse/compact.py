"""Model output in little memory: each task is held once, however many models and quantiles repeat it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import polars as pl

from hedgerow.files.loaded import Place, among_files, among_rows
from hedgerow.panel import values
from hedgerow.panel.table import Table

OUTPUT_COLUMNS = ("output_type", "output_type_id", "value")
_IN_CELLS = ("model_id", "output_type_id", "value")


@dataclass(frozen=True)
class ModelOutput:
    """Attributes:
    tasks: The distinct rows of every column but `model_id`, `output_type_id` and `value`.
    cells: For each row of the input, its row in `tasks` as `task`, and those three columns.
    place: Words for where a row of the input stands.
    """

    tasks: Table
    cells: pl.DataFrame
    place: Place

    @classmethod
    def of(cls, table: Table) -> "ModelOutput":
        tasks = replace(table, frame=table.frame.drop(_IN_CELLS))
        first, task = numbered(tasks.frame)
        cells = pl.DataFrame(
            {
                "task": task,
                "model_id": values.required(table, "model_id", _coded(table, "model_id"), "expert"),
                "output_type_id": _coded(table, "output_type_id"),
                "value": values.numbers(table, "value").cast(pl.Float64),
            }
        )
        return cls(tasks.subset(first), cells, table.place)

    @classmethod
    def joined(cls, files: Iterable[Table], name: str) -> "ModelOutput":
        """Several tables whose task ids are text. Only one of them is held whole at a time."""
        parts = []
        for file in files:
            part = cls.of(file)  # as codes, the tasks no longer keep the file's text alive
            parts.append(
                replace(part, tasks=replace(part.tasks, frame=part.tasks.frame.cast(pl.Categorical)))
            )
        tasks = pl.concat([part.tasks.frame for part in parts], how="diagonal")
        starts = [0, *accumulate(part.tasks.frame.height for part in parts)]
        place = partial(among_files, [part.tasks.place for part in parts], starts)
        first, task = numbered(tasks)
        cells = [
            part.cells.with_columns(task=task.gather(part.cells["task"] + start))
            for part, start in zip(parts, starts, strict=False)
        ]
        return cls(
            Table(tasks[first].cast(pl.String), name, partial(among_rows, place, first)),
            pl.concat(cells, rechunk=True),
            partial(among_files, [part.place for part in parts], [0, *accumulate(map(len, cells))]),
        )


def numbered(frame: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The first of each set of equal rows, and for every row the number of its set."""
    own = pl.int_range(frame.height, dtype=pl.UInt32, eager=True)
    frame = frame.rename({name: str(at) for at, name in enumerate(frame.columns)})
    first = frame.with_columns(row=own).select(pl.col("row").first().over(frame.columns)).to_series()
    is_first = first == own
    return is_first.arg_true(), (is_first.cum_sum() - 1).gather(first)


def _coded(table: Table, name: str) -> pl.Series:
    """A column's labels, each of which is spelled out only once."""
    column = table.frame[name]
    distinct = column.unique().drop_nulls()
    text = values.class_names(replace(table, frame=distinct.to_frame()), name).cast(pl.Categorical)
    if distinct.is_empty():
        return text.clear(len(column))
    labels = pl.DataFrame({"given": distinct, name: text})
    return column.to_frame("given").join(labels, "given", "left", maintain_order="left")[name]
