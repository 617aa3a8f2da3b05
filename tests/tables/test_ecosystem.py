"""Nixtla's tables and hubverse folders, from end to end."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr

TASK = ["reference_date", "target", "horizon", "location", "target_end_date"]
WEEKS = [date(2024, 1, 6) + timedelta(weeks=week) for week in range(9)]


@pytest.mark.parametrize("frequency", ["ME", "D"])
def test_learns_on_cross_validation_and_applies_to_forecast(frequency):
    statsforecast = pytest.importorskip("statsforecast")
    from statsforecast.models import HistoricAverage, Naive

    y = 50 + np.tile(np.arange(60), 2) + np.random.default_rng(0).normal(size=120)
    times = np.tile(pd.date_range("2020-01-01", periods=60, freq=frequency), 2)
    history = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 60), "ds": times, "y": y})
    models = statsforecast.StatsForecast([Naive(), HistoricAverage()], freq=frequency)
    windows = models.cross_validation(df=history, h=3, n_windows=20, level=[80])
    later = models.forecast(df=history, h=3, level=[80])
    found = hr.combine(windows).apply(later).table
    at_once = hr.combine(pd.concat([windows, later.assign(cutoff=history["ds"].max())])).table.tail(6)
    columns = ["combined-lo-80", "combined", "combined-hi-80"]
    np.testing.assert_allclose(found[columns], at_once[columns])
    assert (np.diff(found[columns], axis=1) >= 0).all()
    assert (abs(found["combined"] - found["Naive"]) < 0.2 * (found["Naive"] - found["HistoricAverage"])).all()


def submission(week, bias):
    rows = []
    for location, horizon in np.ndindex(2, 2):
        y, up = 10.0 * (location + 1) + week + horizon + bias, 0.9 - 0.1 * bias
        outputs = [("cases", "quantile", str(q), y + 4 * (q - 0.5)) for q in (0.1, 0.5, 0.9)]
        outputs += [("cases", "mean", None, y), ("cases", "median", None, y), ("cases", "sample", "1", y)]
        outputs += [("trend", "pmf", "up", up), ("trend", "pmf", "down", 1 - up)]
        for target, *output in outputs:
            rows.append((WEEKS[week], target, horizon, f"0{location}", WEEKS[week + horizon], *output))
    return pl.DataFrame(rows, [*TASK, "output_type", "output_type_id", "value"], orient="row")


def publish(hub, week):
    """One round of submissions, and the outcomes of the weeks before it."""
    for model, bias in (("good", 0), ("poor", 6)):
        (hub / "model-output" / model).mkdir(parents=True, exist_ok=True)
        submission(week, bias).write_csv(hub / "model-output" / model / f"{WEEKS[week]}-{model}.csv")
    (hub / "target-data").mkdir(exist_ok=True)
    series, oracle = ["as_of,target,date,location,observation"], []
    for past, location in np.ndindex(week, 2):
        series.append(f"{WEEKS[past + 1]},cases,{WEEKS[past]},0{location},{10 * (location + 1) + past}")
        oracle += [f"trend,0{location},{WEEKS[past]},pmf,{outcome}" for outcome in ("up,1", "down,0")]
    oracle.insert(0, "target,location,target_end_date,output_type,output_type_id,oracle_value")
    (hub / "target-data/time-series.csv").write_text("\n".join(series))
    (hub / "target-data/oracle-output.csv").write_text("\n".join(oracle))


def test_a_hub_gives_model_output_week_by_week_as_in_a_back_test(tmp_path):
    for week in range(1, 8):
        publish(tmp_path, week)
        weekly = hr.combine(tmp_path, state=tmp_path / "state.npz")
    result = hr.combine(tmp_path)
    assert_frame_equal(weekly.table, result.table, rel_tol=1e-9)
    assert result.table.filter(output_type="sample").height == 7 * 4
    good = submission(7, 0).filter(pl.col("output_type") != "sample")
    last = good.join(result.table, good.columns[:-1], nulls_equal=True)
    assert len(last) == len(good)
    assert result.table.schema == good.schema | {"horizon": pl.Int32}
    plain_error = pl.when(output_type="pmf").then(0.3).otherwise(3.0)
    assert last.select(((pl.col("value_right") - pl.col("value")).abs() < plain_error / 2).all()).item()


def test_an_output_type_that_joins_a_state_takes_its_rule(tmp_path):
    outcomes = pl.DataFrame({"target": "cases", "location": "00", "date": WEEKS, "observation": 10.0})
    rounds = [submission(week, 0).with_columns(model_id=pl.lit("good")) for week in range(2)]
    state = tmp_path / "state.npz"
    hr.combine(rounds[0].filter(output_type="mean"), "mlpoly", levels=[80], outcomes=outcomes, state=state)
    result = hr.combine(rounds[1].filter(target="cases"), outcomes=outcomes, state=state)
    assert {str(part.combination.recipe.rule) for part in result.parts.values()} == {"MLPoly"}
