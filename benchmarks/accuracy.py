"""The default rule's accuracy beside other rules, and how much it owes to its constants. Prints Markdown.

Usage: python benchmarks/accuracy.py [FILE ...]

Each file is a case, added to those of made_cases.py. A case's score is the geometric mean, over its
series and horizons, of RMSE ÷ the plain mean's; for quantiles, of pinball loss ÷ the median's.
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from made_cases import made_cases
from measure import heading, row

import hedgerow as hr
from hedgerow.rules.auto.tuning import TUNING

RULES = ["auto", "mlpoly", "mlewa", "boa", "fixedshare", "ridge", "median"]


def geometric_mean(values, axis=None):
    return np.exp(np.mean(np.log(values), axis=axis))


def score(tables, rule):
    ratios = []
    for table in tables:
        view = hr.combine(table, rule).main
        ratios += (
            view.series_scores.select(
                pl.col("combined") / pl.col("median" if view.kind == "quantile" else "mean")
            )
            .to_series()
            .to_list()
        )
    return geometric_mean(ratios)


def leave_one_out(cases):
    """For each case: halve, keep or double each constant, whichever is best on the other cases alone."""

    def scores(changes, names=cases):
        with mock.patch.dict(TUNING, changes):
            return np.array([score(cases[name], "auto") for name in names])

    factors = (1.0, 0.5, 2.0)
    trials = {name: np.array([scores({name: value * f}) for f in factors]) for name, value in TUNING.items()}
    heading(
        "Each constant halved and doubled: the geometric mean",
        "Constant",
        "Value",
        "Kept",
        "Halved",
        "Doubled",
    )
    for name, trial in trials.items():
        row(name, TUNING[name], *(f"{value:.3f}" for value in geometric_mean(trial, axis=1)))
    heading("Constants chosen without the case", "Case", "Score")
    held_out = []
    for i, case in enumerate(cases):
        best = {
            name: factors[geometric_mean(np.delete(t, i, axis=1), axis=1).argmin()]
            for name, t in trials.items()
        }
        held_out += [*scores({name: TUNING[name] * factor for name, factor in best.items()}, [case])]
        row(case, f"{held_out[-1]:.3f}")
    row("**geometric mean**", f"{geometric_mean(held_out):.3f}")


def main(paths):
    given = {path.stem: [pl.read_parquet(path)] for path in paths}
    points = {name: tables for name, tables in given.items() if "quantile" not in tables[0].columns}
    quantiles = {name: tables for name, tables in given.items() if name not in points}
    for title, cases in (("Point forecasts", points), ("Quantiles", quantiles), ("Made cases", made_cases())):
        if cases:
            heading(title, "Case", *RULES)
            table = np.array([[score(tables, rule) for rule in RULES] for tables in cases.values()])
            for name, values in [
                *zip(cases, table, strict=True),
                ("**geometric mean**", geometric_mean(table, 0)),
            ]:
                row(name, *(f"{value:.3f}" for value in values))
    leave_one_out(points or made_cases())


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
