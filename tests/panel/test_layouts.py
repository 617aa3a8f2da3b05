from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hedgerow.errors import InputError
from hedgerow.panel import read

WIDE = {"time": [2, 1, 3], "y": [5.0, 4.0, None], "a": [1.0, 2.0, 3.0], "b": [3, 6, 9]}
LONG = {
    "series": ["x", "x", "x", "z"],
    "time": [1, 1, 2, 1],
    "expert": ["b", "a", "a", "b"],
    "forecast": [1.0, 3.0, 5.0, 7.0],
    "y": [None, 2.0, 4.0, 6.0],
}


def averaged(intake):
    """The result of combining by the plain mean."""
    answers = {}
    for name, panel in intake.panels.items():
        if panel.wide is not None:
            mean = panel.wide.fill_nan(None).mean_horizontal().to_numpy()
        else:
            rows, values = panel.long["row"].to_numpy(), panel.long["value"].to_numpy()
            mean = np.bincount(rows, values) / np.bincount(rows)
        answers[name] = {"combined": mean}
    return intake.finish(answers)


def main_panel(table, resuming=False, **options):
    return next(iter(read(pl.DataFrame(table, strict=False), options, resuming=resuming).panels.values()))


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table])
@pytest.mark.parametrize(("data", "expected"), [(WIDE, [2, 4, 6]), (LONG, [2, 5, 7])])
def test_same_kind_comes_back(make, data, expected):
    table = make(data)
    intake = read(table, {})
    result = averaged(intake)
    assert type(result) is type(table) is type(intake.native(pl.DataFrame({"a": ["x"]})))
    frame = result.collect() if make is pl.LazyFrame else pl.DataFrame(result)
    assert frame["combined"].to_list() == expected
    if data is LONG:
        assert frame.columns == ["series", "time", "y", "combined"]
        assert frame["y"].to_list() == [2, 4, 6]


def test_pandas_keeps_its_index_and_types_and_is_not_changed():
    table = pd.DataFrame(WIDE, index=[7, 7, 3]).assign(note=[{"k": 1}, "x", 3], shop=pd.Categorical([*"aab"]))
    table[0] = pd.array([1, None, 3], dtype="Int64")
    before = table.copy()
    intake = read(table, {"ignore": "note"})
    result = averaged(intake)
    assert intake.panels["point"].experts == ["a", "b", "0"]
    pd.testing.assert_frame_equal(result.drop(columns="combined"), before)
    result.iloc[0, 2] = -1.0
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    "index",
    [pd.date_range("2024-01-31", periods=3, freq="ME"), pd.period_range("2024-01", periods=3, freq="M")],
)
def test_dated_index_is_the_time(index):
    intake = read(pd.DataFrame(WIDE, index=index).drop(columns="time"), {})
    assert intake.schema.clock.unit == "month"
    assert averaged(intake).index.equals(index)


def test_named_index_levels_are_keys():
    result = averaged(read(pd.DataFrame(LONG).set_index(["series", "time", "expert"]), {}))
    assert result["combined"].to_dict() == {("x", 1): 2, ("x", 2): 5, ("z", 1): 7}


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame])
def test_float_experts_are_not_copied(make):
    table = make({"y": np.zeros(100), "a": np.ones(100), "b": np.ones(100, np.float32)})
    wide = read(table, {}).panels["point"].wide
    assert all(np.shares_memory(wide[name].to_numpy(), table[name].to_numpy()) for name in "ab")


def test_roles_by_loose_names_and_leftovers():
    table = pl.DataFrame(
        {
            "Unnamed: 0": [0, 1, 2],
            " DS ": ["2024-01-01", "2024-01-02", "2024-01-03"],
            "Actual": [True, False, None],
            "a ": ["0.5", "n/a", " 0.25"],
            "empty": [None] * 3,
            "comment": ["fine", None, "late"],
            "combined": [1.0] * 3,
            "combined-lo-90": [1.0] * 3,
        }
    )
    intake = read(table, {})
    panel = intake.panels["point"]
    assert panel.wide.to_dict(as_series=False) == {"a": [0.5, None, 0.25], "empty": [None] * 3}
    assert panel.keys["y"].to_list() == [1, 0, None]
    assert intake.schema.roles["ignored"] == ["Unnamed: 0", "comment", "combined", "combined-lo-90"]
    assert averaged(intake)["combined"].to_list() == [0.5, None, 0.25]


