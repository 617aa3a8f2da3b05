"""The default rule's accuracy beside other rules, and what it owes to its layers and constants, as Markdown.

Usage: python benchmarks/accuracy.py [FILE ...]

Each Parquet file is a case, added to those of made_cases.py. A case's score is the geometric mean over its
series and horizons of RMSE ÷ the plain mean's; for quantiles, of pinball loss ÷ the median's. A file of
quantiles with a column for each model also gives a panel of point forecasts: its medians.
"""

import functools
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from made_cases import made_cases
from measure import heading, row

import hedgerow as hr
from hedgerow.default.tuning import PRIORS, TUNING

KEYS, FEW_WINDOWS = ["series", "origin", "time", "quantile"], 20
RULES = ["auto", "mlpoly", "mlewa", "boa", "fixedshare", "ridge", "median"]
WITHOUT = {  # a layer, and the rule and the constants that leave it out
    "nothing": ("auto", {}),
    "the panel": (hr.Auto(pool=False), {}),
    "the correction": (hr.Auto(correct=False), {}),
    "the guard": (hr.Auto(guard=False), {}),
    "clipping in learning": ("auto", {"outcome_reach": 1e3, "forecast_reach": 1e3}),
    "trends over horizons and levels": ("auto", {"tilt": 0.0}),
    **{f"the {name} candidate": ("auto", {name: 1e-100}) for name in PRIORS},
}
VARIED = [name for name in TUNING if name not in ("tolerance", "alone", "apprenticeship")]  # the guard's


def geometric_mean(values, axis=None):
    return np.exp(np.mean(np.log(values), axis=axis))


def figures(values):
    return (f"{value:.3f}" for value in values)


def loss_ratios(table, combined):
    """For each series and horizon; but in a panel of few windows, for each series."""
    keys, y = [name for name in KEYS if name in table.columns], pl.col("y")
    if "expert" in table.columns:
        table = table.pivot("expert", index=[*keys, "y"], values="forecast")
    experts, has_levels = pl.concat_list(pl.exclude(*keys, "y")).list, "quantile" in keys
    rows = table.select(*keys, y, base=experts.median() if has_levels else experts.mean())
    rows = rows.join(combined.select(*keys, "combined"), keys)

    def loss(f):
        return ((y < f).cast(float) - pl.col("quantile")) * (f - y) if has_levels else (f - y) ** 2

    is_long = rows["origin"].n_unique() > FEW_WINDOWS
    streams = rows.group_by("series", *[pl.col("time") - pl.col("origin")] * is_long)
    ratios = streams.agg(ratio=loss(pl.col("combined")).sum() / loss(pl.col("base")).sum())["ratio"]
    return (ratios if has_levels else ratios.sqrt()).to_list()


def score(tables, rule="auto", changes=None):
    ratios, changes = [], changes or {}
    constants, priors = ({k: v for k, v in changes.items() if k in known} for known in (TUNING, PRIORS))
    with mock.patch.dict(TUNING, constants), mock.patch.dict(PRIORS, priors):
        for table in tables:
            ratios += loss_ratios(table, hr.combine(table, rule).table)
    return geometric_mean(ratios)


def compare_rules(title, cases):
    heading(title, "Case", *RULES)
    table = np.array([[score(tables, rule) for rule in RULES] for tables in cases.values()])
    for name, values in [*zip(cases, table, strict=True), ("**geometric mean**", geometric_mean(table, 0))]:
        row(name, *figures(values))


def leave_layers_out(groups):
    heading("What each layer earns: the geometric mean, and the worst case", "Without", *groups)
    for layer, (rule, changes) in WITHOUT.items():
        scores = ([score(tables, rule, changes) for tables in cases.values()] for cases in groups.values())
        row(layer, *(f"{geometric_mean(some):.3f} ({max(some):.3f})" for some in scores))


def leave_cases_out(groups):
    """For each case: halve, keep or double each constant, whichever is best on the other cases alone."""
    cases = [(group, name, tables) for group, some in groups.items() for name, tables in some.items()]
    factors = (1.0, 0.5, 2.0)

    @functools.cache
    def scores(changes):
        return np.array([score(tables, changes=dict(changes)) for *_, tables in cases])

    trials = {
        constant: np.array([scores(((constant, TUNING[constant] * f),) * (f != 1)) for f in factors])
        for constant in VARIED
    }
    heading("Each constant halved and doubled", "Constant", "Value", "Kept", "Halved", "Doubled")
    for constant, trial in trials.items():
        row(constant, TUNING[constant], *figures(geometric_mean(trial, axis=1)))
    held_out = {group: [] for group in groups}
    for (group, name, tables), kept in zip(cases, scores(()), strict=True):
        others = [other != name for _, other, _ in cases]
        best = {c: factors[geometric_mean(trial[:, others], axis=1).argmin()] for c, trial in trials.items()}
        held_out[group].append([kept, score(tables, changes={c: TUNING[c] * f for c, f in best.items()})])
    heading("Constants chosen without the case", "Cases", "As shipped", "Left out", "Worst left out")
    for group, pairs in held_out.items():
        row(group, *figures([*geometric_mean(pairs, axis=0), np.max(pairs, axis=0)[1]]))


def read(paths):
    """The cases in each group."""
    groups = {"Long series": {}, "Long quantiles": {}, "Panels": {}, "Panels of quantiles": {}}
    for path in paths:
        table = pl.read_parquet(path)
        if "quantile" not in table.columns:
            groups["Long series"][path.stem] = [table]
        elif "expert" in table.columns:
            groups["Long quantiles"][path.stem] = [table]
        else:
            groups["Panels of quantiles"][path.stem] = [table]
            groups["Panels"][path.stem] = [table.filter(pl.col("quantile") == 0.5).drop("quantile")]
    return {name: cases for name, cases in groups.items() if cases}


def main(paths):
    given = read(paths)
    groups = given | {"Made cases": made_cases()}
    for title, cases in groups.items():
        compare_rules(title, cases)
    leave_layers_out(groups)
    leave_cases_out({name: cases for name, cases in given.items() if name != "Long quantiles"} or groups)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
