import gzip
import io
import re
import sys
from datetime import date

import polars as pl
import pytest

from hedgerow.errors import InputError
from hedgerow.files import loaded, read_table
from hedgerow.panel import read

CLEAN = "series,time,y,a\n06,2024-01-01,1234.5,-2.25\n06,2024-01-02,7,\n12,2024-01-01,0.5,3.0\n"
ROWS = [("06", "2024-01-01", 1234.5, -2.25), ("06", "2024-01-02", 7.0, None), ("12", "2024-01-01", 0.5, 3.0)]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "accounting": CLEAN.replace("-2.25", "($2.25)"),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Forecasts, January\n\n" + CLEAN,
    "padded title": "Forecasts;;;\nVersion;2;;\n;;;\n" + EUROPEAN,
    "comments": "# made, by, a, long, script\n" + CLEAN + "# the end\n",
    "group names": "keys,,truth,experts\n" + CLEAN,
    "units": CLEAN.replace(",a\n", ",a\n,,MW,MW\n"),
    "no units": CLEAN.replace(",a\n", ",a\n,,-,-\n"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes and spaces": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "two files joined": CLEAN.replace("\n12", "\nseries,time,y,a\n12"),
    "totals": CLEAN + "Total,,1242,0.75\n\nSource: our models\n",
    **{word: CLEAN.replace("7,", f"7,{word}") for word in ("NA", "#N/A", "n/a", "null", "-", "#DIV/0!")},
}


def saved(folder, content, name="f.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(tmp_path, way):
    frame = read_table(saved(tmp_path, SAVED[way]))
    assert (frame.columns, frame.rows()) == (["series", "time", "y", "a"], ROWS)


@pytest.mark.parametrize(
    "ids", [["NA", "1"], ["1.10", "1.1"], ["1e3", "1000"], ["TRUE", "FALSE"], ["A", "Total"]]
)
def test_ids_keep_their_spelling(tmp_path, ids):
    path = saved(tmp_path, "series,time,y,a\n" + "".join(f"{name},0,1,2\n" for name in ids))
    assert read(path, {}).panels["point"].keys["series"].to_list() == ids


def test_a_late_fraction_or_code_decides_the_type(tmp_path):
    frame = read_table(saved(tmp_path, "a,b,c\n" + "1,1,\n" * 3000 + "1.5,01,2\n"))
    assert frame.row(-1) == (1.5, "01", 2)


def test_ambiguous_marks_and_encodings_name_their_option(tmp_path):
    path = saved(tmp_path, "y;a\n1.234;5\n")
    with pytest.raises(InputError, match=r"line 2.*'1.234'.*--decimal"):
        read_table(path)
    assert [read_table(path, decimal=mark)["y"][0] for mark in ".,"] == [1.234, 1234]
    path = saved(tmp_path, "a,b\n1,2\nZürich,3\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"line 3.*--encoding"):
        read_table(path)
    assert read_table(path, encoding="cp1252")["a"][1] == "Zürich"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("y,a\n", "no rows"),
        ("y,a,a\n1,2,3\n", "two columns called 'a'"),
        ("y,a\n1,2\n1,5,2\n", "line 3.*more fields"),
        ("y,a\n" + "1,2\n" * 100 + "1,5,2\n", "line 102.*more fields"),
        ('y,a\n1,2\n"3,4\n5,6\n', "line 3.*quote"),
        ('Title\n\ny,a,note\n1,2,"two\nlines"\n\n3,x,\n', "line 7 of .*f.csv, column 'a': 'x'"),
        ("y;a\n1,5;2,5\n2,5;2,5x\n", "line 3.*'2,5x'"),
        ('{"y":1,"a":2}\n\n{"y":1,"a":"x"}\n', "line 3.*'x'"),
        ('{"y":1,"a":2}\n{"y":1,', "line 2.*not valid JSON"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04", "damaged"),
    ],
)
def test_errors_name_the_line_in_the_file(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, content, "f.csv" if content[:1] != "{" else "f.jsonl"), {})


def test_absent_file_and_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"cannot read .*nothing\.csv"):
        read_table(tmp_path / "nothing.csv")
    pl.DataFrame({"a": range(10)}).write_parquet(tmp_path / "f[1].parquet")
    assert read_table(tmp_path / "f[1].parquet").height == 10
    monkeypatch.setattr(loaded, "MAX_ROWS", 9)
    with pytest.raises(InputError, match="10 rows, and the limit is 9"):
        read_table(tmp_path / "f[1].parquet")


@pytest.mark.parametrize("writer", ["csv", "parquet", "ipc", "ipc_stream", "ndjson", "json"])
def test_standard_input(monkeypatch, writer):
    frame, pipe = pl.DataFrame({"id": ["06"], "y": [1.5]}), io.BytesIO()
    getattr(frame, f"write_{writer}")(pipe)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pipe.getvalue())))
    assert read_table("-").equals(frame)


def test_partitioned_folder(tmp_path):
    frame = pl.DataFrame({"y": [1.0, 2.0], "shop": ["06", "a/b"], "year": [2023, 2024]})
    frame.to_pandas().to_parquet(tmp_path / "set", partition_cols=["shop", "year"])
    (tmp_path / "set" / "_SUCCESS").touch()
    assert read_table(tmp_path / "set").equals(frame)


def test_excel_as_people_lay_it_out(tmp_path):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    path = tmp_path / "f.xlsx"

    def save(*sheets, last=1e-12):
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
            book.add_worksheet("Read me").write_row(0, 0, ["Exported by hand"])
            for name in sheets:
                sheet = book.add_worksheet(name)
                sheet.write_row(1, 1, ["Forecasts"])
                sheet.write_row(3, 1, ["series", "time", "y", "a"])
                sheet.write_row(4, 1, ["06", date(2024, 1, 2), 0.123456789012345, "n/a"])
                sheet.write_row(6, 1, ["NA", date(2024, 2, 1), 2, last])

    save("One")
    expected = [("06", date(2024, 1, 2), 0.123456789012345, None), ("NA", date(2024, 2, 1), 2, 1e-12)]
    assert read_table(path).rows() == expected
    save("One", "Two")
    with pytest.raises(InputError, match=r"'One', 'Two'.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="two").rows() == read_table(path, sheet=2).rows() == expected
    save("One", last="12 MW")
    with pytest.raises(InputError, match="row 7 of sheet 'One'"):
        read(path, {})


def test_a_stray_comma_does_not_make_points_thousands(tmp_path):
    assert read_table(saved(tmp_path, 'a,rooms\n1.234,"1,2"\nNA,3\n'))["a"].to_list() == [1.234, None]


@pytest.mark.parametrize("below", ["\n1,2,3\n", "1\n1,2,3\n"])
def test_a_short_first_row_does_not_narrow_the_table(tmp_path, below):
    assert read_table(saved(tmp_path, "a,b,c\n" + below)).row(-1) == (1, 2, 3)


def test_a_nearly_empty_giant_is_refused(tmp_path):
    with pytest.raises(InputError, match="nearly all empty"):
        read_table(saved(tmp_path, ",".join(f"c{n}" for n in range(5000)) + "\n1" * 100_000))
