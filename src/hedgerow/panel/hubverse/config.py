"""What a hub declares in its hub-config folder."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.errors import InputError

Value = str | int | float | bool
ISO_DATE = r"\d{4}-\d\d-\d\d"
_TYPES: dict[str, type[pl.DataType]] = {
    "character": pl.String,
    "double": pl.Float64,
    "numeric": pl.Float64,
    "integer": pl.Int32,
    "logical": pl.Boolean,
    "Date": pl.Date,
}


@dataclass(frozen=True)
class Allowed:
    """The values of a task id, or the ids of an output type, spelled as in a CSV file."""

    required: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    dtype: type[pl.DataType] | None = None

    @classmethod
    def of(cls, entry: Mapping[str, list[Value] | None]) -> "Allowed":
        required, optional = (entry.get(key) or [] for key in ("required", "optional"))
        dtype = _widest(_type_of(value) for value in [*required, *optional] if value != "NA")
        return cls([*map(_spelled, required)], [*map(_spelled, optional)], dtype)

    @property
    def values(self) -> list[str]:
        """All of them. Where none is declared, the cell must be NA."""
        return [*self.required, *self.optional] or ["NA"]

    def spelling(self, column: pl.Series) -> pl.Series:
        """Each cell as it is declared; null if it is not."""
        text = column.cast(pl.String).fill_null("NA")
        if self.dtype in (pl.Int32, pl.Float64):
            text = spelled_numbers(text).fill_null(text)
        return text.replace_strict({value: value for value in self.values}, default=None)


@dataclass(frozen=True)
class OutputType:
    """What a modelling task accepts of one output type.

    Attributes:
        accompanies: Whether every forecast of the task needs this type, as before version 4 of the schema.
        samples: The least and the most samples of a task.
        compound: The task ids that are the same throughout one sample; None if they are not declared.
    """

    ids: Allowed
    is_required: bool
    accompanies: bool
    dtype: type[pl.DataType]
    minimum: float | None
    maximum: float | None
    samples: tuple[int, int] | None
    compound: list[str] | None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "OutputType":
        value, drawn = entry.get("value") or {}, entry.get("output_type_id_params") or {}
        ids = Allowed(dtype=_TYPES[drawn["type"]]) if drawn else Allowed.of(entry.get("output_type_id") or {})
        is_required = bool(entry.get("is_required", drawn.get("is_required", ids.required)))
        return cls(
            ids,
            is_required,
            is_required and "is_required" not in entry,
            _TYPES[value.get("type", "double")],
            value.get("minimum"),
            value.get("maximum"),
            (int(drawn["min_samples_per_task"]), int(drawn["max_samples_per_task"])) if drawn else None,
            drawn.get("compound_taskid_set"),
        )


@dataclass(frozen=True)
class ModelTask:
    """A group of tasks. `units` has each target's unit of horizons, with the task ids that name it."""

    ids: dict[str, Allowed]
    types: dict[str, OutputType]
    units: list[tuple[dict[str, Allowed], str]]

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "ModelTask":
        units = []
        for target in entry.get("target_metadata") or []:
            keys = {
                k: v if isinstance(v, list) else [v] for k, v in (target.get("target_keys") or {}).items()
            }
            if unit := target.get("time_unit"):
                units.append(({name: Allowed.of({"required": v}) for name, v in keys.items()}, str(unit)))
        return cls(
            {name: Allowed.of(values) for name, values in entry.get("task_ids", {}).items()},
            {name: OutputType.of(rules) for name, rules in entry.get("output_type", {}).items()},
            units,
        )


@dataclass(frozen=True)
class Rounds:
    """Rounds that share their tasks. `variable` is the task id that holds the round's id, if one does."""

    ids: list[str]
    variable: str | None
    tasks: list[ModelTask]
    formats: list[str]
    derived: list[str]

    @classmethod
    def of(cls, entry: Mapping[str, Any], formats: list[str], derived: list[str]) -> "Rounds":
        tasks, name = [*map(ModelTask.of, entry["model_tasks"])], entry.get("round_id")
        variable = name if entry.get("round_id_from_variable") else None
        ids = [value for task in tasks if variable in task.ids for value in task.ids[str(variable)].values]
        return cls(
            [*dict.fromkeys(ids)] if variable or name is None else [str(name)],
            variable,
            tasks,
            entry.get("file_format") or formats,
            entry.get("derived_task_ids") or derived,
        )


