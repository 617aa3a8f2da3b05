"""Checks that a rule gives sensible answers on awkward rounds, and that its certificate is true."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.errors import InputError
from hedgerow.testing.trial import EXPERTS, Array, Trial, require, require_same, stream


def _sound(trial: Trial, x: Array, y: Array, what: str, **options: Any) -> Array:
    """The predictions, once they are seen to be finite and to follow from the weights."""
    run = trial.replay(x, y, **options)
    weights, anyone = np.asarray(run.weights), ~np.isnan(x).all(axis=1)
    require(np.isfinite(weights), f"{what}: the weights are not finite")
    require(np.isfinite(run.predictions) == anyone, f"{what}: a forecast must be missing only if all are")
    require(weights[np.isnan(x)] == 0, f"{what}: an absent expert has weight")
    explained = np.nansum(weights * x, axis=1) + (0 if run.corrections is None else run.corrections)
    require_same(explained[anyone], run.predictions[anyone], f"{what}: the weighted sum", 1e-9)
    if trial.rule.convex_weights:
        require(weights >= 0, f"{what}: a weight is negative")
        require_same(weights[anyone].sum(axis=1), 1.0, f"{what}: the sum of the weights", 1e-12)
    return run.predictions


def missing_forecasts(trial: Trial) -> None:
    """An expert with no forecast sleeps, as at an awake level of 0. If the trusted sleep, the rest serve."""
    x, y = trial.data(200)
    x[150:, :-1] = np.nan
    wanted = _sound(trial, x, y, "with absent experts")
    asleep = trial.predictions(np.nan_to_num(x, nan=1.0), y, awake=~np.isnan(x))
    require_same(asleep, wanted, "with awake levels of 0")


def missing_rounds(trial: Trial) -> None:
    """A round with no outcome, or with no expert, teaches nothing."""
    x, y = trial.data(gaps=False)
    x[20], y[10] = np.nan, np.nan
    others = np.delete(np.arange(len(y)), [10, 20])
    found = _sound(trial, x, y, "with empty rounds")
    require_same(found[others], trial.predictions(x[others], y[others]), "after an empty round")


def _refusal(action: Callable[..., object], *arguments: Any) -> str:
    try:
        action(*arguments)
    except InputError as error:
        return str(error)
    raise AssertionError("a value that is not finite, or whose loss overflows, was accepted")


def bad_values(trial: Trial) -> None:
    """inf, or a value whose loss overflows, is an error that names its place and changes no state."""
    x, y = trial.data(gaps=False)
    for value in (np.inf, -1e200):
        spoilt = x.copy()
        spoilt[7, 2] = value
        require("row 7, column 2" in _refusal(trial.replay, spoilt, y), f"the place of {value} is not named")
    combiner = trial.combiner()
    stream(combiner, x, y, range(30), delay=1)
    _refusal(combiner.predict, {0: x[0, 0], "new": np.inf}, 29)
    for value in (np.inf, 1e140):
        _refusal(combiner.update, value, 29)
    rest = stream(combiner, x, y, range(30, len(x)), delay=1)
    require_same(rest, trial.predictions(x, y, delay=1)[30:], "after refused values")


def degenerate_experts(trial: Trial) -> None:
    """One expert, identical experts, a perfect expert and a constant series give sensible forecasts."""
    x, y = trial.data(gaps=False)
    _sound(trial, np.column_stack([y, x]), y, "with a perfect expert")
    _sound(trial, x, np.full(len(y), y[0]), "with a constant outcome")
    for copies in (1, 3):
        found = _sound(trial, np.tile(x[:, :1], copies), y, f"with {copies} of one expert")
        if trial.rule.convex_weights:
            require_same(found, x[:, 0], f"with {copies} of one expert", 1e-12)
    for level in (0.0, 1.0):
        found = _sound(trial, np.full_like(x, level), np.full_like(y, level), f"when all is {level}")
        require_same(found, level, f"when all is {level}", 1e-12)


def newcomer(trial: Trial) -> None:
    """An expert may join at any time, and naming it beforehand changes nothing."""
    x, y = trial.data(gaps=False)
    x[:30, -1] = np.nan
    combiner = trial.combiner()
    early = stream(combiner, x[:, :-1], y, range(30), delay=2)
    found = np.r_[early, stream(combiner, x, y, range(30, len(x)), delay=2)]
    require(np.isfinite(found), "a forecast is missing after an expert joined")
    require_same(found, stream(trial.combiner(), x, y, delay=2), "with a newcomer named late", 1e-9)


def long_run(trial: Trial) -> None:
    """Nothing overflows in many rounds, and the saved state does not grow with them."""
    x, y = trial.data(10_000, gaps=False)
    _sound(trial, x, y, "in a long run")
    combiner, sizes = trial.combiner(), []
    with tempfile.TemporaryDirectory() as folder:
        for rows in (range(10), range(10, 500)):
            stream(combiner, x, y, rows)
            combiner.save(Path(folder, "state"))
            sizes.append(Path(folder, "state").stat().st_size)
    require(sizes[1] < 1.2 * sizes[0], f"the saved state grew from {sizes[0]} to {sizes[1]} bytes")


def certificate(trial: Trial) -> None:
    """The regret is what the predictions incurred, and is within the bound; or a reason is given for none."""
    x, y = trial.data(300)
    seesaw = np.tile(np.arange(EXPERTS) % 2.0, (300, 1)), np.arange(300) // 4 % 2.0
    for forecasts, outcomes in ((x, y), trial.data(300, gaps=False), seesaw):
        for options in ({}, {"delay": 3, "prior": np.arange(1.0, EXPERTS + 1)}):
            run = trial.replay(forecasts, outcomes, **options)
            stated = run.certificate
            each = (run.predictions - outcomes)[:, None] ** 2 - (forecasts - outcomes[:, None]) ** 2
            for row, expert in run.discounted[run.discounted[:, 1] >= 0]:
                each[row, expert] = 0.0
            regrets = np.nansum(each, axis=0)
            require_same([*stated.regrets.values(), stated.regret], [*regrets, regrets.max()], "regret", 1e-9)
            require(stated.reason, "the certificate gives no reason")
            if stated.bound is not None:
                bounds = np.array([*stated.bounds.values(), stated.bound])
                require(np.append(regrets, stated.regret) <= bounds + 1e-9, f"a bound is broken: {stated}")
