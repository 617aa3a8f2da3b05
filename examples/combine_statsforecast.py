"""Train real forecasters with statsforecast, learn whom to trust from their back-test, and forecast.

Needs statsforecast. The series is NOAA's monthly sea surface temperature off Peru.
"""

from statsforecast import StatsForecast
from statsforecast.models import Holt, Naive, SeasonalNaive, SeasonalWindowAverage, Theta

import hedgerow as hr

history = hr.demo_table().drop_nulls().to_pandas().rename(columns={"time": "ds"})
history = history[["ds", "y"]].assign(unique_id="peru")
models = [
    Theta(season_length=12),
    Naive(),
    Holt(),
    SeasonalNaive(12),
    SeasonalWindowAverage(12, 5),
]
forecaster = StatsForecast(models, freq="MS")

# The windows overlap. hedgerow keeps weights for each horizon, and learns an outcome only once it was known.
back_test = forecaster.cross_validation(df=history, h=3, n_windows=60, step_size=1)
result = hr.combine(back_test, levels=[80])
print(result, end="\n\n")

ahead = result.apply(forecaster.forecast(df=history, h=3)).table
print(ahead[["ds", "combined", "combined-lo-80", "combined-hi-80"]])
