"""The default's layers give what their slow, obvious twin gives."""

import numpy as np
import polars as pl
import pytest
from reference.default import Row, combine

import hedgerow as hr
from hedgerow.default.net import EASE

NAMES = list("abcde")


def is_left_alone(rows):
    """For each row, whether no rival has yet led its series by enough for the last layer to act."""
    ends = {}
    for name in {row.series for row in rows}:
        learned = sorted((row for row in rows if row.series == name and row.turn), key=lambda row: row.turn)
        rivals = np.array([row.loss(row.y, np.append(row.x, np.nanmean(row.x))) for row in learned])
        regrets = np.nan_to_num([[row.loss(row.y, row.forecast)] for row in learned] - rivals)
        squares = np.cumsum([[row.turn - row.learned] for row in learned] * regrets**2, axis=0)
        is_ahead = (regrets.cumsum(axis=0) > 0.99 * EASE * np.sqrt(squares)).any(axis=1)
        ends[name] = learned[is_ahead.argmax()].time if is_ahead.any() else np.inf
    return np.array([row.origin < ends[row.series] for row in rows])


def smooth(rng, times):
    truth = rng.lognormal(3, 1) * (1 + 0.2 * np.sin(np.arange(times) / 4))
    return truth, truth * (1.05 + 0.03 * np.convolve(rng.normal(size=times + 2), np.ones(3), "valid"))


def rare_sales(rng, times):
    truth = np.full(times, rng.lognormal())
    return truth, truth * (rng.random(times) < 0.25) * rng.gamma(4, 1, times)


def signed(rng, times):
    truth = 5 * np.sin(np.arange(times) / 3 + rng.normal())
    return truth, truth + 0.5 + 0.3 * rng.standard_t(2, times)


def panel(seed, kind, series=3, origins=range(30), horizons=(1,), levels=(None,)):
    """Experts of uneven skill who skip rows, a newcomer, typing errors, and events that one foresees."""
    rng, rows = np.random.default_rng(seed), []
    for name in range(series):
        truth, y = kind(rng, max(origins) + max(horizons) + series)
        size, events = abs(truth).mean(), np.arange(len(y)) % 9 == 8
        y = (y + 4 * size * events) * np.where(rng.random(len(y)) < 0.03, 30, 1)
        for origin in np.array(origins) + name:  # each series has cutoffs of its own
            for time in origin + np.array(horizons):
                x = truth[time] + size * rng.normal(0, [0.02, 0.04, 0.03 * (time - origin), 0.1, 0.03])
                x[0] += 4 * size * events[time]
                x[2] *= 100 if rng.random() < 0.03 else 1
                x[3] = np.nan if rng.random() < 0.2 else x[3]
                x[4] = np.nan if origin < 10 else x[4]
                for level in levels:
                    widths = (
                        0 if level is None else size * (level - 0.5) * np.array([0.1, 0.2, 0.05, 0.3, 0.1])
                    )
                    rows.append(Row(name, int(origin), int(time), level, x + widths, y[time]))
    return rows


def assert_same(rows, prior=(1.0,) * 5, **options):
    keys = {name: [getattr(row, name) for row in rows] for name in ("series", "origin", "time", "y")}
    levels = sorted({row.level for row in rows} - {None})
    keys |= {"quantile": [row.level for row in rows]} if levels else {}
    table = pl.DataFrame(
        keys | dict(zip(NAMES, np.array([row.x for row in rows]).T, strict=True)), nan_to_null=True
    )
    rule = hr.Auto(**options)
    result = hr.combine(table, rule, prior=dict(zip(NAMES, prior, strict=True)))
    combine(rows, rule, np.array(prior))
    wanted = np.sort(np.reshape([row.forecast for row in rows], (-1, len(levels) or 1))).ravel()
    errors = (result.table["combined"].to_numpy() - wanted) / [row.unit for row in rows]
    compared = is_left_alone(rows)
    assert compared.mean() > 0.5
    assert abs(errors[compared]).max() < 1e-3
    weights = result.weights[NAMES].fill_null(0).to_numpy()
    np.testing.assert_allclose(
        weights[compared], np.array([row.weights for row in rows])[compared], atol=1e-3
    )
    doubted = {(at, NAMES[expert]) for at, row in enumerate(rows) for expert in row.doubted}
    assert set(result.discounted.drop_nulls("expert").select("row", "expert").rows()) == doubted


@pytest.mark.parametrize("kind", [smooth, rare_sales, signed])
@pytest.mark.parametrize("series", [1, 4])
def test_one_horizon(series, kind):
    assert_same(panel(5 + series, kind, series, range(45)))


@pytest.mark.parametrize("kind", [smooth, signed])
@pytest.mark.parametrize("origins", [range(20), range(0, 32, 4)], ids=["overlapping", "apart"])
def test_several_horizons(kind, origins):
    assert_same(panel(2, kind, origins=origins, horizons=(1, 2, 3, 4)))


@pytest.mark.parametrize("levels", [(0.1, 0.5, 0.9), (0.8,)])
def test_quantiles(levels):
    assert_same(panel(3, smooth, origins=range(14), horizons=(1, 2), levels=levels))


@pytest.mark.parametrize(
    "option", [{"inside": True}, {"correct": False}, {"pool": False}, {"guard": False}], ids=str
)
def test_options_and_a_prior(option):
    assert_same(panel(4, smooth), (1.0, 5.0, 0.5, 2.0, 1.0), **option)
