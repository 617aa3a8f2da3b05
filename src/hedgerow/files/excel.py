"""Excel workbooks."""

import io
import math
import zipfile
import zlib
from datetime import date, datetime, time
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

import polars as pl

from hedgerow.errors import InputError, require
from hedgerow.files.extent import refuse_distant_cells
from hedgerow.files.grid import HEAD_ROWS, find_header, is_numeric, table_in
from hedgerow.files.loaded import (
    MAX_TEXT_BYTES,
    Loaded,
    Reading,
    counted,
    inert,
    listed,
    quoted,
    refusing_damage,
)

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader, ExcelSheet
    from xlsxwriter.worksheet import Worksheet

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_DATETIME = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"


def read_excel(data: bytes, name: str, reading: Reading) -> Loaded:
    """The sheet that is asked for, or the only visible one that holds a table of numbers."""
    fastexcel = require("fastexcel", "excel")
    with refusing_damage(
        name,
        "an Excel workbook",
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
    ):
        if data.startswith(b"PK"):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if unpacked > MAX_TEXT_BYTES:
                raise InputError(f"{name} unpacks to more than {MAX_TEXT_BYTES >> 30} GiB, the limit")
            refuse_distant_cells(zipfile.ZipFile(io.BytesIO(data)), name)
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, name, reading.sheet)
        text, numbers = (_load(book, sheet, kind).to_polars() for kind in ("string", "float"))
    if text.is_empty():
        raise InputError(f"sheet {quoted(sheet)} of {name} is empty")
    start, names = find_header(text.head(HEAD_ROWS).rows())
    body = pl.DataFrame([_exact(*pair) for pair in zip(text[start:], numbers[start:], strict=True)])
    place = partial(counted, start + 1, f"sheet {quoted(sheet)} of {name}")
    found = table_in(body, names, name, place, reading._replace(decimal=None), ".")
    return found._replace(frame=pl.DataFrame([_dated(inert(c)).alias(c.name) for c in found.frame]))


def write_excel(frame: pl.DataFrame, file: BinaryIO) -> None:
    """Write one sheet. Text never becomes a formula or a link, and NaN is a blank."""
    if frame.height > MAX_ROWS or frame.width > MAX_COLUMNS:
        raise InputError(
            f"Excel holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, and the table has "
            f"{frame.height:,} and {frame.width:,}: write Parquet or CSV"
        )
    for column in frame:
        is_long = column.dtype == pl.String and (inert(column).str.len_chars() > MAX_CHARACTERS).any()
        if is_long or len(column.name) > MAX_CHARACTERS:
            raise InputError(f"column {quoted(column.name)} has text too long for an Excel cell")
    # Polars makes an Excel table, which XlsxWriter drops whole if two headings differ only in case.
    # So the table gets numbered columns and no header, and the names go in plain cells above it.
    body = pl.DataFrame({str(at): column for at, column in enumerate(frame)}).fill_nan(None)
    packed = io.BytesIO()
    with require("xlsxwriter", "excel").Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for kind in (str, float, int, date, datetime, time):
            sheet.add_write_handler(kind, _write_verbatim)
        sheet.write_row(0, 0, frame.columns)
        sheet.set_column(0, frame.width - 1, 19)
        body.write_excel(
            book,
            sheet,
            position="A2",
            include_header=False,
            column_formats={pl.selectors.numeric(): "General"},
            freeze_panes="A2",
        )
    file.write(packed.getbuffer())


def _write_verbatim(sheet: "Worksheet", row: int, column: int, cell: object, style: object) -> int | None:
    """Write as text whatever Excel would run, round or lose. None leaves the cell to XlsxWriter."""
    if isinstance(cell, date):
        fits = cell.year > 1900 and getattr(cell, "tzinfo", None) is None
    else:
        fits = (
            math.isfinite(cell) if isinstance(cell, float) else isinstance(cell, int) and abs(cell) < 10**15
        )
    return None if fits else int(sheet.write_string(row, column, str(cell)))


def _load(book: "ExcelReader", sheet: str, kind: "DType", rows: int | None = None) -> "ExcelSheet":
    return book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind)


def _choose_sheet(book: "ExcelReader", name: str, wanted: str | int | None) -> str:
    sheets = book.sheet_names
    if wanted is not None:
        known = {str(number + 1): sheet for number, sheet in enumerate(sheets)}
        if not isinstance(wanted, int):
            known |= {sheet.casefold(): sheet for sheet in sheets}
        if str(wanted).casefold() not in known:
            raise InputError(f"{name} has no sheet {quoted(wanted)}; its sheets are {listed(sheets)}")
        return known[str(wanted).casefold()]
    if not sheets:
        raise InputError(f"{name} is empty")
    tables = [sheet for sheet in sheets if _holds_table(_load(book, sheet, "string", HEAD_ROWS))]
    if len(tables) > 1:
        raise InputError(f"sheets {listed(tables)} of {name} each hold a table: choose with sheet= (--sheet)")
    return (tables or sheets)[0]


def _holds_table(sheet: "ExcelSheet") -> bool:
    return sheet.visible == "visible" and any(sum(map(is_numeric, r)) > 1 for r in sheet.to_polars().rows())


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Cells as text, with the digits that the library's own conversion of numbers drops."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text)


def _dated(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or not column.count() or not column.str.contains(_DATETIME).all():
        return column
    times = column.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    if times.null_count() > column.null_count():
        return column
    return times.dt.date() if (times == times.dt.truncate("1d")).all() else times
