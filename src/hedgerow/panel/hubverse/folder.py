"""Finds and reads the files of a hubverse folder."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.columnar import visible_files
from hedgerow.files.formats import format_of
from hedgerow.files.loaded import Reading, counted, listed
from hedgerow.files.reading import load
from hedgerow.panel import values
from hedgerow.panel.columns import fold
from hedgerow.panel.hubverse.compact import OUTPUT_COLUMNS, ModelOutput
from hedgerow.panel.hubverse.config import ISO_DATE, Config
from hedgerow.panel.hubverse.targets import Targets
from hedgerow.panel.hubverse.tasks import FILE_ROUND
from hedgerow.panel.table import Table, open_table

_NUMBERS = ("value", "observation", "oracle_value")
_DESIGNATED = re.compile(r"""^[ {]*["']?designated_model["']?\s*:\s*["']?(\w+)""", re.MULTILINE)


class ModelFile(NamedTuple):
    """A file of model output, with the model that its folder names and the round that it names itself."""

    path: Path
    model: str
    round: str


@dataclass(frozen=True)
class Hub:
    """A hub's folder.

    Attributes:
        files: Those that are to be read.
        models: Every model that has any file.
        submitted: A round that is to be submitted, whose forecasts are combined even if they have no date.
    """

    root: Path
    config: Config
    files: list[ModelFile]
    models: list[str]
    submitted: str | None = None

    @property
    def folder(self) -> Path:
        """Where the model output is."""
        return self.root / self.config.folder

    def model_output(self, models: Collection[str], reading: Reading) -> ModelOutput:
        """These models' files, with task ids as text."""
        files = [file for file in self.files if file.model in models]
        if not files:
            raise InputError(f"{self.folder} has no files of {listed(models)} to combine")
        return ModelOutput.joined((_read_model(file, reading) for file in files), str(self.folder))

    def targets(self, reading: Reading) -> Targets:
        return Targets(*(self._target(stem, reading) for stem in ("time-series", "oracle-output")))

    def metadata(self, model: str) -> Path | None:
        paths = (self.root / "model-metadata" / f"{model}.{ending}" for ending in ("yml", "yaml"))
        return next((path for path in paths if path.is_file()), None)

    def eligible(self) -> list[str]:
        """The models whose metadata designates them; if none does, all whose metadata does not decline."""
        said = {}
        for model in self.models:
            path = self.metadata(model)
            if path and (found := _DESIGNATED.search(path.read_text("utf-8-sig", "replace"))):
                said[model] = found[1].lower() in ("true", "yes", "y", "on")
        return [model for model in self.models if said.get(model, not any(said.values()))]

    def _target(self, stem: str, reading: Reading) -> Table | None:
        """`time-series` or `oracle-output` from target-data, be it one file or a folder."""
        for path in sorted((self.root / "target-data").glob(f"{stem}*")):
            if path.is_dir() and path.name == stem:
                return open_table(path, reading._replace(is_id=_is_task))
            if path.stem == stem and format_of(path.name, None):
                return _read(path, reading)
        return None


def find_hub(source: object) -> Hub | None:
    """The hub, if `source` is its root or its folder of model output."""
    if isinstance(source, Hub):
        return source
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(path := Path(source).expanduser()):
        return None
    whole = Path(os.path.abspath(path))
    above = [root for root in whole.parents if (root / "hub-config").is_dir()][:1]
    for root in (path, *above, whole.parent):
        config = Config.read(root)
        folder = root / config.folder
        if folder.is_dir() and (root is path or folder.samefile(path)):
            files = _model_files(folder)
            return Hub(root, config, files, sorted({file.model for file in files}))
    if (path / "hub-config").is_dir():
        raise InputError(f"{path} has no folder {Config.read(path).folder} of model output")
    return None


def _model_files(folder: Path) -> list[ModelFile]:
    files = []
    for path in visible_files(folder):
        if path.parent != folder and format_of(path.name, None) in ("csv", "parquet", "arrow"):
            model = path.relative_to(folder).parts[0].removeprefix("model_id=")
            dated = re.match(ISO_DATE, path.name)
            files.append(ModelFile(path, model, dated[0] if dated else re.split("[-.]", path.name)[0]))
    if not files:
        raise InputError(f"{folder} has no model's folder with CSV or Parquet files")
    return files


def _is_task(name: str) -> bool:
    return fold(name) not in _NUMBERS


def _read_model(file: ModelFile, reading: Reading) -> Table:
    table = _read(file.path, reading)
    if absent := [name for name in OUTPUT_COLUMNS if name not in table.frame.columns]:
        raise InputError(f"{table.name} is not hubverse model output: it lacks {listed(absent)}")
    frame = table.frame.with_columns(pl.lit(file.round).alias(FILE_ROUND), model_id=pl.lit(file.model))
    return Table(frame, table.name, partial(_place, file.path, reading._replace(is_id=_is_task)))


def _place(path: Path, reading: Reading, row: int) -> str:
    """Reads the file again, since a text file's own `place` holds on to all its text."""
    try:
        return load(path, reading).place(row)
    except InputError:
        return counted(1, str(path), row)


def _read(path: Path, reading: Reading) -> Table:
    """One file, with types that agree whichever format and program wrote it."""
    table = Table(*load(path, reading._replace(is_id=_is_task)))
    columns = {
        fold(name): values.labels(table, name).cast(pl.String)
        if _is_task(name)
        else values.numbers(table, name).cast(pl.Float64)
        for name in table.frame.columns
        if fold(name) and not fold(name).startswith(("unnamed:", "__index"))
    }
    return replace(table, frame=pl.DataFrame(columns))
