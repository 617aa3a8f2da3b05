"""Writes a table whole or not at all."""

import io
import os
import sys
from pathlib import Path
from typing import BinaryIO

import polars as pl

from hedgerow.errors import InputError, require
from hedgerow.files.cells import FORMULA
from hedgerow.files.excel import write_excel
from hedgerow.files.formats import EXTENSIONS, format_of
from hedgerow.files.loaded import POLARS_ERRORS, inert, quoted
from hedgerow.storage import FilePath, replacing

_NUMBER = r"^[-+]?\d*\.?\d+([eE][-+]?\d+)?$"


def check_target(target: FilePath, *, format: str | None = None) -> str:
    """Refuse a target that `write_table` could not write, and return its format."""
    name = os.fspath(target)
    kind = format_of(name, format) or ("csv" if name == "-" else None)
    if name != "-":
        path = Path(name).expanduser()
        try:
            problem = _obstacle(path.resolve())
        except (OSError, RuntimeError, ValueError) as error:
            problem = getattr(error, "strerror", None) or str(error)
        if problem:
            raise InputError(f"cannot write {name}: {problem}")
    if kind is None:
        endings = ", ".join(extensions[0] for extensions in EXTENSIONS.values())
        raise InputError(f"cannot tell which format {name} should have: end it with one of {endings}")
    if kind == "excel":
        require("xlsxwriter", "excel")
    return kind


def write_table(frame: pl.DataFrame, target: FilePath, *, format: str | None = None) -> None:
    """Write CSV, TSV, Parquet, Arrow, JSON Lines or Excel, by `format` or by the target's extension.

    "-" is standard output, as CSV unless told. If writing fails, an existing file stays as it was.
    """
    kind = check_target(target, format=format)
    if os.fspath(target) == "-":
        buffer = io.BytesIO()
        _write(frame, buffer, kind)
        sys.stdout.flush()
        sys.stdout.buffer.write(buffer.getbuffer())
        sys.stdout.buffer.flush()
        return
    with replacing(Path(target).expanduser()) as scratch, scratch.open("wb") as file:
        try:
            _write(frame, file, kind)
        except POLARS_ERRORS as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"cannot write {os.fspath(target)}: {cause}") from None


def _obstacle(path: Path) -> str | None:
    if path.exists() and not path.is_file():
        return "it is a folder" if path.is_dir() else "it is not a regular file"
    if not path.parent.is_dir():
        return f"there is no folder {path.parent}"
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        return "permission denied"
    return None


def _write(frame: pl.DataFrame, file: BinaryIO, kind: str) -> None:
    if kind == "parquet":
        frame.write_parquet(file)
    elif kind == "arrow":
        frame.write_ipc(file, compat_level=pl.CompatLevel.oldest())
    elif kind == "jsonl":
        frame.write_ndjson(file)
    elif kind == "excel":
        write_excel(pl.DataFrame([_flat(inert(column)).alias(column.name) for column in frame]), file)
    else:
        names = _guarded(pl.Series(frame.columns, dtype=pl.String))
        columns = {name: _as_text(_flat(inert(column))) for name, column in zip(names, frame, strict=True)}
        pl.DataFrame(columns).write_csv(file, separator="," if kind == "csv" else "\t")


def _flat(column: pl.Series) -> pl.Series:
    """A column of a type that fits in a cell."""
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise InputError(f"column {quoted(column.name)} holds {dtype}, which needs Parquet or Arrow")
    if dtype == pl.Duration:
        return column.dt.to_string("iso")
    if dtype.is_decimal():
        return column.cast(pl.String)
    return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else column


def _as_text(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    return _guarded(column) if dtype == pl.String else column


def _guarded(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run. Reading takes it off again."""
    risky = text.str.contains(f"^{FORMULA}")
    if not risky.any():
        return text
    return (
        ("'" + text).zip_with((risky & ~text.str.contains(_NUMBER)).fill_null(False), text).alias(text.name)
    )
