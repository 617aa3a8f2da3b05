"""Records in saved state. Fields are stored by name, so that their layout in memory is free to change."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hedgerow.lanes import Record

Kept = TypeVar("Kept", bound=Record)


def _leaves(record: Record, path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    """A writable view of every field, for records with one leading axis."""
    for name, (kind, _) in record.fields.items():
        value = getattr(record, name)
        if isinstance(value, Record):
            yield from _leaves(value, f"{path}.{name}")
        elif isinstance(value, list):
            for i, item in enumerate(value):
                yield from _leaves(item, f"{path}.{name}.{i}")
        elif not kind.outside and name != "work":  # a weigher's scratch
            yield f"{path}.{name}", value


def flatten(records: Record, name: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The names of the fields, for the header, and one matrix that has a row per record."""
    leaves = dict(_leaves(records, name))
    count = len(records.data)
    columns = [leaf.reshape(count, int(np.prod(leaf.shape[1:]))) for leaf in leaves.values()]
    layout = {path: column.shape[1] for path, column in zip(leaves, columns, strict=True)}
    return {name: layout}, {name: np.concatenate(columns, axis=1, dtype=np.float64)}


def restore(
    kind: type[Kept], width: int, name: str, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> Kept:
    """Undo `flatten`. Sizes are checked against the stored matrix before anything is allocated."""
    matrix, layout = arrays[name], settings[name]
    if matrix.ndim != 2 or matrix.shape[1] != sum(layout.values()) or not 0 < width <= matrix.shape[1]:
        raise ValueError(f"{name} has shape {matrix.shape}, which does not fit its fields")
    shapes = {path: leaf.shape[1:] for path, leaf in _leaves(kind.zeros(width, 0), name)}
    if {path: int(np.prod(shape)) for path, shape in shapes.items()} != layout:
        raise ValueError(f"{name} does not have the fields of its rule")
    records = kind.zeros(width, len(matrix))
    columns = dict(zip(layout, np.split(matrix, np.cumsum(list(layout.values()))[:-1], axis=1), strict=True))
    for path, leaf in _leaves(records, name):
        leaf[...] = columns[path].reshape(leaf.shape)
    return records