@dataclass(frozen=True)
class Config:
    """A hub's configuration. One that has none gets these defaults.

    Attributes:
        folder: The folder of model output, from the hub's root.
        date_column: The column of the dates that are forecast and observed.
        id_type: The type of `output_type_id`, if the hub fixes it.
    """

    rounds: list[Rounds] = field(default_factory=list)
    folder: str = "model-output"
    date_column: str | None = None
    id_type: type[pl.DataType] | None = None

    @classmethod
    def read(cls, root: Path) -> "Config":
        """From tasks.json, admin.json and target-data.json, any of which may be absent."""
        with _opened(root, "admin") as admin:
            folder, formats = str(admin.get("model_output_dir", cls.folder)), admin.get("file_format")
        with _opened(root, "target-data") as targets:
            date_column = targets.get("date_col")
        with _opened(root, "tasks") as tasks:
            derived = tasks.get("derived_task_ids") or []
            rounds = [Rounds.of(entry, formats or ["csv"], derived) for entry in tasks.get("rounds", [])]
            return cls(rounds, folder, date_column, _TYPES.get(tasks.get("output_type_id_datatype", "auto")))

    @property
    def tasks(self) -> list[ModelTask]:
        return [task for rounds in self.rounds for task in rounds.tasks]

    @property
    def variables(self) -> list[str | None]:
        """The task ids that hold the ids of rounds; None stands for rounds that only their files name."""
        return [*dict.fromkeys(rounds.variable for rounds in self.rounds if rounds.variable or rounds.ids)]

    def dtype(self, column: str) -> type[pl.DataType]:
        """The one type that a column has in all the hub's files."""
        types = [rules for task in self.tasks for rules in task.types.values()]
        if column == "value":
            return _widest(rules.dtype for rules in types) or pl.Float64
        if column == "output_type_id":
            return self.id_type or _widest(rules.ids.dtype for rules in types) or pl.String
        return _widest(task.ids[column].dtype for task in self.tasks if column in task.ids) or pl.String


def fitting(frame: pl.DataFrame, ids: Mapping[str, Allowed]) -> pl.Series:
    """Whether each row has allowed values in those of these task ids that are its columns."""
    fits = pl.repeat(True, frame.height, eager=True)
    for name in ids.keys() & set(frame.columns):
        fits &= ids[name].spelling(frame[name]).is_not_null()
    return fits


def spelled_numbers(column: pl.Series) -> pl.Series:
    """Numbers in one spelling, so that 1.0 is 1 and 0.10 is 0.1; null for anything else."""
    return column.cast(pl.Float64, strict=False).fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def _spelled(value: Value) -> str:
    if isinstance(value, str | bool):
        return value if isinstance(value, str) else str(value).lower()
    return str(spelled_numbers(pl.Series([float(value)]))[0])


def _type_of(value: Value) -> type[pl.DataType]:
    if isinstance(value, str):
        return pl.Date if re.fullmatch(ISO_DATE, value) else pl.String
    return pl.Boolean if isinstance(value, bool) else pl.Int32 if isinstance(value, int) else pl.Float64


def _widest(types: Iterable[type[pl.DataType] | None]) -> type[pl.DataType] | None:
    distinct = set(types) - {None}
    if len(distinct) < 2:
        return next(iter(distinct), None)
    return pl.Float64 if distinct == {pl.Int32, pl.Float64} else pl.String


@contextmanager
def _opened(root: Path, stem: str) -> Iterator[Mapping[str, Any]]:
    path = root / "hub-config" / f"{stem}.json"
    try:
        yield json.loads(path.read_bytes()) if path.exists() else {}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"it lacks or misuses {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} does not follow the hubverse schema: {cause}") from None
