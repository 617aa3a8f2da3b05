import numpy as np
import pandas as pd
import pytest
from reference import catalogue

import hedgerow as hr
from hedgerow.catalogue import as_rule

X, Y = np.array([[1.0, 3.0], [2.0, 4.0], [1.0, 5.0]]), np.array([1.0, 2.0, 2.0])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"forecasts": Y}, "must have shape"),
        ({"forecasts": X[:, :0]}, "must have shape"),
        ({"forecasts": None}, "must have shape"),
        ({"forecasts": [[1, 2], [3]]}, "real numbers"),
        ({"forecasts": X + 1j}, "real numbers"),
        ({"forecasts": [["a", "b"]] * 3}, "real numbers"),
        ({"forecasts": {"a": Y}}, "real numbers"),
        (
            {"forecasts": [X, X * [1, np.inf]], "outcomes": [Y, Y]},
            "forecasts, series 1, row 0, column 1: inf",
        ),
        ({"forecasts": X * [1, 1e140]}, "forecasts, row 0, column 1: 3e.140 .* loss can be computed"),
        ({"outcomes": Y[:2]}, r"need outcomes of shape \(3,\)"),
        ({"outcomes": [1, 2, -np.inf], "delay": 5}, "outcomes, row 2: -inf"),
        ({"outcomes": [1, 0, 1], "loss": "percentage"}, "outcomes, row 1: 0 .* an outcome of 0"),
        ({"loss": "log"}, "row 0, column 1: 3 is not a probability"),
        ({"forecasts": X / 5, "loss": "brier"}, "outcomes, row 1: 2 is not a probability"),
        (
            {"forecasts": [[0, 0.5]], "outcomes": [1], "rule": "weighted majority"},
            "column 1: 0.5 is not 0 or 1",
        ),
        ({"awake": [1, 1, 1]}, "do not fit"),
        ({"awake": [1, np.nan]}, "row 0, column 1: the awake level nan"),
        ({"prior": [1]}, "one weight for each"),
        ({"prior": [1, 0]}, "prior of expert 1"),
        ({"prior": [np.nan, 1]}, "prior of expert 0"),
        ({"delay": -1}, "delay must be a whole number"),
        ({"delay": 1.5}, "delay must be a whole number"),
        ({"threads": 0}, "threads must be"),
        ({"gradient": "yes"}, "gradient must be"),
        ({"rule": "best"}, "unknown rule 'best': choose from"),
        ({"rule": hr.MLPoly}, "rule must be a name or an object"),
        ({"rule": "hedge(eta=1)"}, "hedge takes .*rate"),
        ({"rule": "hedge(1"}, "cannot read"),
        ({"loss": "l2"}, "unknown loss"),
        ({"loss": hr.Pinball}, "loss must be"),
        ({"loss": "pinball(1)"}, r"tau must be a number in \(0, 1\)"),
        ({"forecasts": np.ones((3, 2001)), "rule": "ridge"}, "at most 2,000 experts"),
    ],
)
def test_bad_input_to_replay(given, message):
    with pytest.raises(hr.InputError, match=message) as caught:
        hr.replay(**{"forecasts": X, "outcomes": Y} | given)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("make", "given", "message"),
    [
        *[(hr.Hedge, {"rate": rate}, "rate must") for rate in (0, -1, np.nan, np.inf, "1", True, 10**400)],
        (hr.Hedge, {"rate": 1, "horizon": 9}, "not both"),
        (hr.Hedge, {"horizon": 0}, "horizon must"),
        (hr.Hedge, {"span": 0}, "span must"),
        (hr.MLPoly, {"forget": 1}, r"forget must be a number in \[0, 1\)"),
        (hr.FixedShare, {"share": 1.1}, "share must"),
        (hr.WeightedMajority, {"beta": 1}, "beta must"),
        (hr.Ridge, {"penalty": 0}, "penalty must"),
        (hr.Auto, {"inside": "no"}, "inside must"),
        (hr.Huber, {"delta": 0}, "delta must"),
        (hr.CustomLoss, {"function": 1}, "needs a function"),
        (hr.CustomLoss, {"function": max, "convex": "no"}, "convex must"),
        (hr.Learner, {"n": 0}, "n must"),
        (hr.Learner, {"n": 10**12}, "at most"),
        (hr.Learner, {"n": 2, "rule": "auto"}, "cannot play"),
        (hr.Combiner, {"prior": 5}, "prior must"),
        (hr.Combiner, {"prior": {"a": 0}}, "prior of expert 'a'"),
        (hr.Combiner, {"max_pending": 0}, "max_pending must"),
        (hr.play, {}, "exactly one"),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)[:30]),
)
def test_bad_parameters(make, given, message):
    with pytest.raises(hr.InputError, match=message):
        make(**given)


@pytest.mark.parametrize(
    "forecasts",
    [
        [[1, 3], [None, 4], [1, 5]],
        np.ma.array(X.astype(int), mask=X == 2),
        pd.DataFrame(np.where(X == 2, np.nan, X)).astype("Int64"),
        np.where(X == 2, np.nan, X).astype(">f8"),
        np.where(X == 2, np.nan, X).astype(np.float16),
    ],
    ids=["list", "masked", "nullable", "big-endian", "half"],
)
def test_forms_of_missing_values(forecasts):
    assert hr.replay(forecasts, Y).predictions.tolist() == [2, 4, 1]


@pytest.mark.parametrize("rule", ["auto", "hedge"])
@pytest.mark.parametrize("shape", [(0,), (0, 4), (4, 0)])
def test_no_rounds(shape, rule):
    run = hr.replay(np.ones((*shape, 2)), np.ones(shape), rule)
    assert (run.predictions.shape, run.weights.shape, run.certificate.rounds) == (shape, (*shape, 2), 0)


def test_weights_need_not_be_kept():
    run = hr.replay(X, Y, keep_weights=False)
    assert run.weights is None
    np.testing.assert_equal(run.final_weights, hr.replay(X, Y).final_weights)


def test_rules_are_read_back_from_their_text():
    rules = [rule for rule in catalogue.EVERY if "..." not in str(rule)] + [
        hr.Hedge(np.float32(0.1), forget=1e-7)
    ]
    assert [as_rule(str(rule)) for rule in rules] == rules
    assert as_rule(" ML-Poly ") == as_rule("ml_pol") == hr.MLPoly()
