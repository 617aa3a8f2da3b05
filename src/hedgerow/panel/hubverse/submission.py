"""Fits one round of combined forecasts to what the hub's configuration accepts."""

import re
from dataclasses import dataclass, replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed, quoted
from hedgerow.panel.columns import fold
from hedgerow.panel.hubverse.compact import OUTPUT_COLUMNS
from hedgerow.panel.hubverse.config import (
    ISO_DATE,
    Allowed,
    Config,
    ModelTask,
    OutputType,
    Rounds,
    spelled_numbers,
)
from hedgerow.panel.hubverse.folder import Hub

_TYPE, _ID, _VALUE = OUTPUT_COLUMNS


@dataclass(frozen=True)
class Round:
    """One round of a hub, with the configuration that it falls under."""

    id: str
    rules: Rounds
    config: Config

    @classmethod
    def of(cls, hub: Hub, wanted: str | None) -> "Round":
        """The `wanted` round, or else the latest that the hub declares and has a file for."""
        declared = {id_: rules for rules in hub.config.rounds for id_ in rules.ids}
        if not declared:
            raise InputError(f"a submission needs the rounds of {hub.root / 'hub-config' / 'tasks.json'}")
        submitted = {file.round for file in hub.files}
        ready = [id_ for id_ in declared if id_ in submitted]
        ready = sorted(ready) if all(re.fullmatch(ISO_DATE, id_) for id_ in ready) else ready
        if not ready:
            raise InputError(f"no eligible model has a file in {hub.folder} for a round of tasks.json")
        if wanted is not None and wanted not in ready:
            problem = "no eligible model has a file for" if wanted in declared else "tasks.json does not have"
            raise InputError(f"{problem} the round {quoted(wanted)}; choose among {listed(ready[::-1])}")
        return cls(wanted or ready[-1], declared[wanted or ready[-1]], hub.config)

    def history(self, hub: Hub) -> Hub:
        """The hub as this round is combined from it: without later rounds."""
        order = [id_ for rules in self.config.rounds for id_ in rules.ids]
        later = set(order[order.index(self.id) :])

        def is_later(id_: str) -> bool:
            is_dated = re.fullmatch(ISO_DATE, id_) and re.fullmatch(ISO_DATE, self.id)
            return id_ > self.id if is_dated else id_ in later and id_ != self.id

        return replace(hub, files=[file for file in hub.files if not is_later(file.round)], submitted=self.id)

    @property
    def task_ids(self) -> list[str]:
        return [*dict.fromkeys(name for task in self.rules.tasks for name in task.ids)]

    def own_rows(self, output: pl.DataFrame) -> pl.DataFrame:
        """From the combined output of all rounds, this round's rows, with its own columns."""
        column = fold(self.rules.variable or "round_id")
        for name in [*map(fold, self.task_ids), column]:
            if name not in output.columns:
                raise InputError(f"tasks.json asks for a column {name!r}, which the combined forecasts lack")
        rows = output.filter(pl.col(column).cast(pl.String) == self.id)
        rows = rows.select(*(pl.col(fold(name)).alias(name) for name in self.task_ids), *OUTPUT_COLUMNS)
        if rows.drop(_VALUE).is_duplicated().any():
            extra = listed(sorted(set(output.columns) - set(map(fold, rows.columns))))
            raise InputError(f"forecasts of round {self.id} differ only in {extra}, which the round lacks")
        return rows

    def accepted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of `own_rows` that the hub accepts, spelled as it does, with values within its limits."""
        parts, rows, lacks = [], rows.with_row_index("row"), list[str]()
        for name in set(self.rules.derived) & set(self.task_ids):
            declared = [task.ids.get(name, Allowed()).spelling(rows[name]) for task in self.rules.tasks]
            rows = rows.filter(pl.coalesce(map(pl.lit, declared)).is_not_null())
        for task in self.rules.tasks:
            ids = {name: task.ids.get(name, Allowed()) for name in self.task_ids}
            ids = {name: allowed for name, allowed in ids.items() if name not in self.rules.derived}
            if self.rules.variable in ids:
                if self.id not in ids[self.rules.variable].values:
                    continue
                ids[self.rules.variable] = Allowed([self.id])
            own = rows.with_columns(allowed.spelling(rows[name]) for name, allowed in ids.items())
            own, lacking = _complete(own.drop_nulls(list(ids)), ids, task)
            lacks += lacking
            parts.append(own.with_columns(pl.col(self.task_ids).cast(pl.String)))
            rows = rows.join(own, "row", "anti", maintain_order="left")
        if not sum(map(len, parts)):
            raise InputError(lacks[0] if lacks else f"no forecast of round {self.id} is a task of tasks.json")
        return pl.concat(parts).sort("row").drop("row")

    def typed(self, accepted: pl.DataFrame) -> pl.DataFrame:
        """With the types of the hub's schema."""
        return pl.DataFrame([_typed(column, self.config.dtype(column.name)) for column in accepted])


