import math

import numpy as np
import polars as pl
import pytest
from tables.panels import EXPERTS, SHAPES, Shape, dressed, steps

import hedgerow as hr

FORECAST = ["series", "origin", "time"]


@pytest.mark.parametrize("rule", ["auto", "mlpoly"])
def test_quantiles_never_cross(rule):
    table = dressed(SHAPES["quantiles"], steps(Shape(kind="quantile", origins=30), 0))
    table = table.sample(fraction=0.7, seed=0).with_columns(pl.col("forecast") - 2 * pl.col("quantile"))
    result = hr.combine(table, rule)
    rises = result.main.rows.sort("quantile").select(pl.col("combined", "mean").diff().over(FORECAST))
    assert result.table["combined"].null_count() == 0
    assert min(rises.min().row(0)) >= 0


@pytest.mark.parametrize("loss", ["log", "brier"])
@pytest.mark.parametrize("rule", ["auto", "hedge"])
def test_classes_add_up_to_one_and_survive_zeros(rule, loss):
    table = steps(Shape(kind="class", origins=30), 1).with_columns(b=(pl.col("class") == "up").cast(float))
    table = table.with_columns(c=pl.when(pl.col("class") != "flat").then("c"))
    result = hr.combine(table, rule, loss)
    totals = result.main.rows.group_by(FORECAST).agg(pl.col("combined", "mean", "median").sum())
    np.testing.assert_allclose(totals.drop(FORECAST), 1)
    assert result.table["combined"].is_between(0, 1).all()
    assert result.scores["score"].is_finite().all()


@pytest.mark.parametrize(("rule", "limit"), [("hedge", math.log(4)), ("auto", math.log(250))])
def test_log_loss_has_a_constant_regret(rule, limit):
    rng = np.random.default_rng(2)
    for times in (50, 2000):
        chances = rng.dirichlet([1, 1, 1], size=(4, times))
        happened = (rng.random((times, 1)) > chances[0].cumsum(1)).sum(1)
        columns = {"time": np.arange(times).repeat(3), "class": np.tile(["x", "y", "z"], times)}
        columns["y"] = np.array(["x", "y", "z"])[happened].repeat(3)
        result = hr.combine(
            pl.DataFrame(columns | dict(zip(EXPERTS, chances.reshape(4, -1), strict=True))), rule
        )
        realised = result.table.filter(pl.col("class") == pl.col("y"))
        regret = (realised["a"].log() - realised["combined"].log()).sum()
        assert result.certificate.regret == pytest.approx(regret, abs=1e-6)
        assert regret <= result.certificate.bound + 1e-9
        assert result.certificate.bound == pytest.approx(limit)


@pytest.mark.parametrize(("horizon", "lag"), [(1, 0), (6, 0), (2, 10)])
def test_intervals_nest_and_cover(horizon, lag):
    rng, time = np.random.default_rng(3), np.arange(4000)
    noise = np.convolve(rng.standard_t(5, len(time)), np.ones(horizon), "same") * (1 + (time > 2000) * 4)
    table = pl.DataFrame({"origin": time - horizon, "time": time, "y": 100 + noise, "a": 100.0, "b": 101.0})
    result = hr.combine(table, levels=[90, 50], lag=lag)
    ends = result.table.select(
        "combined-lo-90", "combined-lo-50", "combined", "combined-hi-50", "combined-hi-90"
    )
    assert ends.null_count().row(0)[0] == horizon + lag
    assert (np.diff(ends.drop_nulls().to_numpy(), axis=1) >= 0).all()
    for level in (50, 90):
        covered = table["y"].is_between(ends[f"combined-lo-{level}"], ends[f"combined-hi-{level}"]).mean()
        assert covered == pytest.approx(level / 100, abs=0.02)
        assert result.scores[f"coverage-{level}"][0] == covered


def test_intervals_stay_with_their_series_under_shared_weights():
    rng, scale = np.random.default_rng(4), np.tile([1.0, 100.0], 300)
    table = pl.DataFrame(
        {"series": scale.astype(int), "time": np.arange(600) // 2, "y": scale * rng.normal(size=600)}
    )
    last = hr.combine(table.with_columns(a=0.0, b=0.1), by="all", levels=[80]).table.tail(2)
    narrow, wide = last["combined-hi-80"] - last["combined-lo-80"]
    assert 50 < wide / narrow < 200


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("quantiles", {"levels": [90]}, "round point forecasts"),
        ("quantiles", {"loss": "square"}, "pinball"),
        ("classes", {"loss": "square"}, "log or brier"),
    ],
)
def test_options_that_do_not_suit_the_kind_are_refused(name, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.combine(steps(SHAPES[name], 0), **options)
