"""A table or a file for each model."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.panel import read

RANDOM = np.random.default_rng(0)
Y = RANDOM.normal(size=12).cumsum()
DAYS = pd.date_range("2031-01-01", periods=12)
WIDE = pd.DataFrame({"time": DAYS, "y": Y, "a": Y + RANDOM.normal(size=12) / 9, "b": Y + 2})
TRUTH = WIDE[["time", "y"]]


@cache
def plain():
    return hr.combine(WIDE).table["combined"]


def frames(column="forecast", keep=("time",)):
    return {name: WIDE[[*keep]].assign(**{column: WIDE[name]}) for name in "ab"}


@pytest.mark.parametrize("column", ["forecast", "y", "sales", "pred", "mean"])
def test_a_tables_only_numbers_are_its_forecasts(column):
    result = hr.combine(frames(column), outcomes=TRUTH)
    np.testing.assert_allclose(result.table["combined"], plain())
    assert result.summary.roles["experts"] == ["a", "b"]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda f: pl.from_pandas(f).lazy()])
def test_the_result_is_of_the_first_tables_kind(convert):
    given = frames(keep=("time", "y"))
    given["a"] = convert(given["a"])
    given["b"] = given["b"][::-1].astype({"time": str}).rename(columns={"time": "date"})
    table = hr.combine(given).table
    assert type(table) is type(given["a"])
    table = table.collect() if isinstance(table, pl.LazyFrame) else table
    np.testing.assert_allclose(table["combined"], plain())


def test_series_with_an_integer_index_are_matched_by_it_and_actual_is_no_model():
    result = hr.combine({"a": WIDE["a"][3:], "b": WIDE["b"], "actual": WIDE["y"]})
    wide = hr.combine(WIDE.assign(a=WIDE["a"][3:], time=range(12))).table
    np.testing.assert_allclose(result.table.sort_values("time")["combined"], wide["combined"])


def test_one_call_of_chronos_is_one_window_unless_issued_says_otherwise():
    given = {n: f.rename(columns={"time": "timestamp"}) for n, f in frames("predictions").items()}
    truth = TRUTH.rename(columns={"time": "timestamp"})
    later = {n: f.assign(timestamp=f["timestamp"] + pd.Timedelta(days=12)) for n, f in given.items()}
    result = hr.combine(given, outcomes=truth)
    np.testing.assert_allclose(result.table["combined"], WIDE[["a", "b"]].mean(axis=1))
    applied = result.apply(later).table["combined"]
    assert (abs(applied - WIDE["a"]) < abs(applied - WIDE["b"])).all()
    stepwise = hr.combine(given, outcomes=truth, issued="step")
    np.testing.assert_allclose(stepwise.table["combined"], plain())
    assert "origin" not in stepwise.apply(later).table


def test_a_window_learns_nothing_from_its_own_outcomes():
    given = {name: [frame[:6], frame[6:]] for name, frame in frames().items()}
    found = hr.combine(given, outcomes=TRUTH).table
    changed = hr.combine(given, outcomes=TRUTH.assign(y=np.where(np.arange(12) < 6, Y, Y + 2))).table
    assert found["origin"].tolist() == [DAYS[0] - pd.Timedelta(days=1)] * 6 + [DAYS[5]] * 6
    assert found["combined"].tolist() == changed["combined"].tolist()
    assert (abs(found["combined"] - Y)[6:] < 1).all()


def test_folds_are_matched_by_their_times_and_not_by_their_numbers():
    given = {name: frame.assign(fold=frame.index // 3) for name, frame in frames("pred").items()}
    given["b"] = given["b"][3:].assign(fold=lambda frame: frame["fold"] - 1)
    assert len(hr.combine(given, outcomes=TRUTH).table) == 12


def test_compare_and_the_choice_of_experts():
    assert_frame_equal(
        hr.compare(frames(), "mlpoly", outcomes=TRUTH).ranking, hr.compare(WIDE, "mlpoly").ranking
    )
    given = frames() | {"junk": frames()["b"].assign(**{"0.1": -5.0})}
    for choice in ({"experts": ["a", "b"]}, {"ignore": "j*"}):
        np.testing.assert_allclose(hr.combine(given, outcomes=TRUTH, **choice).table["combined"], plain())


def test_quantiles_without_a_median_have_no_point():
    given = {
        name: pd.DataFrame({"time": DAYS, "q_0.1": WIDE[name] - 1, "q_0.9": WIDE[name] + 1}) for name in "ab"
    }
    table = hr.combine(given, "mean", outcomes=TRUTH).table
    assert list(table.columns) == ["time", "y", "q_0.1", "q_0.9"]
    np.testing.assert_allclose(table["q_0.9"], (WIDE["a"] + WIDE["b"]) / 2 + 1)


def test_calibrated_intervals_stand_beside_the_models_own():
    given = {name: frame.assign(**{"0.9": frame["mean"] + 1}) for name, frame in frames("mean").items()}
    table = hr.combine(given, levels=[50], outcomes=TRUTH).table
    assert list(table.columns)[2:] == ["combined", "combined-lo-50", "combined-hi-50", "0.9"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda b: b.assign(forecast=["1"] * 11 + ["x"]), "row 11 of the table of 'b'.*'x' is not a number"),
        (lambda b: b.rename(columns={"forecast": "p"}).assign(q=0.5), "several columns of numbers, 'p', 'q'"),
        (lambda b: b.drop(columns="forecast"), "the table of 'b' has no forecasts"),
        (lambda b: b.assign(time=range(12)), "dates in no time zone in .*'a', and integers in .*'b'"),
        (lambda b: b.assign(time=DAYS.tz_localize("UTC")), "dates in UTC"),
        (lambda b: b.assign(series="x"), "by none in the table of 'a'"),
        (lambda b: [b], "the table of 'a' does not say when"),
        (lambda b: pd.concat([b, b[:1]]), "'b' has two forecasts.*row 0 of.*row 12 of the table of 'b'"),
        (lambda b: b[["time"]].assign(pred=np.inf), "row 0 of the table of 'b'.*'pred': inf is not a finite"),
        (lambda b: 3, "the table of 'b' must be a pandas"),
    ],
)
def test_errors_name_the_model(change, message):
    given = frames()
    with pytest.raises(hr.InputError, match=message):
        hr.combine(given | {"b": change(given["b"])}, outcomes=TRUTH)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({}, {}, "no model's table has any rows"),
        ([WIDE, WIDE], {}, "pass a mapping"),
        (frames(), {"ignore": "c"}, "'c' in ignore="),
        (frames(), {"series": "shop"}, "no column 'shop'"),
        (frames(), {"bounds": 0.8}, "bounds must be a number"),
        (frames() | {"actual": TRUTH}, {}, "a name for outcomes"),
    ],
)
def test_refusals(given, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.combine(given, outcomes=TRUTH, **options)


@pytest.mark.parametrize("name", ["pred", "mean", "predictions"])
def test_a_wide_table_may_have_an_expert_with_a_producers_name(name):
    intake = read(WIDE.rename(columns={"a": name, "time": "timestamp"}), {})
    assert (intake.schema.producers, intake.schema.experts) == ([], [name, "b"])


@pytest.mark.parametrize("pattern", ["{}.csv", "{}/forecast.csv"])
def test_the_command_names_models_by_their_files(pattern, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    learned, later = ([f"{when}/{pattern.format(name)}" for name in "ab"] for when in ("past", "next"))
    for paths, rows in ((learned, slice(11)), (later, slice(11, 12))):
        for path, frame in zip(paths, frames().values(), strict=True):
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            frame[rows].to_csv(path, index=False)
    TRUTH[:11].to_csv("truth.csv", index=False)
    command = ["combine", *learned, "truth.csv", "--outcomes", "truth.csv", "--apply", *later, "-o"]
    assert main([*command, "out.csv"]) == 0
    assert "experts: a, b" in capsys.readouterr().out
    assert pd.read_csv("out.csv")["combined"].item() == pytest.approx(plain().iloc[-1])
    assert main([*command, learned[1]]) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert main(["compare", *learned, "--outcomes", "truth.csv", "--rule", "mlpoly"]) == 0


def test_apply_may_come_before_the_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WIDE[:11].to_csv("past.csv", index=False)
    WIDE[11:].to_csv("next.csv", index=False)
    assert main(["combine", "--apply", "next.csv", "past.csv", "-o", "out.csv"]) == 0
    assert pd.read_csv("out.csv")["combined"].item() == pytest.approx(plain().iloc[-1])
    with pytest.raises(SystemExit, match="2"):
        main(["combine", "--apply", "next.csv"])


def test_a_model_that_meets_no_other_is_pointed_out():
    given = frames() | {"late": frames()["a"].assign(time=DAYS + pd.Timedelta(days=12))}
    assert any("No forecast by 'late' has" in note for note in read(given, {"outcomes": TRUTH}).schema.notes)


@pytest.mark.parametrize("names", [("mean", "0.1", "0.9"), ("pred", "lower_bound", "upper_bound")])
def test_one_models_table_is_one_expert(names):
    intake = read(TRUTH.assign(**dict(zip(names, (Y, Y - 1, Y + 1), strict=True))), {})
    assert [panel.experts for panel in intake.panels.values()] == [[names[0]]] * 2


def test_chronos_targets_are_series_and_find_their_columns():
    keys = pd.DataFrame({"shop": "s", "day": np.tile(DAYS, 2), "target_name": np.repeat(["u", "v"], 12)})
    history = pd.DataFrame({"shop": "s", "day": DAYS, "u": Y, "v": -Y, "price": 1.0})
    found = hr.combine({"a": keys.assign(predictions=1.0)}, outcomes=history).table
    assert found["actual"].tolist() == [*Y, *-Y]


@pytest.mark.parametrize("stated", ["cutoff", "horizon", None])
@pytest.mark.parametrize(("step", "zone"), [("B", None), ("h", "Europe/Paris"), ("W", None), ("QE", None)])
def test_windows_meet_a_table_that_states_its_origins(stated, step, zone):
    times, rows = pd.date_range("2031-03-28", periods=13, freq=step, tz=zone), np.arange(12)
    wide = WIDE.assign(time=times[1:], cutoff=times[rows // 3 * 3], horizon=rows % 3 + 1)
    b = [wide[["time", "b"]][at : at + 3] for at in rows[::3]]
    a = wide[["time", "a", stated]] if stated else wide[["time", "a"]].assign(fold=rows // 3)
    panel = read({"a": a, "b": b}, {"outcomes": wide[["time", "y"]]}).panels["point"]
    assert (len(panel), len(panel.entries())) == (12, 24)
    assert panel.keys["origin"].n_unique() == 4
    assert (panel.keys["origin"] < panel.keys["time"]).all()


def test_forecasts_without_outcomes_ask_for_them():
    with pytest.raises(hr.InputError, match="has no outcomes: pass a table of them"):
        hr.combine(frames())


def test_class_probabilities():
    keys = pd.DataFrame({"time": [1, 2, 3] * 2, "class": list("rrrddd"), "y": "r"})
    wide = keys.assign(a=np.repeat([0.8, 0.2], 3), b=np.repeat([0.3, 0.7], 3))
    found = hr.combine({name: keys.assign(probability=wide[name]) for name in "ab"}).table
    np.testing.assert_allclose(found["combined"], hr.combine(wide).table["combined"])
