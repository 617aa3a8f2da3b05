"""The engine against the formulas, and against opera."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from reference import catalogue, forecasters
from reference.losses import LOSSES

import hedgerow as hr
from hedgerow.testing import Trial

GOLDEN = Path(__file__).parents[1] / "golden"
CASES = pl.read_csv(GOLDEN / "predictions.csv", infer_schema_length=None).partition_by(
    "input", "rule", "loss", "gradient", "rate", "share", as_dict=True
)
WRITTEN_OUT = [rule for rule in catalogue.EVERY if not isinstance(rule, hr.Auto)]


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("rule", WRITTEN_OUT, ids=str)
def test_priors_levels_delays_and_newcomers(rule, delay):
    rng = np.random.default_rng(delay)
    x, y = Trial(rule).data(40, 2)
    x, y = x.reshape(40, 10), y[:, 0]  # more experts than one block of lanes
    x[:6, 3], x[:20, 7:] = np.nan, np.nan
    awake, prior = np.minimum(rng.uniform(0.1, 1.5, x.shape), 1), rng.uniform(0.2, 5, 10)
    options = {"delay": delay, "awake": awake, "prior": prior}
    found = hr.replay(x, y, rule, **options).predictions
    np.testing.assert_allclose(found, forecasters.replay(x, y, rule, **options), rtol=1e-8)

    combiner, found = hr.Combiner(rule, prior=prior), []
    for t in range(len(x)):
        found.append(combiner.predict({k: v for k, v in enumerate(x[t]) if v == v}, t, awake[t]))
        if t >= delay:
            combiner.update(y[t - delay], t - delay)
    np.testing.assert_allclose(found, forecasters.replay(x, y, rule, joining=True, **options), rtol=1e-8)


@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rule", [hr.MLPoly(), hr.Hedge(0.3), hr.TunedHedge()], ids=str)
def test_every_loss(rule, loss, gradient):
    x, y = Trial(rule).data(30)
    x, y = (x / 20, (y > 10) * 1.0) if loss in ("log", "brier") else (x - 10, y - 10)
    found = hr.replay(x, y, rule, loss, gradient).predictions
    np.testing.assert_allclose(found, forecasters.replay(x, y, rule, loss, gradient), atol=1e-8)


@pytest.mark.parametrize("rule", [hr.FixedShare(rate=0.3), hr.FixedShare(share=0.1)], ids=str)
def test_fixed_share_tunes_the_parameter_left_out(rule):
    x, y = Trial(rule).data()
    np.testing.assert_allclose(hr.replay(x, y, rule).predictions, forecasters.replay(x, y, rule), rtol=1e-8)


def test_fixed_share_without_sharing_is_hedge():
    x, y = Trial(hr.Hedge()).data()
    found = hr.replay(x, y, hr.FixedShare(0.3, 0)).predictions
    np.testing.assert_allclose(found, forecasters.replay(x, y, hr.FixedShare(0.3, 0)), rtol=1e-8)


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))
def test_golden_predictions(case):
    name, rule, loss, gradient, rate, share = case
    table = pl.read_csv(GOLDEN / f"{name}.csv")
    given = {name: value for name, value in (("rate", rate), ("share", share)) if value is not None}
    run = hr.replay(
        table.select(r"^e\d$").to_numpy(),
        table["y"].to_numpy(),
        getattr(hr, rule)(**given),
        hr.Pinball(0.8) if loss == "pinball" else loss,
        gradient,
        awake=table.select(r"^awake_.*$").to_numpy() if name == "confidence" else None,
    )
    np.testing.assert_allclose(run.predictions, CASES[case]["prediction"], rtol=0, atol=1e-8)


def test_mlpoly_scores_as_opera_does_on_german_prices(shared_data):
    table = pl.read_parquet(shared_data / "point" / "price_de.parquet").sort("series", "time")
    y = table["y"].to_numpy().reshape(24, -1)
    x = table.drop("series", "origin", "time", "y").to_numpy().reshape(*y.shape, -1)
    ours, mean = (((f - y) ** 2).sum(axis=1) for f in (hr.replay(x, y, "mlpoly").predictions, x.mean(axis=2)))
    opera = pl.read_csv(shared_data / "opera_scores.csv").filter(case="price_de")["MLpol"].item()
    assert np.exp(np.log(ours / mean).mean() / 2) == pytest.approx(opera, abs=5e-5)