def test_first_column_that_counts_rows_is_no_expert():
    assert main_panel({"k": [1, 2, 3], "y": [5, 3, 4], "a": [1, 2, 3]}).experts == ["a"]
    assert main_panel({"k": [1, 2, 3], "y": [1, 2, 3], "a": [1, 2, 4]}).experts == ["k", "a"]


def test_the_only_dates_are_the_time():
    panel = main_panel({"Monat": ["Mar 2024", "Feb 2024"], "y": [1, 2], "a": [1.5, 2.5]})
    assert panel.keys["time"][0] > panel.keys["time"][1]


def test_horizons_give_origins():
    panel = main_panel({"time": [1, 2, 2], "horizon": [1, 1, 2], "y": [1, 2, 2], "a": [1.5, 2.5, 3.5]})
    assert (panel.experts, panel.keys["origin"].to_list()) == (["a"], [0, 1, 0])


def test_series_ids():
    for ids in ([6, 7, 8], [6.0, 7.0, 8.0], pl.Series(["6", "7", "8"], dtype=pl.Categorical)):
        assert main_panel(WIDE | {"series": ids}).keys["series"].cast(pl.String).to_list() == ["6", "7", "8"]
    table = WIDE | {"p": ["a / b", "a", "a"], "q": ["c", "b / c", "b"]}
    panel = main_panel(table, series=["P", "q"], by="p")
    assert panel.keys["series"].n_unique() == 3
    assert panel.keys["group"].to_list() == table["p"]


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ({"time": [1], "a": [1.0]}, {}, "no outcome column.*--outcome.*'time', 'a'"),
        ({"y": [1.0], "note": ["x"]}, {}, "no forecasts"),
        ({"y": [], "a": []}, {}, "no rows"),
        (WIDE | {"a": ["1", "oops", "3"]}, {}, "row 1.*column 'a': 'oops' is not a number"),
        (WIDE | {"a": ["1 kg", "2 kg", "3 kg"]}, {}, "row 0.*'1 kg' is not a number"),
        (WIDE | {"actual": [1.0] * 3}, {}, "'y', 'actual'.*could each be the outcome.*--outcome"),
        (WIDE | {"date": [1] * 3}, {}, "could each be the time"),
        (WIDE | {"series": ["a", None, "b"]}, {}, "row 1.*empty cell cannot be the series"),
        (WIDE | {"quantile": [0.5, 50, 0.1]}, {}, "row 1.*not a quantile level"),
        (WIDE, {"time": "when"}, "no column 'when'"),
        (WIDE, {"outcome": "a", "experts": ["a"]}, "cannot be both"),
        ({"origin": [1], "y": [1], "a": [1]}, {}, "no time column"),
        (LONG | {"y": [1.0, 2.0, 4.0, 6.0]}, {}, "two outcomes.*1.0 in row 0.*2.0 in row 1"),
        (LONG | {"expert": [*"aaab"]}, {}, "'a' has two forecasts.*row 0.*row 1"),
        (LONG | {"g": [*"abcd"]}, {"by": "g"}, "row 1.*disagree"),
        (LONG, {"experts": ["c"]}, "no expert 'c'"),
        ({"time": [1], "expert": ["a"], "f": [1.0], "y": [1.0]}, {}, "no forecast column.*--forecast"),
    ],
)
def test_refusals(table, columns, message):
    with pytest.raises(InputError, match=message) as raised:
        main_panel(table, **columns)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("thing", [None, [1, 2], np.ones((2, 2)), pd.DataFrame([[1, 2]], columns=["y", "y"])])
def test_other_things_are_refused(thing):
    with pytest.raises(InputError, match=r"must be a pandas|two columns"):
        read(thing, {})


def test_long_table_stays_sparse_and_knows_its_places():
    n = 20_000
    panel = main_panel(
        {"time": range(n), "expert": [f"e{i:05}" for i in range(n)], "forecast": 1.0, "y": 1.0}
    )
    assert (panel.wide, panel.long.height, len(panel.experts)) == (None, n, n)
    assert main_panel(LONG).place(0, 0) == "row 1 of the table (counting from 0), column 'forecast'"


