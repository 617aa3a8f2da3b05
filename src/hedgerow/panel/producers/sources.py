"""Opens a mapping of models' names to tables, or a list of files that are named after their models."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from hedgerow.errors import InputError
from hedgerow.files.loaded import Reading, quoted
from hedgerow.panel.columns import DEFAULT_NAMES, Columns, fold
from hedgerow.panel.options import Options
from hedgerow.panel.producers import darts
from hedgerow.panel.producers.shape import Source
from hedgerow.panel.table import Table, open_table

_DATED = re.compile(r"\d{4}-\d\d-\d\d[-_](.+)")
_IDS = ("item_id", "id", "level", "location")


def is_several(given: object) -> bool:
    """Whether this is a collection of tables."""
    return isinstance(given, Mapping | list | tuple)


def open_several(given: object, outcomes: object, options: Options) -> tuple[list[Source], Table | None]:
    """The models' tables and the outcomes, which may be among them under a name such as "actual"."""
    files = options.files._replace(is_id=partial(_is_id, options.columns))
    named = dict(given) if isinstance(given, Mapping) else _by_file_name(given, outcomes)
    sources = []
    for key, tables in named.items():
        if not (model := str(key).strip()):
            raise InputError("a model's name is empty")
        if fold(model) in DEFAULT_NAMES["outcome"]:
            if outcomes is not None:
                raise InputError(
                    f"{quoted(model)} is a name for outcomes, and there is a table of them already"
                )
            outcomes = tables
        elif isinstance(tables, list | tuple):
            names = (f"window {at} of {quoted(model)}" for at in range(len(tables)))
            sources += [
                Source(_open(one, files, n), model, True) for one, n in zip(tables, names, strict=True)
            ]
        else:
            sources.append(Source(_open(tables, files, f"the table of {quoted(model)}"), model))
    if not (sources := [source for source in sources if not source.table.frame.is_empty()]):
        raise InputError("no model's table has any rows")
    if outcomes is None:
        return sources, None
    outcomes = outcomes.to_dataframe() if darts.is_series(outcomes) else outcomes
    return sources, open_table(outcomes, files._replace(sheet=None), "the table of outcomes")


def _is_id(columns: Columns, name: str) -> bool:
    return columns.is_id(name) or fold(name) in _IDS


def _open(table: object, files: Reading, name: str) -> Table:
    return open_table(darts.as_frame(table, name) if darts.is_series(table) else table, files, name)


def _by_file_name(paths: object, outcomes: object) -> dict[str, object]:
    """2031-01-06-arima.csv is one window of arima's. If all files have one name, their folders name them."""
    assert isinstance(paths, list | tuple)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(
            "the table must be a pandas, Polars or Arrow table or a path, not a list of other than paths: "
            "for a table of each model pass a mapping, such as {'arima': table}"
        )
    places = {Path(path).expanduser().absolute(): path for path in paths}
    if isinstance(outcomes, str | os.PathLike):  # as *.csv may match it
        places.pop(Path(outcomes).expanduser().absolute(), None)
    stems = [Path(place.name.removesuffix(".gz")).stem for place in places]
    if len(stems) > len(set(stems)) == 1:
        stems = [place.parent.name for place in places]
    whole, windows = dict[str, object](), dict[str, list[object]]()
    for stem, path in zip(stems, places.values(), strict=True):
        dated = _DATED.fullmatch(stem)
        model = dated[1] if dated else stem
        if model in whole or (model in windows and not dated):
            raise InputError(f"{path} and another file would both be the model {quoted(model)}: rename one")
        if dated:
            windows.setdefault(model, []).append(path)
        else:
            whole[model] = path
    return {**whole, **windows}
