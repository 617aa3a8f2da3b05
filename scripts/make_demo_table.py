"""Write src/hedgerow/demo.csv: NOAA's Niño 1+2 index, as statsmodels ships it, and five simple forecasts."""

import datetime
from pathlib import Path

import numpy as np
import polars as pl
from statsmodels.datasets import elnino

FIRST_YEAR = 1986


def month(index, first_year):
    return datetime.date(first_year + index // 12, index % 12 + 1, 1)


def forecasts(past):
    """Forecasts of the month after `past`, which starts in a January."""
    normals = np.array([past[m::12].mean() for m in range(12)])
    anomalies = past - normals[np.arange(len(past)) % 12]
    normal = normals[len(past) % 12]
    return {
        "last_month": past[-1],
        "last_year": past[-12],
        "climate": normal,
        "anomaly": normal + anomalies[-1],
        "quarter": normal + anomalies[-3:].mean(),
    }


def main():
    data = elnino.load_pandas().data
    first_year, values = int(data["YEAR"].iloc[0]), data.drop(columns="YEAR").to_numpy().ravel()
    rows = [
        {"origin": month(t - 1, first_year), "time": month(t, first_year)}
        | {"y": values[t] if t < len(values) else None}
        | forecasts(values[:t])
        for t in range(12 * (FIRST_YEAR - first_year), len(values) + 1)
    ]
    pl.DataFrame(rows).write_csv(Path(__file__).parents[1] / "src/hedgerow/demo.csv", float_precision=2)


if __name__ == "__main__":
    main()
