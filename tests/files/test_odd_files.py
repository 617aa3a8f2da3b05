"""Damaged and odd files give a right answer or an InputError, and nothing else."""

import io
import os
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hedgerow.errors import InputError
from hedgerow.files import write_table
from hedgerow.panel import read, read_vectors

seeded = settings(
    max_examples=int(os.environ.get("HEDGEROW_FUZZ_EXAMPLES", "60")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
TABLE = pl.DataFrame({"series": [*"aab"], "time": [date(2024, 1, d) for d in (1, 2, 1)], "y": 1.5, "m": 2.5})
NAMES = ["y", "time", "origin", "series", "expert", "forecast", "quantile", "class", "horizon", "as_of", "a"]
NAMES += ["a-lo-90", "", "^.*$", "*", "combined", "row", "Y", "level"]
CELLS = ["", "NA", "0", "1", "2", "0.5", "1,5", "06", "inf", "1e400", "x", "true", "2024-01-31", "01/02/2024"]
CELLS += ["2024Q1", "2024-01-01T00:00+01:00", "99999999999999999999", "-1", '"', "Total", "# c", "é", "1.234"]
COLUMNS = [
    *([0, 1, 1], [1, 2, 3], [0.1, 0.5, 0.9], [np.nan, np.inf, 1.0], [None] * 3, [True, None, False]),
    *(["a", "b", "a"], ["a", None, ""], [date(1, 1, 1), date(9999, 12, 31), date(2024, 1, 1)], [[1]] * 3),
    *(
        [b"x"] * 3,
        [timedelta(1)] * 3,
        [2**63 - 1, -(2**63), 0],
        [{"k": 1}] * 3,
        ["2024-01", "2024-02", "2024-04"],
    ),
]


def outcome_of(reader, *arguments, **options):
    try:
        return reader(*arguments, **options)
    except InputError as error:
        message = str(error)
    assert message
    assert "\n" not in message
    return None


def check_whole(intake):
    """Whatever was accepted keeps the contract, and can be finished."""
    if intake is None:
        return
    for panel in intake.panels.values():
        assert (panel.keys["time"].dtype, panel.keys["y"].dtype) == (pl.Int64, pl.Float64)
        assert not panel.keys["time"].has_nulls()
        assert len(set(panel.experts)) == len(panel.experts)
        if panel.experts and panel.wide is not None:
            assert panel.wide.shape == (panel.keys.height, len(panel.experts))
        intake.schema.clock.shift(panel.keys["time"], 1)
    answers = {name: {"combined": np.zeros(panel.keys.height)} for name, panel in intake.panels.items()}
    assert len(intake.finish(answers)) > 0


def damage(data, edits):
    for where, cut, inserted in edits:
        at = where % (len(data) + 1)
        data = data[:at] + inserted + data[at + (len(inserted) if cut is None else cut) :]
    return data


EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.sampled_from([None, None, 0, 3, 10**6]), st.binary(max_size=4)),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet", "arrow", "xlsx"])
@seeded
@given(edits=EDITS)
def test_damaged_tables(tmp_path, extension, edits):
    path = tmp_path / f"f.{extension}"
    write_table(TABLE, path)
    if extension == "parquet":  # only cut short: Polars aborts the process on a page of negative size
        edits = [(where, 10**6, inserted) for where, _, inserted in edits]
    path.write_bytes(damage(path.read_bytes(), edits))
    check_whole(outcome_of(read, path, {}))


@seeded
@given(edits=EDITS)
def test_damaged_arrays(tmp_path, edits):
    np.save(buffer := io.BytesIO(), np.ones((2, 2)))
    (tmp_path / "f.npy").write_bytes(damage(buffer.getvalue(), edits))
    found = outcome_of(read_vectors, tmp_path / "f.npy")
    assert found is None or found[0].ndim == 2


@seeded
@given(data=st.data(), separator=st.sampled_from(",;\t"), resuming=st.booleans())
def test_odd_text(tmp_path, data, separator, resuming):
    names = data.draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=6, unique=True))
    row = st.lists(st.sampled_from(CELLS), min_size=len(names) - 1, max_size=len(names))
    rows = [names, *data.draw(st.lists(row, max_size=4))]
    (tmp_path / "f.csv").write_text("\n".join(map(separator.join, rows)), encoding="utf-8")
    check_whole(outcome_of(read, tmp_path / "f.csv", {}, resuming=resuming))
    found = outcome_of(read_vectors, tmp_path / "f.csv")
    assert found is None or np.isfinite(found[0]).all()


FRAMES = st.dictionaries(st.sampled_from(NAMES), st.sampled_from(COLUMNS), max_size=5).map(
    lambda columns: pl.DataFrame({"time": [1, 2, 3], "y": [0, 1, 0], **columns})
)


@seeded
@given(table=FRAMES, outcomes=st.none() | FRAMES, pandas=st.booleans(), resuming=st.booleans())
def test_odd_frames(table, outcomes, pandas, resuming):
    table = table.to_pandas() if pandas else table
    check_whole(outcome_of(read, table, {"outcomes": outcomes}, resuming=resuming))


@seeded
@given(
    numbers=st.lists(st.none() | st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6),
    start=st.dates(date(1970, 1, 1), date(2060, 1, 1)),
    spelling=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y%m%d"]),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    missing=st.sampled_from(["", "NA", "#N/A"]),
    title=st.sampled_from(["", "Report\n\n", "\ufeff"]),
)
def test_any_spelling_is_read_right_or_called_ambiguous(
    tmp_path, numbers, start, spelling, marks, missing, title
):
    days = [start + timedelta(n) for n in range(len(numbers))]
    cells = [missing if number is None else repr(number).replace(".", marks[1]) for number in numbers]
    rows = [
        ("Date", "Y", "a"),
        *((day.strftime(spelling), "1", c) for day, c in zip(days, cells, strict=True)),
    ]
    (tmp_path / "f.csv").write_text(title + "\r\n".join(map(marks[0].join, rows)), encoding="utf-8")
    try:
        intake = read(tmp_path / "f.csv", {}, resuming=True)
    except InputError as error:
        if "could have" not in str(error):
            raise
        return
    panel = intake.panels["point"]
    assert intake.schema.clock.times(panel.keys["time"]).dt.date().to_list() == days
    assert panel.wide["a"].to_list() == numbers
