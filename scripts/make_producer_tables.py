"""Writes tests/producers/tables with the real libraries, from two made-up monthly series.

Usage: python scripts/make_producer_tables.py history darts skforecast ...
Each step needs only its own library. make_producer_tables.R adds fable's table.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parents[1] / "tests" / "producers" / "tables"
MONTHS, STEPS, WINDOWS = 48, 2, 5
FIRST = MONTHS - STEPS * WINDOWS
QUANTILES = [0.1, 0.5, 0.9]

noise = np.random.default_rng(0).normal(size=(MONTHS, 2))
WIDE = pd.DataFrame(
    ([50, 200] + np.arange(MONTHS)[:, None] * [2, 3] + noise).round(2),
    pd.date_range("2030-01-01", periods=MONTHS, freq="MS"),
    ["north", "south"],
)
LONG = WIDE.rename_axis("ds").reset_index().melt("ds", var_name="unique_id", value_name="y")
ITEMS = LONG.rename(columns={"unique_id": "item_id", "ds": "timestamp", "y": "target"})


def save(frame, name, index=True):
    frame.to_csv(FOLDER / f"{name}.csv", index=index, float_format="%.2f")


def history():
    save(LONG, "history", index=False)


def mlforecast():
    from mlforecast import MLForecast
    from mlforecast.utils import PredictionIntervals
    from sklearn.dummy import DummyRegressor
    from sklearn.linear_model import Ridge

    models = MLForecast({"good": Ridge(), "poor": DummyRegressor()}, freq="MS", lags=[1, 2])
    intervals = PredictionIntervals(n_windows=4, h=STEPS)
    table = models.cross_validation(LONG, WINDOWS, STEPS, prediction_intervals=intervals, level=[80])
    save(table, "mlforecast", index=False)


def neuralforecast():
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import DistributionLoss, MQLoss
    from neuralforecast.models import MLP

    small = {"h": STEPS, "input_size": 4, "hidden_size": 8, "max_steps": 30, "scaler_type": "standard"}
    small |= {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    models = [
        MLP(loss=MQLoss(quantiles=QUANTILES), alias="pinball", **small),
        MLP(loss=DistributionLoss("StudentT", quantiles=QUANTILES, return_params=True), alias="t", **small),
    ]
    table = NeuralForecast(models, freq="MS").cross_validation(LONG, n_windows=WINDOWS, step_size=STEPS)
    save(table, "neuralforecast", index=False)


def skforecast():
    from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster_multiseries
    from skforecast.recursive import ForecasterRecursiveMultiSeries
    from sklearn.dummy import DummyRegressor
    from sklearn.linear_model import Ridge

    folds = TimeSeriesFold(steps=STEPS, initial_train_size=FIRST)
    for name, model in (("good", Ridge()), ("poor", DummyRegressor())):
        forecaster = ForecasterRecursiveMultiSeries(model, lags=2)
        _, table = backtesting_forecaster_multiseries(
            forecaster, WIDE, folds, "mean_absolute_error", interval=[0.1, 0.9], show_progress=False
        )
        save(table, f"skforecast_{name}")


def darts():
    from darts import TimeSeries
    from darts.models import LinearRegressionModel, NaiveMean

    series = TimeSeries.from_series(WIDE["north"])
    good = LinearRegressionModel(
        lags=2, output_chunk_length=STEPS, likelihood="quantile", quantiles=QUANTILES
    )
    for name, model in (("good", good), ("poor", NaiveMean())):
        windows = model.historical_forecasts(
            series,
            start=FIRST,
            forecast_horizon=STEPS,
            last_points_only=False,
            predict_likelihood_parameters=model is good,
        )
        save(pd.concat(window.to_dataframe() for window in windows), f"darts_{name}")


def chronos():
    from chronos import BaseChronosPipeline

    model = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-tiny")
    pasts = [ITEMS[ITEMS["timestamp"] < start] for start in WIDE.index[FIRST::STEPS]]
    windows = [model.predict_df(past, prediction_length=STEPS, quantile_levels=QUANTILES) for past in pasts]
    save(pd.concat(windows), "chronos", index=False)


def autogluon():
    from autogluon.timeseries import TimeSeriesPredictor

    with tempfile.TemporaryDirectory() as path:
        predictor = TimeSeriesPredictor(prediction_length=STEPS, quantile_levels=QUANTILES, path=path)
        predictor.fit(ITEMS, hyperparameters={"Naive": {}, "Average": {}}, enable_ensemble=False)
        found = predictor.backtest_predictions(ITEMS, model=["Naive", "Average"], num_val_windows=WINDOWS)
    for name, model in (("good", "Naive"), ("poor", "Average")):
        save(pd.concat(map(pd.DataFrame, found[model])), f"autogluon_{name}")


if __name__ == "__main__":
    for step in sys.argv[1:]:
        globals()[step]()
