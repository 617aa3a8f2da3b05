import copy
import datetime
import json
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import hedgerow as hr
from hedgerow.testing.trial import Trial, stream

X, Y = Trial(hr.Auto()).data()


def trained(rule="auto", **options):
    """With the outcomes of rounds 28 and 29 still to come."""
    combiner = hr.Combiner(rule, **options)
    stream(combiner, X, Y, range(30), delay=2)
    return combiner


def future(combiner):
    predictions = stream(combiner, X, Y, range(30, len(X)), delay=2)
    return predictions.tolist(), combiner.weights, combiner.pending, combiner.certificate()


def test_outcomes_in_any_order_are_scored_against_what_was_issued():
    combiner = hr.Combiner(hr.Hedge(0.1))
    issued = np.array([combiner.predict(X[t], key=t) for t in range(40)])
    for t in np.random.default_rng(0).permutation(40).tolist():
        combiner.update(Y[t], key=t)
    regret = np.nansum((issued - Y[:40])[:, None] ** 2 - (X[:40] - Y[:40, None]) ** 2, axis=0)
    combiner.predict(np.ones(5))
    np.testing.assert_allclose(
        list(combiner.weights.values()), np.exp(0.1 * regret) / np.exp(0.1 * regret).sum()
    )
    assert combiner.pending == [None]


def test_a_reissued_key_replaces_its_round_and_is_the_last_to_expire():
    combiner = hr.Combiner("mlpoly", max_pending=2)
    for key, forecasts in (("a", [0, 9]), ("b", [0, 9]), ("a", [9, 0]), ("c", [0, 9])):
        combiner.predict(forecasts, key)
    assert combiner.pending == ["a", "c"]
    with pytest.raises(hr.InputError, match="key 'b' is waiting for its outcome; waiting: 'a', 'c'"):
        combiner.update(0.0, "b")
    combiner.update(0.0, "a")
    assert combiner.weights == {0: 0.0, 1: 1.0}


def test_waiting_rounds_never_share_a_slot():
    rng, combiner, waiting, regret = np.random.default_rng(0), hr.Combiner("mean", max_pending=9), {}, 0.0
    for step in range(600):
        key, x = int(rng.integers(14)), rng.random(2 + step // 60)
        if key in waiting and rng.random() < 0.5:
            combiner.update(0.0, key)
            regret += waiting.pop(key)
        else:
            waiting.pop(key, None)
            waiting[key] = combiner.predict(x, key) ** 2 - x[0] ** 2
            waiting = dict(list(waiting.items())[-9:])
        combiner = copy.copy(combiner) if step % 97 == 0 else combiner
        assert combiner.pending == list(waiting)
    assert combiner.certificate().regrets["0"] == pytest.approx(regret)


@pytest.mark.parametrize(
    "forecasts",
    [
        [1, 3, None],
        (1.0, 3.0, np.nan),
        np.array([1, 3], np.int8),
        np.ma.array([1.0, 3.0, 9.0], mask=[0, 0, 1]),
        {"a": np.float32(1), "b": 3, "c": pd.NA},
        pd.Series([1, 3, None], ["a", "b", "c"], dtype="Float64"),
        pd.Series([1.0, 3.0]).array,
    ],
    ids=lambda value: type(value).__name__,
)
def test_forms_of_forecasts(forecasts):
    combiner = hr.Combiner("mean")
    assert [combiner.predict(forecasts), combiner.predict(forecasts)] == [2.0, 2.0]


@pytest.mark.parametrize("prior", [{"b": 3}, pd.Series({"b": 3.0, "a": 1.0})], ids=["dict", "series"])
def test_a_prior_goes_by_name(prior):
    assert hr.Combiner("mlpoly", prior=prior).predict({"a": 0, "b": 4}) == 3


def test_before_any_expert():
    combiner = hr.Combiner()
    assert np.isnan(combiner.predict({}))
    combiner.update(1.0)
    assert (combiner.weights, combiner.certificate().rounds, combiner.certificate().regret) == ({}, 0, 0)
    assert copy.deepcopy(combiner).predict([1.0, 3.0]) == pytest.approx(2)


USUAL = dict.fromkeys(range(5), 10.0)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("predict", (USUAL | {3: np.inf}, 29), "expert 3: inf"),
        ("predict", (USUAL | {3: "7"}, 29), "expert 3: '7' is not a number"),
        ("predict", (USUAL | {3: 10**400},), "expert 3: .* is not a number"),
        ("predict", (USUAL | {"new": 1j},), "expert 'new'"),
        ("predict", (USUAL | {"new": 1.0}, 29, {"new": 2}), "expert 'new': the awake level 2"),
        ("predict", (USUAL, 29, {"typo": 0}), "'typo' is no expert"),
        ("predict", (USUAL | {"new": 1.0}, ["March"]), "hashable"),
        ("predict", (USUAL, ["March"]), "hashable"),
        ("predict", (pd.Series([1.0, 2.0], ["a", "a"]),), "named twice"),
        ("predict", (3.0,), "mapping"),
        ("predict", (np.ones((2, 2)),), "not a number"),
        ("peek", ({"new": np.inf},), "expert 'new'"),
        ("update", (np.inf, 29), "the outcome: inf"),
        ("update", (1e140, 29), "the outcome: 1e.140"),
        ("update", ("1", 29), "not a number"),
        ("update", (1.0,), "no forecast without a key"),
        ("update", (1.0, 27), "waiting: 28, 29"),
        ("update", (1.0, [29]), "no forecast"),
        ("explain", ([29],), "no forecast"),
    ],
)
def test_an_error_leaves_no_trace(method, arguments, message):
    combiner = trained()
    with pytest.raises(hr.InputError, match=message):
        getattr(combiner, method)(*arguments)
    assert combiner.weights == trained().weights
    assert future(combiner) == future(trained())


