"""JSON Lines, and arrays of JSON objects."""

import json
import re
from collections.abc import Iterator
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import Loaded, Reading, check_density, frame_of, inert, quoted, refusing_damage
from hedgerow.files.typed import tidy_text

_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")


def read_records(text: str, name: str, reading: Reading) -> Loaded:
    """One row per object. Python's parser is used because it accepts the NaN that Python writes."""
    with refusing_damage(name, "JSON Lines", RecursionError, TypeError, OverflowError):
        found = list(_objects(text, name))
        keys = list(dict.fromkeys(key for _, record in found for key in record))
        if not keys:
            raise InputError(f"{name} is empty")
        if text.lstrip().startswith("[") and not text.rstrip().endswith("]"):
            raise InputError(f"{name} is cut short: its array is never closed")
        check_density(len(found), len(keys), len(text), name)
        columns = [_column(key, [record.get(key) for _, record in found]) for key in keys]
    columns = [
        tidy_text(inert(c)).alias(c.name) if c.dtype == pl.String and reading.is_id(c.name) else c
        for c in columns
    ]
    starts = [start for start, _ in found]
    return Loaded(frame_of(columns, name), name, partial(_place, text, starts, name))


def _place(text: str, starts: list[int], name: str, row: int) -> str:
    return _line(text, starts[row], name)


def _line(text: str, at: int, name: str) -> str:
    number = text.count("\n", 0, at) + 1
    return f"line {number} of {name}"


def _objects(text: str, name: str) -> Iterator[tuple[int, dict[str, object]]]:
    decode = json.JSONDecoder().raw_decode
    end = 0
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < len(text):
        try:
            record, end = decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{_line(text, start, name)} is not valid JSON: {error.msg}") from None
        if not isinstance(record, dict):
            raise InputError(f"{_line(text, start, name)} holds {quoted(record)}, not a JSON object")
        yield start, record


def _column(key: str, cells: list[object]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int} and all(-(2**63) <= cell < 2**63 for cell in cells if isinstance(cell, int)):
        return pl.Series(key, cells, pl.Int64)
    if kinds in (set(), {float}, {int, float}):
        return pl.Series(key, cells, pl.Float64)
    if kinds == {bool}:
        return pl.Series(key, cells, pl.Boolean)
    if kinds == {list}:
        inner = {type(item) for cell in cells if isinstance(cell, list) for item in cell}
        if inner <= {int, float, type(None)}:
            return pl.Series(key, cells, pl.List(pl.Float64))
    return pl.Series(key, [c if c is None or isinstance(c, str) else json.dumps(c) for c in cells], pl.String)
