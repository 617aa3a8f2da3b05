"""The reader of workbooks allocates the whole rectangle round a sheet's cells, and aborts if it cannot."""

import re
from zipfile import ZipFile

from hedgerow.errors import InputError

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^>]*(?<!/)>""")
_SMALL = 5_000_000  # cells of a rectangle that does no harm, however empty
_EMPTY_PER_FILLED = 100
_BLOCK = 1 << 22


def refuse_distant_cells(book: ZipFile, name: str) -> None:
    """Refuse a workbook in which some sheet is nearly all empty, out to a far cell."""
    for member in book.namelist():
        if "worksheets/" in member and member.endswith(".xml"):
            filled, lowest, rightmost = _extent(book, member)
            if int(lowest[1]) * _number(rightmost[0]) > max(_SMALL, _EMPTY_PER_FILLED * filled):
                cells = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (lowest, rightmost)))
                raise InputError(
                    f"a sheet of {name} is nearly all empty but reaches as far as {cells}: delete the cells "
                    "that lie outside the table, or save the table as CSV"
                )


def _extent(book: ZipFile, member: str) -> tuple[int, tuple[bytes, bytes], tuple[bytes, bytes]]:
    """The number of filled cells, and the letters and digits of the lowest and the rightmost."""
    filled, rest = 0, b""
    lowest = rightmost = (b"A", b"1")
    with book.open(member) as sheet:
        while block := sheet.read(_BLOCK):
            text, _, cut = (rest + block).rpartition(b"<")
            cells, rest = _FILLED_CELL.findall(text), b"<" + cut[:_BLOCK]
            filled += len(cells)
            lowest = max([lowest, *cells], key=lambda cell: int(cell[1]))
            rightmost = max([rightmost, *dict(cells).items()], key=lambda cell: _number(cell[0]))
    return filled, lowest, rightmost


def _number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters.upper())))
