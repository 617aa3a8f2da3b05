"""Opens a file of any supported format."""

import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.columnar import read_arrow, read_parquet, read_parquet_folder
from hedgerow.files.delimited import read_delimited
from hedgerow.files.excel import read_excel
from hedgerow.files.formats import format_of
from hedgerow.files.loaded import MAX_TEXT_BYTES, Loaded, Reading, refusing_damage
from hedgerow.files.records import read_records
from hedgerow.storage import FilePath

_SIGNATURES = {
    "parquet": (b"PAR1",),
    "arrow": (b"ARROW1", b"\xff\xff\xff\xff"),
    "excel": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
}


def read_table(
    source: FilePath,
    *,
    sheet: str | int | None = None,
    format: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    ids: Collection[str] = (),
) -> pl.DataFrame:
    """Read CSV, TSV, Parquet, Arrow, JSON Lines or Excel. Dates in text files stay as they are written.

    Args:
        source: A file, a folder of Parquet files, or "-" for standard input.
        sheet: An Excel sheet, by name or by number from 1. Needed only if several hold tables.
        format: Needed only if neither the extension nor the first bytes tell.
        decimal: "." or ",". Needed only if no number settles it.
        encoding: The encoding of a text file that is not UTF-8 and has no byte-order mark.
        ids: Columns that keep their spelling, so that 1.10 and NA are names.
    """
    return load(source, Reading(format, sheet, decimal, encoding, ids.__contains__)).frame


def load(source: FilePath, reading: Reading) -> Loaded:
    """Read a file, keeping track of where its rows stand."""
    if reading.decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {reading.decimal!r}")
    name = os.fspath(source)
    kind = format_of(name.removesuffix(".gz"), reading.format)
    if name == "-":
        name = "standard input"
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped to standard input")
        return _from_bytes(_read_all(sys.stdin.buffer, name), name, kind, reading)
    path = Path(name).expanduser().absolute()
    try:
        if name and path.is_dir():
            return read_parquet_folder(path, name, reading)
        with path.open("rb") as file:
            if path.is_file() and kind in ("parquet", "arrow") and not name.endswith(".gz"):
                return read_parquet(path, name) if kind == "parquet" else read_arrow(file, name)
            _check_length(path.stat().st_size, name)
            data = file.read() if path.is_file() else _read_all(file, name)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    return _from_bytes(data, name, kind, reading)


def _from_bytes(data: bytes, name: str, kind: str | None, reading: Reading) -> Loaded:
    if not data:
        raise InputError(f"{name} is empty")
    if data.startswith(b"\x1f\x8b"):
        with refusing_damage(name, "gzip", EOFError, zlib.error):
            data = _read_all(gzip.GzipFile(fileobj=io.BytesIO(data)), name)
    kind = next((found for found, starts in _SIGNATURES.items() if data.startswith(starts)), kind)
    if kind == "parquet":
        return read_parquet(data, name)
    if kind == "arrow":
        return read_arrow(io.BytesIO(data), name)
    if kind == "excel":
        return read_excel(data, name, reading)
    text = _decode(data, name, reading.encoding)
    start = "".join(text[:200].split())
    if kind == "jsonl" or (kind is None and start.startswith(('{"', "[{"))):
        return read_records(text, name, reading)
    return read_delimited(text, name, reading)


def _read_all(file: io.BufferedIOBase | BinaryIO, name: str) -> bytes:
    blocks, size = [], 0
    while block := file.read(1 << 24):
        blocks.append(block)
        _check_length(size := size + len(block), name)
    return b"".join(blocks)


def _check_length(size: int, name: str) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(f"{name} holds more than {MAX_TEXT_BYTES >> 30} GiB, the limit: save it as Parquet")


def _decode(data: bytes, name: str, encoding: str | None) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding or json.detect_encoding(data)).read()
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"line {line} of {name} is not {encoding or 'UTF-8'} text: save the file as UTF-8, "
            "or name its encoding, such as cp1252, with encoding= (--encoding)"
        ) from None
