"""Opens a file of any supported format."""

import os

import polars as pl

from hedgerow.files.loaded import Loaded, Reading
from hedgerow.storage import FilePath


def load(source: FilePath, reading: Reading) -> Loaded:
    """Read a file."""
    name = os.fspath(source)
    frame = pl.read_parquet(name) if name.endswith(".parquet") else pl.read_csv(name)
    return Loaded(frame, name, lambda row: f"row {row + 1} of {name}")
