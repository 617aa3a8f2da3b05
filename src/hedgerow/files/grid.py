"""Finds the table in a grid of cells, among titles, blank rows, totals and notes."""

import re
from collections.abc import Sequence
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.cells import blank_missing
from hedgerow.files.loaded import Loaded, Place, Reading, among_rows, frame_of, inert
from hedgerow.files.typed import tidy_text, typed_columns

HEAD_ROWS = 60  # the header is looked for among this many rows
TextGrid = Sequence[Sequence[str | None]]
_NUMERIC = re.compile(r"\s*[-+−($€£]*\.?\d[\d\s.,:/'eETZ+%)-]*")
_DATE = r"^\d+[-/.]\d+[-/.]\d"
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(mean|average|avg|median|min(imum)?|max(imum)?|std|count|r?mse|map?e|bias):?", re.IGNORECASE
)


def is_numeric(cell: str | None) -> bool:
    """Whether a cell looks like a number or a date rather than a name."""
    return bool(cell and _NUMERIC.fullmatch(cell))


def find_header(rows: TextGrid) -> tuple[int, list[str]]:
    """The first row of data, and the columns' names. A bare block of numbers gets column_1 and so on."""
    filled = [0 if _is_comment(row) else sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    most = max(filled)
    at = next(at for at, count in enumerate(filled) if 2 * count > most or count == most)
    for below in range(at + 1, len(rows)):
        if any(map(is_numeric, rows[below])) and 2 * filled[below] > most:
            break
        if filled[below] > filled[at] and not any(map(is_numeric, rows[below])):
            at = below
    names = [cell or "" for cell in rows[at]]
    if _is_data(names, rows[at + 1] if at + 1 < len(rows) else names):
        return at, [f"column_{number + 1}" for number in range(len(names))]
    return at + 1, tidy_text(pl.Series(names, dtype=pl.String)).fill_null("").to_list()


def table_in(
    body: pl.DataFrame,
    names: list[str],
    name: str,
    place: Place,
    reading: Reading,
    decimal: str | None,
) -> Loaded:
    """Name and type the cells below a header. `place` knows the rows of `body`."""
    names = names + [""] * (body.width - len(names))
    columns = [
        column.alias(label or f"Unnamed: {number}")
        for number, (label, column) in enumerate(zip(names, body.get_columns(), strict=True))
        if label or _is_filled(column).any()
    ]
    if not columns:
        raise InputError(f"{name} is empty")
    frame = frame_of(columns, name)
    extra = _extra_rows(frame, reading)
    if len(extra):
        kept = pl.int_range(frame.height, eager=True).filter(
            ~pl.int_range(frame.height, eager=True).is_in(extra)
        )
        frame, place = frame[kept], partial(among_rows, place, kept)
    return Loaded(frame_of(typed_columns(frame.get_columns(), reading, decimal, place), name), name, place)


def _is_comment(row: Sequence[str | None]) -> bool:
    first = (row[0] if row else None) or ""
    return first.startswith("# ") and not is_numeric(first[2:])


def _is_data(row: Sequence[str | None], below: Sequence[str | None]) -> bool:
    """Whether a row is shaped like the next, and its numbers do not just count the columns."""
    numbers = [cell.strip() for cell in row if cell and is_numeric(cell)]
    if not numbers or any(numbers == [str(n + start) for n in range(len(numbers))] for start in (0, 1)):
        return False
    return all(is_numeric(a) == is_numeric(b) for a, b in zip(row, below, strict=False) if a and b)


def _is_filled(column: pl.Series) -> pl.Series:
    return (
        (column.str.strip_chars(" \t\n\u00a0\x1a") != "").fill_null(False)
        if column.dtype == pl.String
        else column.is_not_null()
    )


def _extra_rows(frame: pl.DataFrame, reading: Reading) -> list[int]:
    """Rows that hold no data: blank, comments, the header again, units, totals and footnotes."""
    first, *rest = map(inert, frame.get_columns())
    blank = ~_is_filled(first)
    again: list[int] = []
    if first.dtype == pl.String:
        blank |= first.str.contains("^(# |```)").fill_null(False) & bool(rest)
        again = [row for row in (first == frame.columns[0]).arg_true() if _repeats_header(frame, row)]
    rows = blank.arg_true()
    for column in rest:
        if rows.is_empty():
            break
        rows = rows.filter(~_is_filled(column.gather(rows)))
    extra = {*rows, *again}
    last = frame.height - 1
    while last > 0 and (last in extra or _is_footnote(frame.row(last))):
        extra.add(last)
        last -= 1
    while last > 1 and (last in extra or _is_total(frame, last, reading)):
        extra.add(last)
        last -= 1
    if last > 0 and _is_units(frame.row(0), frame.row(1)):
        extra.add(0)
    return sorted(extra)


def _repeats_header(frame: pl.DataFrame, row: int) -> bool:
    return frame.width > 1 and list(frame.row(row)) == frame.columns


def _is_footnote(row: tuple[object, ...]) -> bool:
    """One cell of a wide row, with a label such as "Source:" or a whole sentence."""
    cells = [str(cell) for cell in row if cell not in (None, "")]
    return len(row) > 2 and len(cells) == 1 and bool(re.search(r"[^\W\d]: |([^\W\d]+ ){3}", cells[0]))


def _is_units(row: tuple[object, ...], below: tuple[object, ...]) -> bool:
    """A row with no number or date, that has words above several numbers or nothing above a date."""
    if any(isinstance(cell, float) or is_numeric(str(cell)) for cell in row):
        return False
    pairs = list(zip(row, map(str, below), strict=True))
    words = blank_missing(pl.Series([cell for cell, under in pairs if is_numeric(under)], dtype=pl.String))
    undated = any(not cell and re.match(_DATE, under) for cell, under in pairs)
    return undated or words.count() > 1


def _is_total(frame: pl.DataFrame, row: int, reading: Reading) -> bool:
    """A row labelled as a total or a statistic that lacks a key, and so is not just a series called Total."""
    cells = {name: str(cell).strip() for name, cell in frame.row(row, named=True).items() if cell is not None}
    words = [name for name, cell in cells.items() if cell and not is_numeric(cell)]
    if len(words) != 1 or not (TOTAL.fullmatch(cells[words[0]]) or _STATISTIC.fullmatch(cells[words[0]])):
        return False
    above = frame.head(row)
    if (above[words[0]] == cells[words[0]]).any():
        return False
    if is_numeric(above[words[0]][0]) and not reading.is_id(words[0]):
        return True
    lacking = (inert(above[name]) for name in frame.columns if not cells.get(name))
    return any(c.dtype == pl.String and c.str.contains(_DATE).fill_null(False).all() for c in lacking)
