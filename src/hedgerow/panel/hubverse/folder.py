"""Finds and reads the files of a hubverse folder."""

import json
import os
from pathlib import Path

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.columnar import visible_files
from hedgerow.files.formats import format_of
from hedgerow.files.loaded import Loaded, Reading, listed, stacked
from hedgerow.files.reading import load
from hedgerow.panel import values
from hedgerow.panel.columns import fold
from hedgerow.panel.hubverse.targets import Targets
from hedgerow.panel.table import Table, open_table

OUTPUT_COLUMNS = ("output_type", "output_type_id", "value")
_NUMBERS = ("value", "observation", "oracle_value")


def find_hub(source: object) -> Path | None:
    """The hub's root, if `source` is it or its folder of model output."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(path := Path(source).expanduser()):
        return None
    if (path / "model-output").is_dir():
        return path
    return path.parent if path.name == "model-output" else None


def read_models(hub: Path, reading: Reading) -> Table:
    """Every model's files as one table of text, with `value` as numbers and `model_id` from the path."""
    folder = hub / "model-output"
    files = []
    for path in _tables_in(folder):
        if path.parent != folder:
            file = _read(path, reading)
            if absent := [name for name in OUTPUT_COLUMNS if name not in file.frame.columns]:
                raise InputError(f"{file.name} is not hubverse model output: it lacks {listed(absent)}")
            model = path.relative_to(folder).parts[0].removeprefix("model_id=")
            files.append(file._replace(frame=file.frame.with_columns(model_id=pl.lit(model))))
    if not files:
        raise InputError(f"{folder} has no model's folder with CSV or Parquet files")
    return open_table(stacked(files, str(folder)), reading)


def read_targets(hub: Path, reading: Reading) -> Targets:
    """What the hub holds beside forecasts."""
    series, oracle = (_read_target(hub, stem, reading) for stem in ("time-series", "oracle-output"))
    return Targets(series, oracle, _declared_step(hub))


def _read_target(hub: Path, stem: str, reading: Reading) -> Table | None:
    """`time-series` or `oracle-output` from target-data, be it one file or a folder."""
    for path in sorted((hub / "target-data").glob(f"{stem}*")):
        if path.is_dir() and path.name == stem:
            return open_table(path, reading._replace(is_id=_is_task))
        if path.stem == stem and format_of(path.name, None):
            return open_table(_read(path, reading), reading)
    return None


def _declared_step(hub: Path) -> str | None:
    """The unit of horizons that hub-config/tasks.json declares, if it declares just one."""
    try:
        rounds = json.loads((hub / "hub-config" / "tasks.json").read_bytes())["rounds"]
        tasks = [task for entry in rounds for task in entry["model_tasks"]]
        units = {target.get("time_unit") for task in tasks for target in task["target_metadata"]} - {None}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None  # the file is optional here: without it, the unit is inferred from the rounds' dates
    return str(units.pop()) if len(units) == 1 else None


def _tables_in(folder: Path) -> list[Path]:
    return [
        path for path in visible_files(folder) if format_of(path.name, None) in ("csv", "parquet", "arrow")
    ]


def _is_task(name: str) -> bool:
    return fold(name) not in _NUMBERS


def _read(path: Path, reading: Reading) -> Loaded:
    """One file, with types that agree whichever format and program wrote it."""
    loaded = load(path, reading._replace(is_id=_is_task))
    table = Table(*loaded)
    columns = {
        fold(name): values.labels(table, name).cast(pl.String)
        if _is_task(name)
        else values.numbers(table, name).cast(pl.Float64)
        for name in loaded.frame.columns
        if fold(name) and not fold(name).startswith(("unnamed:", "__index"))
    }
    return loaded._replace(frame=pl.DataFrame(columns))
