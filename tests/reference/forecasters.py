"""Forecasters, and the protocol that they play: sleeping, priors, late outcomes and newcomers."""

import math
from dataclasses import asdict

import numpy as np

from reference import weighers
from reference.losses import LOSSES

PLAIN = {"FollowTheLeader": weighers.Leader} | {
    name: getattr(weighers, name)
    for name in ("Mean", "Hedge", "AdaHedge", "FixedShare", "MLPoly", "MLEWA", "MLProd", "BOA", "OGD")
}
LINEARISED = ("MLPoly", "MLEWA", "MLProd", "BOA", "OGD")


def regrets(loss, gradient, y, f, x, awake):
    value, slope = loss
    each = (lambda x: slope(y, f) * (f - x)) if gradient else (lambda x: value(y, f) - value(y, x))
    return np.array([a * each(x) if a else 0.0 for x, a in zip(x, awake, strict=True)])


def mix(weigher, x, awake):
    p = weigher.weights(awake)
    return x[p > 0][0] if np.ptp(x[p > 0]) == 0 else p @ x


class Mixture:
    def __init__(self, weigher, loss, gradient):
        self.weigher, self.loss, self.gradient, self.join = weigher, loss, gradient, weigher.join

    def issue(self, x, awake):
        """The forecast, and whatever else must be remembered."""
        return mix(self.weigher, x, awake), None

    def learn(self, x, awake, f, memo, y, delay):
        self.weigher.learn(regrets(self.loss, self.gradient, y, f, x, awake))


class Majority(Mixture):
    def issue(self, x, awake):
        return float(mix(self.weigher, x, awake) >= 0.5 - 1e-12), None


class Median(Mixture):
    def issue(self, x, awake):
        return np.median(x[awake > 0]), None


class Grid:
    """AdaHedge over `members`, each of whose temperature is its heat times the average range of regrets."""

    def __init__(self, members, heats, forget, loss, gradient):
        self.members, self.heats, self.loss, self.gradient = members, heats, loss, gradient
        self.all, self.spans = np.ones(len(members)), []
        self.chooser = weighers.AdaHedge(len(members), forget)
        self.chooser.join(self.all)

    def join(self, prior):
        for member in self.members:
            member.join(prior)

    def issue(self, x, awake):
        proposals = np.array([mix(member, x, awake) for member in self.members])
        return mix(self.chooser, proposals, self.all), proposals

    def learn(self, x, awake, f, proposals, y, delay):
        self.chooser.learn(regrets(self.loss, False, y, f, proposals, self.all))
        self.spans.append(np.ptp(regrets(self.loss, self.gradient, y, f, x, awake)[self.members[0].exists]))
        for member, heat, proposal in zip(self.members, self.heats, proposals, strict=True):
            if heat:
                member.temperature = heat * np.average(self.spans, weights=self.chooser.discounts)
            member.learn(regrets(self.loss, self.gradient, y, proposal, x, awake))


class Ridge:
    """Bayesian regression of the mean's error on the deviations from it, and on its level. Square loss."""

    def __init__(self, experts, penalty, forget):
        self.penalty, self.keep, self.errors, self.levels, self.rounds = penalty, 1 - forget, 0.0, 0.0, 0.0
        self.beta, self.covariance = np.zeros(experts + 1), np.eye(experts + 1)

    def join(self, prior):
        self.prior = prior

    def features(self, x, awake):
        mean = np.average(x, weights=awake * self.prior)
        level = mean * math.sqrt(self.errors / (self.errors + self.levels)) if self.errors else 0.0
        return mean, np.append(awake * (x - mean), level)

    def issue(self, x, awake):
        mean, features = self.features(x, awake)
        return mean + self.beta @ features, None

    def learn(self, x, awake, f, memo, y, delay):
        mean, _ = self.features(x, awake)
        self.rounds = self.keep * self.rounds + 1
        self.errors = self.keep * self.errors + (y - mean) ** 2
        self.levels = self.keep * self.levels + mean**2
        _, z = self.features(x, awake)
        noise = self.penalty * (1 + delay) * self.errors / self.rounds
        precision = np.linalg.inv(self.covariance)
        covariance = np.linalg.inv(precision + np.outer(z, z) / noise)
        self.beta = self.keep * covariance @ (precision @ self.beta + z * (y - mean) / noise)
        self.covariance = self.keep**2 * covariance + (1 - self.keep**2) * np.eye(len(z))


def forecaster(rule, experts, loss, gradient):
    """The reference for one of hedgerow's rule objects, of which only the name and parameters are read."""
    name, given = type(rule).__name__, asdict(rule)
    gradient, forget = name in LINEARISED if gradient is None else gradient, rule.forget
    heats = [4.0**power for power in range(-2, 6)]
    if name == "Ridge":
        return Ridge(experts, **given)
    if name == "Median":
        return Median(weighers.Mean(experts), loss, gradient)
    if name == "WeightedMajority":
        return Majority(weighers.Hedge(experts, forget, -math.log(rule.beta)), LOSSES["absolute"], gradient)
    if name == "TunedHedge":
        return Grid([weighers.Exponential(experts, forget) for _ in heats], heats, forget, loss, gradient)
    if name == "FixedShare" and None in (rule.rate, rule.share):
        shares = [1e-4, 3e-3, 0.03, 0.2] if rule.share is None else [rule.share]
        grid = [(heat, share) for heat in ([0] if rule.rate else heats) for share in shares]
        members = [weighers.FixedShare(experts, forget, rule.rate, share) for _, share in grid]
        return Grid(members, [heat for heat, _ in grid], forget, loss, gradient)
    return Mixture(PLAIN[name](experts, **given), loss, gradient)


def replay(
    forecasts, outcomes, rule, loss="square", gradient=None, delay=0, awake=1.0, prior=1.0, joining=False
):
    """The predictions. With `joining`, an expert exists only from its first forecast."""
    levels = np.where(np.isnan(forecasts), 0.0, awake)
    x, experts = np.where(levels > 0, forecasts, 0.0), forecasts.shape[1]
    player, exists, issued, learned = (
        forecaster(rule, experts, LOSSES[loss], gradient),
        np.zeros(experts),
        [],
        0,
    )
    for t in range(len(x)):
        now = (levels[: t + 1] > 0).any(axis=0) | (not joining)
        if (now != exists).any():
            exists = now
            player.join(exists * np.asarray(prior))
        issued.append((*(player.issue(x[t], levels[t]) if levels[t].any() else (np.nan, None)), learned))
        if (s := t - delay) >= 0 and levels[s].any() and not np.isnan(outcomes[s]):
            f, memo, before = issued[s]
            player.learn(x[s], levels[s], f, memo, outcomes[s], learned - before)
            learned += 1
    return np.array([f for f, _, _ in issued])
