import copy
import pickle

import numpy as np
import pytest

import hedgerow as hr

LOSSES = np.random.default_rng(0).random((40, 3))


def trained(rule="adahedge"):
    learner = hr.Learner(3, rule, prior=[1, 2, 3])
    for row in LOSSES[:20]:
        learner.update(losses=row)
    return learner


def future(learner):
    return (
        learner.weights.tolist(),
        [learner.update(losses=row) for row in LOSSES[20:]],
        learner.certificate(),
    )


def test_sleepers_and_levels_are_as_in_play():
    rng, learner = np.random.default_rng(1), hr.Learner(3, prior=[1, 2, 3])
    gains, awake = np.where(rng.random((40, 3)) < 0.3, np.nan, LOSSES), rng.random((40, 3))
    run = hr.play(gains=gains, awake=awake, prior=[1, 2, 3])
    for t in range(40):
        np.testing.assert_equal(learner.weights_among(awake[t] * ~np.isnan(gains[t])), run.weights[t])
        np.testing.assert_equal(learner.update(gains[t], awake=awake[t]), run.predictions[t])
    assert learner.certificate() == run.certificate


def test_the_weights_returned_are_the_callers_own():
    learner = trained()
    learner.weights[:] = 0
    assert future(learner) == future(trained())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"gains": [0, 0, 0], "losses": [0, 0, 0]}, "exactly one"),
        ({"gains": [0, 0]}, r"gains must have shape \(3,\)"),
        ({"gains": 1.0}, r"gains must have shape \(3,\)"),
        ({"losses": [0, "a", 0]}, "real numbers"),
        ({"losses": [0, np.inf, 0]}, "losses, expert 1: inf"),
        ({"losses": [0, -1e146, 0]}, "losses, expert 1"),
        ({"losses": [0, 0, 0], "awake": [1, 1, -1]}, "expert 2: the awake level -1"),
    ],
)
def test_an_error_leaves_no_trace(arguments, message):
    learner = trained("mean")
    with pytest.raises(hr.InputError, match=message):
        learner.update(**arguments)
    assert future(learner) == future(trained("mean"))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
def test_a_copy_goes_its_own_way(clone):
    original = trained()
    assert future(clone(original)) == future(original)


@pytest.mark.parametrize("rule", ["hedge", "hedge(0.5)", "fixedshare", "boa(forget=0.1)"])
def test_saving_and_loading(rule, tmp_path):
    trained(rule).save(tmp_path / "state")
    assert future(hr.Learner.load(tmp_path / "state")) == future(trained(rule))
    (tmp_path / "state").write_bytes((tmp_path / "state").read_bytes()[:-40])
    with pytest.raises(hr.StateError, match="damaged"):
        hr.Learner.load(tmp_path / "state")
