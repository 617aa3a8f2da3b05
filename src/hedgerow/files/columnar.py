"""Parquet and Arrow files, which carry their own types."""

from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.formats import format_of
from hedgerow.files.loaded import Loaded, Reading, check_size, counted, refusing_damage, stacked
from hedgerow.files.typed import typed_columns


def read_parquet(source: Path | bytes, name: str) -> Loaded:
    """One Parquet file, refused from its footer alone if it is too large."""
    with refusing_damage(name, "a Parquet file"):
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        check_size(scan.select(pl.len()).collect().item(), len(scan.collect_schema()), name)
        return _numbered(scan.collect(), name)


def read_arrow(file: BinaryIO, name: str) -> Loaded:
    """An Arrow file or stream. It is read into memory, so that the result may overwrite it."""
    data = file.read()
    with refusing_damage(name, "an Arrow file"):
        return _numbered(pl.read_ipc(data) if data.startswith(b"ARROW1") else pl.read_ipc_stream(data), name)


def read_parquet_folder(folder: Path, name: str, reading: Reading) -> Loaded:
    """Parquet files in order of name, with a column for each folder level such as series=06."""
    pieces, partitions = [], set()
    for path in parquet_files(folder):
        inside = path.relative_to(folder)
        piece = read_parquet(path, str(name / inside))
        columns = folder_columns(inside, piece.frame.columns)
        partitions |= set(columns)
        pieces.append(piece._replace(frame=piece.frame.with_columns(**columns)))
    if not pieces:
        raise InputError(f"{name} is a folder with no Parquet files and no model-output folder")
    whole = stacked(pieces, name)
    keyed = [whole.frame[key] for key in partitions]
    return whole._replace(frame=whole.frame.with_columns(typed_columns(keyed, reading, ".", whole.place)))


def parquet_files(folder: Path) -> list[Path]:
    """A folder's Parquet files, in the order of their rows."""
    return [path for path in visible_files(folder) if format_of(path.name, None) == "parquet"]


def folder_columns(inside: Path, own: list[str]) -> dict[str, pl.Expr]:
    """The columns that a file's path adds to its `own`, as text."""
    levels = (unquote(level).partition("=") for level in inside.parent.parts if "=" in level)
    keys = {key: value for key, _, value in levels if key not in own}
    return {key: pl.lit(value).replace("__HIVE_DEFAULT_PARTITION__", None) for key, value in keys.items()}


def visible_files(folder: Path) -> list[Path]:
    """Files at any depth, without hidden ones and those such as _SUCCESS."""
    inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(folder / path for path in inside if not any(part[0] in "._" for part in path.parts))


def _numbered(frame: pl.DataFrame, name: str) -> Loaded:
    return Loaded(frame, name, partial(counted, 1, name))
