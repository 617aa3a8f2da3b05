"""Files that end badly, and names that look like patterns."""

import polars as pl
import pytest
import xlsxwriter

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.files import read_table, write_table

WHOLE = "date,y,a,b\n2024-01-01,1000,1010,1020\n2024-01-02,1000,1010,1020\n2024-01-03,,1010,1020"


@pytest.mark.parametrize("lost", [1, 2, 3, *range(5, 20)])  # without 4, the last cell is merely empty
def test_a_line_that_is_cut_short_is_refused(tmp_path, lost):
    (tmp_path / "f.csv").write_text(WHOLE[:-lost])
    with pytest.raises(InputError, match=r"line 4 of .* cut short"):
        read_table(tmp_path / "f.csv")


@pytest.mark.parametrize(
    "end",
    ["", "\nSource: our own books", "\nMean,1000,1010,1020\nMax,1000,1010,1020", "\n# made by a script"],
)
def test_a_last_line_needs_no_line_break(tmp_path, end):
    (tmp_path / "f.csv").write_text(WHOLE + end)
    assert read_table(tmp_path / "f.csv")["b"].to_list() == [1020] * 3


@pytest.mark.parametrize(("cell", "is_near"), [("XFD1048576", False), ("AZ900000", False), ("H30", True)])
def test_a_distant_cell_does_not_fill_memory(tmp_path, cell, is_near):
    with xlsxwriter.Workbook(tmp_path / "f.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["time", "y", "a"], [1, 2, 3], [2, 3, 4]]):
            sheet.write_row(row, 0, cells)
        sheet.write(cell, "Note: checked by hand")
        sheet.write_blank("XFC1048575", None, book.add_format({"bold": True}))
    if is_near:
        assert read_table(tmp_path / "f.xlsx")["a"].to_list() == [3, 4]
    else:
        with pytest.raises(InputError, match=f"as far as {cell}: delete"):
            read_table(tmp_path / "f.xlsx")


@pytest.mark.parametrize("name", ["^a.*$", "*"])
@pytest.mark.parametrize("cells", [[1.5, 2.5], [4, 2], ["u", "v"]])
@pytest.mark.parametrize("extension", ["csv", "jsonl", "xlsx"])
def test_names_that_look_like_patterns(tmp_path, name, cells, extension):
    table, path = pl.DataFrame({name: cells, "y": [1.5, 3.5], "ab": [1.5, 3.5]}), tmp_path / f"f.{extension}"
    write_table(table, path)
    assert read_table(path).equals(table)
    models = [cells, [1.5, 3.5]][isinstance(cells[0], str) :]
    assert hr.combine(path, "mean").table["combined"][0] == sum(model[0] for model in models) / len(models)
