"""Each bound against adversaries who see the weights, and the wrong versions that break them."""

import copy
import math

import numpy as np
import pytest

import hedgerow as hr

K, T = 6, 240


def punish_the_favourite(p, t, rng):
    return (p == p.max()) * 1.0


def reward_the_outsider(p, t, rng):
    return (np.arange(len(p)) != p.argmin()) * 1.0


def betray(p, t, rng):
    return ((np.arange(len(p)) == 0) == (t > T // 3)) * 1.0


def toss(p, t, rng):
    return rng.integers(0, 2, len(p)) * 1.0


def escalate(p, t, rng):
    return punish_the_favourite(p, t, rng) * 10.0 ** (t // 40 - 3)


IN_UNIT_RANGE = [punish_the_favourite, reward_the_outsider, betray, toss]
ADVERSARIES = [*IN_UNIT_RANGE, escalate]
PROVEN = [
    hr.Hedge(),
    hr.Hedge(0.2),
    hr.Hedge(20.0),
    hr.Hedge(horizon=T),
    hr.Hedge(horizon=T, span=1.0),
    hr.Hedge(lambda t: t**-0.5),
    hr.AdaHedge(),
    hr.FixedShare(0.5, 0.01),
    hr.OGD(),
]


def duel(rule, adversary, prior=None):
    """The weights, the losses and the certificate of a bare game."""
    learner, rng, weights, losses = hr.Learner(K, rule, prior), np.random.default_rng(0), [], []
    for t in range(T):
        weights.append(learner.weights)
        losses.append(adversary(weights[-1], t, rng))
        learner.update(losses=losses[-1])
    return np.array(weights), np.array(losses), learner.certificate()


def regrets(weights, losses):
    return (weights * losses).sum() - losses.sum(axis=0)


def assert_within(incurred, certificate):
    np.testing.assert_allclose(list(certificate.regrets.values()), incurred, rtol=1e-9, atol=1e-7)
    assert np.all(incurred <= np.array(list(certificate.bounds.values())) + 1e-9)
    assert certificate.regret <= certificate.bound + 1e-9
    assert certificate.local_norm is None or certificate.regret <= certificate.local_norm + 1e-9


@pytest.mark.parametrize("adversary", ADVERSARIES)
@pytest.mark.parametrize("rule", PROVEN, ids=str)
def test_bounds_hold_in_the_bare_game(rule, adversary):
    for prior in (None, 10.0 ** np.arange(K)):
        weights, losses, certificate = duel(rule, adversary, prior)
        assert_within(regrets(weights, losses), certificate)
        assert certificate.delay_cost < 1e-9


@pytest.mark.parametrize("adversary", IN_UNIT_RANGE)
@pytest.mark.parametrize(
    ("rule", "textbook"),
    [
        (hr.Hedge(0.2), math.log(K) / 0.2 + 0.2 * T / 8),
        (hr.Hedge(horizon=T, span=1.0), math.sqrt(T * math.log(K) / 2)),
        (hr.Hedge(span=1.0), math.sqrt(T * math.log(K))),
        (hr.AdaHedge(), math.sqrt(T * math.log(K)) + 4 / 3 * math.log(K) + 2),
        (hr.OGD(), 1.5 * math.sqrt(T * K / 4) + math.sqrt(T * K / 16)),
    ],
    ids=str,
)
def test_certificates_are_no_weaker_than_the_textbook(rule, textbook, adversary):
    assert duel(rule, adversary)[2].bound <= textbook + 1e-9


def test_bounds_are_the_stated_sums():
    rng = np.random.default_rng(1)
    losses, prior, delay = rng.random((T, K)) * rng.exponential(4, (T, 1)), np.arange(1.0, K + 1), 5
    run = hr.play(losses, hr.Hedge(lambda t: 3 / t**0.5), prior=prior, delay=delay)
    r, rate = run.predictions[:, None] - losses, 3 / np.arange(1, T + 1) ** 0.5
    q = prior * np.exp(rate[:, None] * (r.cumsum(axis=0) - r))
    drift, s = ((q * r).sum(axis=1) / q.sum(axis=1)).sum(), np.ptp(r, axis=1)
    gaps = np.log(prior @ np.exp(rate[-1] * r.sum(axis=0)) / prior.sum()) / rate[-1] - drift
    assert 0 < gaps < np.minimum(s, rate * s**2 / 8).sum() / 2
    wanted = np.log(prior.sum() / prior) / rate[-1] + max(drift, 0) + gaps
    np.testing.assert_allclose(list(run.certificate.bounds.values()), wanted)
    assert run.certificate.delay_cost == pytest.approx(max(drift, 0))

    gains = rng.uniform(-1, 1, (T, K))
    run = hr.play(gains=gains, rule=hr.Hedge(0.1))
    local = (abs(gains).max(axis=1) * (run.weights * abs(gains)).sum(axis=1)).sum()
    assert run.certificate.local_norm == pytest.approx(0.1 * local + math.log(K) / 0.1)


def test_late_outcomes_cost_more_than_the_bound_without_their_price():
    losses = np.repeat(np.tile([[0.0, 1.0], [1.0, 0.0], [1.0, 0.0], [0.0, 1.0]], (20, 1)), 10, axis=0)
    certificate = hr.play(losses, hr.Hedge(1.0), delay=10).certificate
    assert certificate.bound - certificate.delay_cost < certificate.regret <= certificate.bound


def forecast_duel(rule, loss, gradient, delay, seed):
    """Experts join, sleep and doze, and each outcome is the worse of 0 and 1 for the forecast."""
    rng = np.random.default_rng(seed)
    combiner = hr.Combiner(rule, loss, gradient, prior=rng.lognormal(0, 2, K))
    value, waiting, incurred, against_mean = combiner.loss.of_arrays, {}, np.zeros(K), 0.0
    for t in range(T):
        x, awake = rng.beta(0.3, 0.3, K), np.minimum(rng.uniform(-0.4, 2, K), 1).clip(0)
        awake[0], awake[1 + t // 25 :] = 1, 0
        if t % 25 == 0 and t // 25 < K:
            awake[t // 25] = 1
        f = combiner.predict(x, t, awake)
        y = float(f < 0.5 if seed % 2 else x[min(t // 25, K - 1)] > 0.5)
        awake[combiner.explain(t)[1]] = 0
        incurred += awake * (value(y, f) - value(y, x))
        against_mean += value(y, f) - value(y, np.average(x, weights=awake))
        waiting[t] = y
        while len(waiting) > (delay if t < T - 1 else 0):
            key = int(rng.choice(list(waiting)))
            combiner.update(waiting.pop(key), key)
    return incurred, against_mean, combiner.certificate()


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("rule", [*PROVEN, hr.Hedge(0.5), hr.Auto()], ids=str)
def test_bounds_hold_with_priors_sleepers_newcomers_and_outcomes_out_of_order(rule, delay):
    games = [("square", False), ("log", False), ("brier", False), ("absolute", True), ("log", True)]
    for seed, (loss, gradient) in enumerate(games, delay):
        incurred, against_mean, certificate = forecast_duel(rule, loss, gradient, delay, seed)
        assert_within(incurred, certificate)
        if isinstance(rule, hr.Auto):
            assert certificate.mean_regret == pytest.approx(against_mean)
            assert against_mean <= certificate.mean_bound


@pytest.mark.parametrize("rule", [hr.Hedge(), hr.Auto()], ids=str)
@pytest.mark.parametrize("warm_up", [0, 10, 200])
def test_the_log_loss_bound_is_tight_and_holds_for_newcomers(rule, warm_up):
    rng, combiner = np.random.default_rng(0), hr.Combiner(rule, "log")
    for t in range(warm_up):
        combiner.predict([0.3, 0.4])
        combiner.update(float(t % 10 > 0))
    for _ in range(300):
        y = float(combiner.peek([0.3, 0.4]) < 0.5) if rng.random() < 0.5 else float(rng.integers(2))
        combiner.predict([0.3, 0.4, *rng.integers(0, 2, 40), y])
        combiner.update(y)
    certificate = combiner.certificate()
    assert 0.8 * certificate.bounds["42"] < certificate.regrets["42"] <= certificate.bounds["42"] + 1e-9


def test_a_rule_that_did_well_gives_no_credit_against_a_newcomer():
    for rule in (hr.Hedge(0.05), hr.FixedShare(0.05, 1e-6), hr.AdaHedge(), hr.OGD(), hr.Auto()):
        combiner = hr.Combiner(rule, gradient=False)
        for t in range(500):
            combiner.predict([-1.0, 1.0] if t < 400 else [1.0, 1.0, 0.0, 1.0])
            combiner.update(0.0)
        certificate = combiner.certificate()
        assert 0 < certificate.regrets["2"] <= certificate.bounds["2"]


def test_fixed_share_follows_switches():
    rate, share, switches = 1.0, 0.02, 3
    losses = (np.arange(K) != (np.arange(T) * (switches + 1) // T)[:, None]) * 1.0
    stays = (T - 1 - switches) * math.log(1 / (1 - share))
    bound = ((switches + 1) * math.log(K) + switches * math.log(1 / share) + stays) / rate + rate * T / 8
    shared, plain = (
        hr.play(losses, r).predictions.sum() for r in (hr.FixedShare(rate, share), hr.Hedge(rate))
    )
    assert shared <= bound < plain


def test_linearising_competes_with_the_best_mixture():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    y = x @ [0.7, 0.3, 0.0]
    linear, plain = (hr.replay(x, y, hr.AdaHedge(), gradient=gradient) for gradient in (True, False))
    bound = max(linear.certificate.bounds.values())
    assert ((linear.predictions - y) ** 2).sum() <= bound < ((plain.predictions - y) ** 2).sum()


@pytest.mark.parametrize("beta", [0.1, 0.5, 0.9])
def test_weighted_majority_against_an_outcome_that_always_disagrees(beta):
    rng, combiner, wrong = np.random.default_rng(0), hr.Combiner(hr.WeightedMajority(beta)), np.zeros(K)
    for _ in range(T):
        votes = rng.integers(0, 2, K)
        y = 1 - combiner.predict(votes)
        combiner.update(y)
        wrong += votes != y
    most = (wrong * math.log(1 / beta) + math.log(K)) / math.log(2 / (1 + beta))
    assert_within(T - wrong, combiner.certificate())
    np.testing.assert_allclose(list(combiner.certificate().bounds.values()), most - wrong)
    absent = copy.deepcopy(combiner)
    absent.update(absent.predict([1, 0]))
    assert absent.certificate().bound is None


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rule": "ftl"}, "linear"),
        ({"rule": "mean"}, "does not learn"),
        ({"rule": "mlpoly"}, "no published bound"),
        ({"rule": "fixedshare"}, "grid"),
        ({"rule": "hedge(forget=0.1)"}, "forgets"),
        ({"rule": "hedge", "loss": lambda y, f: abs(f - y) ** 0.5, "gradient": True}, "convex"),
    ],
)
def test_no_number_without_a_proof(options, reason):
    certificate = hr.replay([[1.0, 3.0], [1.0, 4.0]], [1.0, 1.0], **options).certificate
    assert (certificate.bound, certificate.local_norm, certificate.bounds) == (None, None, {})
    assert reason in certificate.reason


def test_a_loss_that_is_not_convex_pays_through_the_measured_term():
    x, y = np.tile([-1.0, 1.0], (T, 1)), np.tile([-1.0, 1.0], T // 2)
    certificate = hr.replay(x, y, hr.Hedge(0.05), lambda y, f: min(abs(f - y), 1.0)).certificate
    assert certificate.bound - certificate.delay_cost < certificate.regret <= certificate.bound


def test_a_panel_adds_up_its_series():
    losses = np.random.default_rng(0).random((3, 50, K))
    whole, parts = hr.play(losses).certificate, [hr.play(series).certificate for series in losses]
    for name in ("regret", "bound", "rounds"):
        assert getattr(whole, name) == pytest.approx(sum(getattr(part, name) for part in parts))
    assert whole.regrets["2"] == pytest.approx(sum(part.regrets["2"] for part in parts))
