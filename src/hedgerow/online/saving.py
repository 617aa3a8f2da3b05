"""Records in saved state. Fields are stored by name, so that their layout in memory is free to change."""

import functools
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hedgerow.arrays import Floats
from hedgerow.engine.job import Stream
from hedgerow.engine.recipe import Recipe
from hedgerow.lanes import Record

Kept = TypeVar("Kept", bound=Record)
Fields = dict[str, Floats]  # by their path within a record: a matrix that has a row for each record


def fields_of(records: Record, path: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """A writable view of every field, for records with one leading axis."""
    for name, (kind, _) in records.fields.items():
        value, own = getattr(records, name), f"{path}.{name}".removeprefix(".")
        if isinstance(value, Record):
            yield from fields_of(value, own)
        elif isinstance(value, list):
            for i, item in enumerate(value):
                yield from fields_of(item, f"{own}.{i}")
        elif not kind.outside and name != "work":  # scratch
            yield own, value


def _measure(kind: type[Record], width: int, path: str = "") -> dict[str, int]:
    return {name: int(np.prod(leaf.shape[1:])) for name, leaf in fields_of(kind.zeros(width, 0), path)}


_layout: Callable[..., dict[str, int]] = functools.lru_cache(maxsize=256)(_measure)


def edition(recipe: Recipe) -> int:
    """A number that changes with what the rule's records mean. It is 0 for a rule that never changes."""
    if not recipe.rule.edition:
        return 0
    kinds = (recipe.stream_type, recipe.round_type, recipe.forecaster.advice_type)
    return zlib.crc32(repr([recipe.rule.edition, *(_layout(kind, 3) for kind in kinds)]).encode())


def flatten(records: Record, name: str) -> tuple[dict[str, Any], dict[str, Floats]]:
    """The names of the fields, for the header, and one matrix that has a row per record."""
    layout, count = _layout(type(records), records.width, name), len(records.data)
    matrix = np.empty((count, sum(layout.values())), order="F")
    columns = [leaf.reshape(count, layout[path]) for path, leaf in fields_of(records, name)]
    return {name: dict(layout)}, {name: np.concatenate(columns, axis=1, out=matrix)}


def unflatten(name: str, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Fields:
    matrix, layout = arrays[name], settings[name]
    if matrix.ndim != 2 or matrix.shape[1] != sum(layout.values()):
        raise ValueError(f"{name} has shape {matrix.shape}, which does not fit its fields")
    columns = np.split(matrix, np.cumsum(list(layout.values()))[:-1], axis=1)
    return {path.removeprefix(f"{name}."): column for path, column in zip(layout, columns, strict=True)}


def filled(kind: type[Kept], width: int, fields: Fields, exactly: bool = False) -> Kept:
    """Records with those of the `fields` that they have, and zeros in the rest; or `exactly` these fields."""
    if not 0 < width <= sum(field.shape[1] for field in fields.values()):
        raise ValueError(f"the records are too small for {width} experts")
    layout = _layout(kind, width)
    if exactly and layout != {path: field.shape[1] for path, field in fields.items()}:
        raise ValueError("the records do not have the fields of their rule")
    records = kind.zeros(width, len(next(iter(fields.values()))))
    for path, leaf in fields_of(records):
        if path in fields and fields[path].shape[1] == layout[path]:
            leaf[...] = fields[path].reshape(leaf.shape)
    return records


def resumed(recipe: Recipe, width: int, fields: Fields, is_current: bool) -> Stream:
    """Saved streams. Those of another edition of the rule start again from their weights and regrets."""
    if is_current:
        return filled(recipe.stream_type, width, fields, exactly=True)
    streams = filled(recipe.stream_type, width, {path: f for path, f in fields.items() if "." not in path})
    streams.experts, fresh = (streams.prior > 0).sum(axis=1), recipe.fresh(width).forecaster.data
    streams.forecaster.data[...] = fresh
    recipe.rule.resume(streams, fields)
    return streams
