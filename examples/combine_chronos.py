"""Combine Chronos-Bolt, a pretrained forecaster, with statistical models, and forecast with quantiles.

Needs chronos-forecasting and statsforecast. The model is downloaded from Hugging Face on first use; pass
another name or a folder as the first argument. The series is NOAA's monthly sea surface temperature off Peru.
"""

import sys

from chronos import BaseChronosPipeline
from statsforecast import StatsForecast
from statsforecast.models import AutoETS, Naive, SeasonalNaive, Theta

import hedgerow as hr

STEPS, WINDOWS = 3, 40

history = hr.demo_table().drop_nulls().to_pandas().rename(columns={"time": "ds"})
history = history[["ds", "y"]].assign(unique_id="peru").astype({"ds": "datetime64[ns]"})
statistical = StatsForecast([AutoETS(12, "ANA"), Theta(12), Naive(), SeasonalNaive(12)], freq="MS")
pipeline = BaseChronosPipeline.from_pretrained(sys.argv[1] if sys.argv[1:] else "amazon/chronos-bolt-tiny")


def chronos(past):
    names = {"id_column": "unique_id", "timestamp_column": "ds", "target": "y"}
    return pipeline.predict_df(past, prediction_length=STEPS, quantile_levels=[0.1, 0.9], **names)


# Each library's output goes in as it is: one table with cutoffs, and a list with a table for each window.
back_test = statistical.cross_validation(df=history, h=STEPS, n_windows=WINDOWS, step_size=STEPS, level=[80])
windows = [chronos(history[history["ds"] <= cutoff]) for cutoff in back_test["cutoff"].unique()]
result = hr.combine({"statistical": back_test, "Chronos-Bolt": windows})
print(result, end="\n\n")

future = {
    "statistical": statistical.forecast(df=history, h=STEPS, level=[80]),
    "Chronos-Bolt": chronos(history),
}
print(result.apply(future).table[["ds", "combined", "0.1", "0.9"]])