def test_quantiles_share_their_outcome_and_level():
    levels = pl.Series([0.1, 0.9], dtype=pl.Float32)
    panel = main_panel({"time": [1, 1], "quantile": levels, "y": [None, 3.0], "a": [1.0, 4.0]})
    assert (panel.kind, panel.loss) == ("quantile", "pinball")
    assert panel.keys.select("level", "y").rows() == [(0.1, 3.0), (0.9, 3.0)]


@pytest.mark.parametrize(
    ("classes", "outcome"),
    [
        (["rain", "none"], ["none", "none", "rain", None]),
        (["rain", "none"], [0, 1, 1, 0]),
        (["rain", "none"], [False, True, True, False]),
        ([0, 1], [1.0, 1.0, 0.0, 0.0]),
        ([0, 1], [0, 1, 1, 0]),
    ],
)
def test_classes(classes, outcome):
    table = {"time": [1, 1, 2, 2], "class": classes * 2, "y": outcome}
    for forecasts in ({"a": [0.2, 0.8] * 2}, {"expert": "a", "forecast": [0.2, 0.8] * 2}):
        panel = main_panel(table | forecasts)
        assert (panel.kind, panel.loss, panel.keys["y"].to_list()) == ("classes", "log", [0, 1, 1, 0])


def test_bad_classes():
    table = {"time": [1, 1], "class": ["u", "v"], "y": ["u", "u"], "a": [0.5, 0.5]}
    for change, message in [
        ({"y": ["w", "w"]}, "not one of the classes"),
        ({"y": ["u", "v"]}, "differs"),
        ({"y": [1, 1]}, "both happened"),
        ({"y": [1, 0], "a": [0.5, 1.5]}, "not a probability"),
    ]:
        with pytest.raises(InputError, match=message):
            main_panel(table | change)


def test_a_product_category_is_not_a_class():
    for numbers in ([10.0, 20.0], [0.2, 0.4]):
        assert (
            main_panel({"time": [1, 2], "category": ["toys"] * 2, "y": numbers, "a": numbers}).kind == "point"
        )


def test_events_in_categories_are_not_classes():
    table = {"time": [1, 2, 3], "class": ["sport", "war", "sport"], "y": [1, 0, 1], "a": [0.9, 0.2, 0.7]}
    assert main_panel(table).kind == "point"


def test_outcomes_apart_with_revisions():
    forecasts = pl.DataFrame(
        {"series": [6, 6], "time": [date(2024, 1, 1), date(2024, 1, 2)], "a": [1.0, 2.0]}
    )
    outcomes = pd.DataFrame(
        {"Series": "6", "date": "2024-01-01", "as_of": ["2024-01-09", "2024-01-02"], "sales": [5, 4]}
    )
    panel = read(forecasts, {"outcomes": outcomes}).panels["point"]
    assert panel.keys["y"].to_list() == [5, None]
    assert panel.outcomes.sort("as_of")["y"].to_list() == [4, 5]
    assert panel.outcomes["series"].dtype == panel.keys["series"].dtype
    with pytest.raises(InputError, match=r"two outcomes.*row 0 of the table of outcomes.*row 1"):
        read(forecasts, {"outcomes": outcomes.drop(columns="as_of")})
    with pytest.raises(InputError, match=r"no series has both.*'6'.*'06'"):
        read(forecasts, {"outcomes": outcomes.assign(Series="06")})


def test_outcomes_apart_show_in_a_long_result():
    table = pl.DataFrame(LONG)
    outcomes = table.select("series", "time", "y")
    assert averaged(read(table.drop("y"), {"outcomes": outcomes})).equals(averaged(read(table, {})))
    with pytest.raises(InputError, match="2 series, but the outcomes have no series column"):
        read(table.drop("y"), {"outcomes": pl.DataFrame({"time": [1], "y": [1.0]})})
    with pytest.raises(InputError, match="two outcomes"):
        read(table, {"outcomes": outcomes.with_columns(pl.col("y") + 1)})


