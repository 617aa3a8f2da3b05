"""Reads and writes tables as files."""

from hedgerow.files.reading import read_table
from hedgerow.files.writing import check_target, write_table

__all__ = ["check_target", "read_table", "write_table"]
