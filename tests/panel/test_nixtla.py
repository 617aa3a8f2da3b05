import numpy as np
import pandas as pd
import polars as pl
import pytest

from hedgerow.panel import read


@pytest.fixture(scope="module", params=[("MS", "month"), ("ME", "month"), ("D", "day")])
def nixtla(request):
    statsforecast = pytest.importorskip("statsforecast")
    from statsforecast.models import HistoricAverage, Naive

    frequency, unit = request.param
    times = pd.date_range("2020-01-01", periods=30, freq=frequency)
    y = np.random.default_rng(0).normal(size=60)
    history = pd.DataFrame({"unique_id": np.repeat(["a", "b"], 30), "ds": np.tile(times, 2), "y": y})
    models = statsforecast.StatsForecast([Naive(alias="my-naive"), HistoricAverage()], freq=frequency)
    windows = models.cross_validation(df=history, h=3, n_windows=4, level=[80, 99.5])
    return windows, models.forecast(df=history, h=3, level=[80, 99.5]), unit


def test_cross_validation(nixtla):
    windows, _, unit = nixtla
    intake = read(windows, {})
    point, quantile = intake.panels.values()
    assert intake.schema.clock.unit == unit
    assert intake.schema.clock.horizon(point.keys["origin"], point.keys["time"]).to_list() == [1, 2, 3] * 8
    assert point.experts == quantile.experts == ["my-naive", "HistoricAverage"]
    assert sorted(set(quantile.keys["level"])) == [0.0025, 0.1, 0.9, 0.9975]
    result = intake.finish({n: {"combined": p.wide["my-naive"].to_numpy()} for n, p in intake.panels.items()})
    for suffix in ("", "-lo-80", "-hi-80", "-lo-99.5", "-hi-99.5"):
        assert result[f"combined{suffix}"].tolist() == windows[f"my-naive{suffix}"].tolist()
    assert read(result, {}).panels["quantile"].experts == quantile.experts


def test_forecast_alone_and_appended(nixtla):
    windows, future, _ = nixtla
    alone = read(future, {}, read(windows, {}).schema, resuming=True).panels["point"].keys
    both = read(pd.concat([windows, future]), {}).panels["point"].keys
    assert alone["origin"].n_unique() == 1
    assert both.tail(len(future)).drop("y").equals(alone.select("series", "time", "origin"))


def test_intervals_hold_the_point_and_yield_to_its_own():
    names = ["M", "M-lo-90.0", "M-hi-90.0", "M-lo-50", "N", "N-lo-50"]
    table = pl.DataFrame({"y": [1.0], **dict.fromkeys(names, 1.0)})
    intake = read(table, {"experts": ["M"]})
    assert intake.panels["quantile"].experts == ["M"]
    assert intake.panels["quantile"].place(2, 0).endswith("'M-hi-90.0'")
    point = {"combined": np.array([9.0]), "combined-lo-50": np.array([8.0])}
    result = intake.finish({"point": point, "quantile": {"combined": np.array([1.0, 2.0, 3.0])}})
    assert result.select("combined-lo-90.0", "combined-lo-50", "combined-hi-90.0").row(0) == (1, 8, 9)


@pytest.mark.parametrize("suffix", ["-q-10", "-ql0.1", "_ql0.1", "_q0.100", "-lo-80.0"])
def test_quantiles_keep_their_spelling(suffix):
    intake = read(pl.DataFrame({"y": [1.0], "M": 2.0, f"M{suffix}": 1.0}), {})
    assert intake.panels["quantile"].keys["level"].to_list() == [0.1]
    result = intake.finish({name: {"combined": np.array([1.0])} for name in intake.panels})
    assert result.columns[-1] == f"combined{suffix}"
    assert read(result, {}).schema.experts == ["M"]


def test_a_median_or_a_scale_is_an_expert_unless_its_model_is_there():
    names = ["hub-median", "large-scale", "M-median", "M-lo-80.0"]
    table = pl.DataFrame({"y": [1.0], **dict.fromkeys(names, 1.0)})
    assert read(table, {}).panels["point"].experts == ["hub-median", "large-scale", "M"]
    assert [panel.experts for panel in read(table, {"experts": ["M-median"]}).panels.values()] == [["M"]] * 2