def test_classes_apart():
    table = {"time": [1, 1, 2, 2], "class": ["u", "v"] * 2, "a": [0.5] * 4}
    panel = main_panel(table, outcomes=pl.DataFrame({"time": [1], "y": ["v"]}))
    assert panel.keys["y"].to_list() == [0, 1, None, None]


def test_with_a_state_either_half_may_be_absent():
    assert main_panel({"time": [1], "a": [1.0]}, resuming=True).keys["y"].to_list() == [None]
    intake = read(pl.DataFrame({"time": [1, 2], "y": [3.0, None]}), {}, resuming=True)
    panel = intake.panels["point"]
    assert (panel.experts, panel.keys.height, panel.outcomes.rows()) == ([], 0, [(1, 3.0)])
    assert intake.finish({})["combined"].to_list() == [None, None]


def test_real_quantile_table(shared_data):
    table = pd.read_parquet(shared_data / "quantile" / "flu.parquet")
    keys = ["series", "origin", "time", "quantile"]
    expected = table.groupby(keys, sort=False).forecast.mean()
    pd.testing.assert_series_equal(
        averaged(read(table, {})).set_index(keys).combined, expected, check_names=False
    )


@pytest.mark.parametrize("names", [["shop", "when"], None])
def test_index_levels_are_never_experts(names):
    index = pd.MultiIndex.from_product([[7, 9], pd.date_range("2024-01-01", periods=2)], names=names)
    panel = read(pd.DataFrame({"y": 1.0, "a": 2.0}, index=index), {}).panels["point"]
    assert (panel.experts, panel.keys["series"].to_list()) == (["a"], [7, 7, 9, 9])
    assert read(pd.DataFrame(WIDE, index=pd.Index([5, 1, 8], name="key")), {}).schema.roles["experts"] == [
        "a",
        "b",
    ]


def test_calendar_columns_are_not_experts():
    assert main_panel({"year": [2021, 2020], "y": 1.0, "a": 2.0}).keys["time"].to_list() == [2021, 2020]
    assert main_panel({"year": [2020, 2020], "month": [1, 2], "y": 1.0, "a": 2.0}).experts == ["a"]


def test_very_many_pandas_columns():
    numbers = np.random.default_rng(0).random((3, 1500))
    table = pd.DataFrame(numbers).assign(y=[1, 2, 3], series="x")
    assert (read(table, {}).panels["point"].wide.to_numpy() == numbers).all()


def test_earlier_output_in_a_long_table_is_left_out_with_a_note():
    intake = read(pl.DataFrame(LONG | {"expert": ["combined", "a", "a", "b"]}), {})
    assert intake.panels["point"].experts == ["a", "b"]
    assert "'combined'" in intake.schema.notes[0]


def test_a_table_of_outcomes_may_be_empty(tmp_path):
    (tmp_path / "y.csv").write_text("series,date,y\n")
    table = {"series": ["x"], "time": [date(2024, 1, 1)], "a": [1.0]}
    assert main_panel(table, outcomes=tmp_path / "y.csv").keys["y"].to_list() == [None]


def test_a_daily_jobs_names_suit_a_table_of_outcomes_but_typos_are_still_caught():
    options = {"origin": "issued", "experts": ["a"], "resuming": True}
    assert main_panel({"time": [1], "y": [3.0]}, **options).outcomes.rows() == [(1, 3.0)]
    with pytest.raises(InputError, match="no column 'issued'"):
        main_panel(WIDE, **options)


def test_names_that_differ_only_by_case_are_pointed_out():
    assert (
        "'North', 'north'"
        in read(pl.DataFrame(WIDE | {"series": ["north", "North", "south"]}), {}).schema.notes[0]
    )
    assert read(pl.DataFrame(LONG), {}).schema.notes == []


def test_a_series_spelled_otherwise_among_the_outcomes_is_pointed_out():
    forecasts = pl.DataFrame({"series": ["north", "south"], "time": 1, "a": 1.5, "b": 2.5})
    outcomes = pl.DataFrame({"series": ["North", "south"], "time": 1, "y": 2.0})
    assert "'North', 'north' are kept apart" in read(forecasts, {"outcomes": outcomes}).schema.notes[0]