def test_peeking_leaves_no_trace():
    combiner = trained()
    for forecasts in (USUAL, {0: 9.0, "new": 11.0}, {}):
        np.testing.assert_equal(combiner.peek(forecasts), trained().predict(forecasts))
    assert combiner.weights == trained().weights
    assert future(combiner) == future(trained())


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
def test_a_copy_goes_its_own_way(clone):
    original = trained(loss=hr.Pinball(0.8), prior={0: 5.0})
    assert future(clone(original)) == future(original)


def test_names_and_keys_survive_saving(tmp_path):
    keys = [None, "é", 3, 2.5, ("a", 1), datetime.date(2026, 3, 1), np.datetime64("2026-04"), np.int64(7)]
    keys += [datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.UTC), pd.Timestamp("2026-05-01")]
    combiner = hr.Combiner(hr.Hedge(horizon=9), hr.Huber(0.1), True, {"later": 3.0}, max_pending=len(keys))
    for key in keys:
        combiner.predict({name: float(k) for k, name in enumerate(keys)}, key)
    combiner.save(tmp_path / "state")
    loaded = hr.Combiner.load(tmp_path / "state")
    for each in (combiner, loaded):
        for key in keys[:5:-1]:
            each.update(2.0, key)
        each.predict({"later": 1.0, ("a", 1): 2.0})
    assert (loaded.pending, loaded.weights, repr(loaded)) == (
        combiner.pending,
        combiner.weights,
        repr(combiner),
    )


def test_a_key_that_cannot_be_saved_leaves_the_old_file(tmp_path):
    combiner = trained()
    combiner.save(tmp_path / "state")
    combiner.predict(USUAL, key=frozenset())
    with pytest.raises(hr.InputError, match="cannot save"):
        combiner.save(tmp_path / "state")
    assert [path.name for path in tmp_path.iterdir()] == ["state"]
    assert future(hr.Combiner.load(tmp_path / "state")) == future(trained())


def test_functions_must_be_given_again_and_settings_must_match(tmp_path):
    given = {"rule": hr.Hedge(lambda t: t**-0.5), "loss": lambda y, f: abs(f - y)}
    trained(**given).save(tmp_path / "state")
    for wrong, message in (
        ({"rule": None}, "rule= again"),
        ({"loss": None}, "loss= again"),
        ({"rule": "boa"}, "not BOA"),
    ):
        with pytest.raises(hr.StateError, match=message):
            hr.Combiner.load(tmp_path / "state", **given | wrong)
    with pytest.raises(hr.StateError, match="saved combiner, not a learner"):
        hr.Learner.load(tmp_path / "state")
    assert future(hr.Combiner.load(tmp_path / "state", **given)) == future(trained(**given))


def test_damaged_bytes_give_the_right_state_or_a_clear_error(tmp_path):
    path, rng, wanted, refused = tmp_path / "state", np.random.default_rng(0), future(trained("mlpoly")), 0
    trained("mlpoly").save(path)
    whole = path.read_bytes()
    for at in rng.integers(len(whole), size=100):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert future(hr.Combiner.load(path)) == wanted
            except hr.StateError:
                refused += 1
    assert refused > 150


@pytest.mark.parametrize(
    "lie",
    [
        {"names": list(range(100_000))},
        {"names": [0, 1, 2, 3]},
        {"names": [0, 0, 0, 0, 0]},
        {"keys": [28]},
        {"keys": [28, 28]},
        {"rule": "BOA"},
        {"rule": "Unheard"},
        {"max_pending": 0},
        {"prior": [[0, -1]]},
        {"version": 99},
    ],
    ids=lambda lie: str(lie)[:30],
)
def test_a_header_that_does_not_fit_is_refused(tmp_path, lie):
    trained("mlpoly").save(tmp_path / "state.npz")
    with np.load(tmp_path / "state.npz") as archive:
        arrays = dict(archive)
    header = json.dumps(json.loads(arrays["header"].tobytes()) | lie).encode()
    np.savez(tmp_path / "state.npz", **arrays | {"header": np.frombuffer(header, np.uint8)})
    with pytest.raises(hr.StateError):
        hr.Combiner.load(tmp_path / "state.npz")


def test_threads_share_one_combiner():
    combiner, interval = hr.Combiner(hr.Hedge(0.1)), sys.getswitchinterval()

    def work(thread):
        regret = 0.0
        for t in range(300):
            f = combiner.predict({"a": 1.0, "b": 2.0, (thread, t // 100): 3.0 + thread}, (thread, t))
            combiner.peek({"a": 5.0})
            combiner.update(float(thread), (thread, t))
            regret += (f - thread) ** 2 - (1 - thread) ** 2
        return regret

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            regret = sum(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    certificate = combiner.certificate()
    assert (certificate.rounds, combiner.pending) == (1200, [])
    assert certificate.regrets["a"] == pytest.approx(regret)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_goes_on_from_its_parent():
    context, combiner, (x, y) = (
        multiprocessing.get_context("fork"),
        trained(),
        Trial(hr.Auto()).data(40, 1100),
    )
    queue, panel = context.Queue(), hr.replay(x, y, threads=2).certificate
    worker = context.Process(
        target=lambda: queue.put((future(combiner), hr.replay(x, y, threads=2).certificate)), daemon=True
    )
    worker.start()
    assert queue.get(timeout=120) == (future(combiner), panel)
    worker.join()
