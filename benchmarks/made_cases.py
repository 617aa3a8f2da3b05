"""Forecast tables that can be made anywhere: simple models of public-domain series, and simulations."""

import numpy as np
import polars as pl
from scipy import signal, special
from statsmodels import datasets


def table(series, horizon, y, x):
    time = np.arange(len(y))
    keys = {"series": np.full(len(y), series), "origin": time - horizon, "time": time, "y": y}
    return pl.DataFrame(keys | {f"e{k}": x[:, k] for k in range(x.shape[1])}, nan_to_null=True)


def simple_models(past, horizon, season):
    def autoregression(lags):
        rows = np.lib.stride_tricks.sliding_window_view(past, lags + horizon)
        fit = np.linalg.lstsq(np.column_stack([np.ones(len(rows)), rows[:, :lags]]), rows[:, -1])[0]
        return fit[0] + past[-lags:] @ fit[1:]

    def smoothed(rate):
        return np.average(past, weights=(1 - rate) ** np.arange(len(past))[::-1])

    seasonal = past[horizon - 1 - season * -(-horizon // season)]
    drifting = past[-1] + horizon * (past[-1] - past[0]) / len(past)
    return [
        seasonal,
        drifting,
        smoothed(0.5),
        smoothed(0.1),
        autoregression(1),
        autoregression(max(season, 4)),
    ]


def modelled(columns, horizons, season, start):
    parts = []
    for name, values in columns.items():
        for h in horizons:
            x = [simple_models(values[: t - h + 1], h, season) for t in range(start, len(values))]
            parts.append(table(name, h, values[start:], np.array(x)))
    return pl.concat(parts)


def wander(rng, shape, memory):
    """Noise of variance 1 that is correlated along the first axis."""
    return signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=shape), axis=0)


def overlapping(rng, rounds, horizon):
    """The errors of an efficient forecast: each is the sum of `horizon` shocks."""
    return np.convolve(rng.standard_t(5, rounds + horizon - 1), np.ones(horizon), "valid") / horizon**0.5


def survey(rng, rounds, experts, horizon):
    """Panellists of uneven skill who come and go, round a shared error that dwarfs their differences."""
    truth = 2 + wander(rng, rounds, 0.9)
    own = wander(rng, (rounds, experts), 0.6) * rng.lognormal(-0.9, 0.4, experts) + rng.normal(
        0, 0.15, experts
    )
    since = np.arange(rounds)[:, None] - rng.uniform(-30, rounds, experts)
    present = (since > 0) & (since < rng.exponential(30, experts) + 2) & (rng.random(own.shape) < 0.8)
    present[:, 0] = True
    y = truth + overlapping(rng, rounds, horizon)
    return table("survey", horizon, y, np.where(present, truth[:, None] + own, np.nan))


def chances(rng, rounds, experts):
    odds = rng.normal(0, 1.2, rounds)
    views = odds[:, None] * rng.uniform(0.6, 1.2, experts) + rng.normal(size=(rounds, experts)) * rng.uniform(
        0.2, 0.7, experts
    )
    return table("chances", 1, (rng.random(rounds) < special.expit(odds)).astype(float), special.expit(views))


def equals(rng, rounds, experts, horizon):
    """Experts of equal skill, for whom the plain mean cannot be beaten."""
    truth = 50 + 5 * wander(rng, rounds, 0.95)
    x = truth[:, None] + 0.6 * wander(rng, (rounds, experts), 0.5)
    return table("equals", horizon, truth + overlapping(rng, rounds, horizon), x)


def standout(rng, rounds, experts):
    """Among many experts who share most of an error, one has less of it."""
    truth, shared = 50 + 5 * wander(rng, rounds, 0.95), rng.normal(size=(rounds, 1))
    x = truth[:, None] + np.where(np.arange(experts), 1, 0.3) * shared + rng.normal(0, 0.7, (rounds, experts))
    return table("standout", 1, truth + rng.normal(0, 0.5, rounds), x)


def promotions(rng, rounds, experts):
    """One expert foresees promotions, and any may mistype a forecast."""
    usual = 100 + 10 * wander(rng, rounds, 0.9)
    truth = usual * np.where(rng.random(rounds) < 0.03, 2, 1)
    x = rng.normal(np.column_stack([truth, *[usual] * (experts - 1)]), 3)
    return table("promotions", 1, rng.normal(truth, 3), x * np.where(rng.random(x.shape) < 0.001, 100, 1))


def made_cases():
    """For each case, tables that are combined one at a time."""
    rng, macro = np.random.default_rng(0), datasets.macrodata.load_pandas().data
    growth = {
        name: 400 * np.diff(np.log(macro[name].to_numpy()))
        for name in ("realgdp", "realcons", "realinv", "cpi", "m1")
    }
    rates = {name: macro[name].to_numpy() for name in ("unemp", "tbilrate", "infl")}
    sea = datasets.elnino.load_pandas().data.drop(columns="YEAR").to_numpy().ravel()
    spots = datasets.sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()
    return {
        "US growth": [modelled(growth, [1, 4], 1, 40)],
        "US rates": [modelled({name: values}, [1, 4], 1, 40) for name, values in rates.items()],
        "El Niño": [modelled({"sea": sea}, [1, 6], 12, 120)],
        "sunspots": [modelled({"spots": spots}, [1, 3], 11, 60)],
        "surveys": [survey(rng, 110, 120, horizon) for horizon in [1, 4] * 8],
        "probabilities": [chances(rng, 400, 6) for _ in range(8)],
        "equal skill": [equals(rng, 300, 6, 1) for _ in range(8)],
        "equal skill, short and late": [equals(rng, 60, 6, 8) for _ in range(30)],
        "one standout among 40": [standout(rng, 40, 40) for _ in range(30)],
        "promotions and typos": [promotions(rng, 600, 5) for _ in range(8)],
    }
