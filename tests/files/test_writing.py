import csv
import re
import zipfile
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from hedgerow.errors import InputError
from hedgerow.files import check_target, read_table, write_table
from hedgerow.panel import read

FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "{=1}", "http://example.com"]


@pytest.mark.parametrize("extension", ["csv", "TSV", "parquet", "arrow", "jsonl", "xlsx"])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_round_trip(tmp_path, extension, zone):
    times = pl.Series([datetime(2024, 3, 31, 1, 30), datetime(2024, 3, 31, 3, 30)]).dt.replace_time_zone(zone)
    frame = pl.DataFrame({"series": ["06", 'é,"x"'], "time": times, "y": [1.5, None], "a": [-3, 4]})
    write_table(frame, tmp_path / f"f.{extension}")
    ours, theirs = (read(table, {}).panels["point"] for table in (frame, tmp_path / f"f.{extension}"))
    assert theirs.keys.equals(ours.keys)
    assert theirs.wide.equals(ours.wide)


def test_numbers_survive_csv_exactly(tmp_path):
    numbers = np.frombuffer(np.random.default_rng(0).bytes(80_000), np.float64)
    frame = pl.DataFrame({"x": numbers[np.isfinite(numbers)], "n": 2**63 - 1, "m": -(2**53) - 1})
    write_table(frame, tmp_path / "f.csv")
    back = read_table(tmp_path / "f.csv")
    assert back.rows() == frame.rows()


def test_text_cannot_become_a_formula(tmp_path):
    frame = pl.DataFrame({"=name": FORMULAS, "kind": pl.Series(FORMULAS, dtype=pl.Categorical), "x": -1.5})
    write_table(frame, tmp_path / "f.csv")
    with (tmp_path / "f.csv").open() as file:
        assert not [cell for row in csv.reader(file) for cell in row[:2] if cell[0] in "=+-@"]
    write_table(frame, tmp_path / "f.xlsx")
    with zipfile.ZipFile(tmp_path / "f.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet
    for name in ("f.csv", "f.xlsx"):
        back = read_table(tmp_path / name)
        assert (back.columns, back.rows()) == (frame.columns, frame.rows())


def test_excel_keeps_names_that_an_excel_table_would_refuse(tmp_path):
    frame = pl.DataFrame({name: [1.5, 2.5] for name in ("y", "Y", "n" * 300)})
    write_table(frame, tmp_path / "f.xlsx")
    assert read_table(tmp_path / "f.xlsx").equals(frame)


def test_excel_writes_as_text_what_its_cells_cannot_hold(tmp_path):
    columns = {
        "id": [1, 2**60 + 1, None],
        "x": [1 / 3, float("inf"), float("nan")],
        "day": [date(2024, 1, 2), date(1850, 1, 2), None],
        "flag": [True, False, True],
    }
    write_table(pl.DataFrame(columns), tmp_path / "f.xlsx")
    with zipfile.ZipFile(tmp_path / "f.xlsx") as book:
        texts, sheet, styles = (
            book.read(f"xl/{name}.xml").decode() for name in ("sharedStrings", "worksheets/sheet1", "styles")
        )
    assert re.findall("<t>(.*?)</t>", texts) == [*columns, str(2**60 + 1), "inf", "1850-01-02"]
    assert "<v>0.3333333333333333</v>" in sheet
    assert not re.search('<f|t="e"', sheet)
    assert "0.000" not in styles


def test_excel_refuses_text_that_it_would_cut_short(tmp_path):
    with pytest.raises(InputError, match=r"note.* too long"):
        write_table(pl.DataFrame({"note": ["x" * 40_000]}), tmp_path / "f.xlsx")


def test_failure_leaves_the_old_file(tmp_path):
    for name, frame in (("f.csv", pl.DataFrame({"v": [[1]]})), ("f.xlsx", pl.DataFrame({"v": range(2**20)}))):
        (tmp_path / name).write_text("old")
        with pytest.raises(InputError, match="Parquet"):
            write_table(frame, tmp_path / name)
        assert (tmp_path / name).read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_bad_targets(tmp_path):
    for target, message in (("f.doc", "which format"), ("no/f.csv", "no folder"), (".", "is a folder")):
        with pytest.raises(InputError, match=message):
            check_target(tmp_path / target)
    assert check_target(tmp_path / "f.out", format="parquet") == "parquet"


def test_standard_output(capsysbinary):
    write_table(pl.DataFrame({"a": [1.5]}), "-")
    write_table(pl.DataFrame({"a": [1.5]}), "-", format="jsonl")
    assert capsysbinary.readouterr().out == b'a\n1.5\n{"a":1.5}\n'