def _typed(column: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    cells = column.replace("NA", None) if column.dtype == pl.String else column
    if dtype == pl.Boolean:
        return cells == "true"
    typed = cells.str.to_date("%F", strict=False) if dtype == pl.Date else cells.cast(dtype, strict=False)
    for lost in cells.filter(typed.is_null()).drop_nulls().head(1):
        raise InputError(f"{quoted(lost)} does not fit {dtype}, the hub's type of column {column.name!r}")
    return typed


def as_text(typed: pl.DataFrame) -> pl.DataFrame:
    """For CSV, which validators compare as text: whole numbers have no decimals, and missing cells are NA."""
    columns = (spelled_numbers(c) if c.dtype.is_float() else c.cast(pl.String) for c in typed)
    return pl.DataFrame([column.fill_null("NA") for column in columns])


def _complete(rows: pl.DataFrame, ids: dict[str, Allowed], task: ModelTask) -> tuple[pl.DataFrame, list[str]]:
    """The rows of a modelling task, less optional ones that lack required company; and what they lack."""
    kept, lacks = {}, []
    is_due = all(allowed.required or not allowed.optional for allowed in ids.values())
    for name, rules in task.types.items():
        own = rows.filter(pl.col(_TYPE) == name)
        spelled = own[_ID] if name == "sample" else rules.ids.spelling(own[_ID])
        own = own.with_columns(spelled.cast(pl.String)).drop_nulls(_ID)
        needed = ids | ({} if name == "sample" else {_ID: rules.ids})
        kept[name], missing = _closed(own, needed)
        example = missing or {key: allowed.values[0] for key, allowed in needed.items()}
        cells = ", ".join(f"{key} {value}" for key, value in example.items())
        lack = f"the hub requires a {name} for {cells}, which no eligible model gave"
        if rules.is_required and kept[name].is_empty() and (is_due or len(own)):
            raise InputError(lack)
        lacks += [lack] * bool(missing)
    for name in [name for name, rules in task.types.items() if rules.accompanies]:
        kept = {other: own.join(kept[name], list(ids), "semi") for other, own in kept.items()}
    parts = [_within(own, name, task.types[name]) for name, own in kept.items()]
    return pl.concat([rows.clear().cast({_ID: pl.String}), *parts]), lacks


def _closed(rows: pl.DataFrame, ids: dict[str, Allowed]) -> tuple[pl.DataFrame, dict[str, str]]:
    """The rows that come with every required value of every column; and a row that is missing, if any."""
    missing, height = dict[str, str](), -1
    while height != len(rows):
        height = len(rows)
        for name, allowed in ids.items():
            if not allowed.required:
                continue
            others = [other for other in ids if other != name]
            wanted = rows.unique(others or None, maintain_order=True).drop(name)
            wanted = wanted.join(pl.DataFrame({name: allowed.required}), how="cross", maintain_order="left")
            lacking = wanted.join(rows, list(ids), "anti", maintain_order="left").select(list(ids))
            if len(lacking):
                missing = missing or lacking.row(0, named=True)
                rows = rows.join(lacking, others, "anti", maintain_order="left") if others else rows.clear()
    return rows, missing


def _within(rows: pl.DataFrame, output_type: str, rules: OutputType) -> pl.DataFrame:
    """Values of the declared type and range. Rounding and clipping keep quantiles in order."""
    value, task = pl.col(_VALUE), rows.drop("row", _ID, _VALUE).columns
    if output_type == "pmf":
        value = (value / value.sum().over(task)).fill_nan(1 / pl.len().over(task))
    low, high = (None if limit is None else pl.lit(float(limit)) for limit in (rules.minimum, rules.maximum))
    if rules.dtype == pl.Int32:
        value, low, high = (
            value.round(),
            None if low is None else low.ceil(),
            None if high is None else high.floor(),
        )
    value = value.clip(low, high)
    return rows.with_columns(pl.when(value == 0).then(0.0).otherwise(value).alias(_VALUE))  # never -0
