"""Rules that turn regrets into scores. Sums are recomputed from the whole history each time."""

import math

import numpy as np


class Weigher:
    def __init__(self, experts, forget=0.0):
        self.prior, self.keep, self.history = np.zeros(experts), 1 - forget, np.zeros((0, experts))

    def join(self, prior):
        """`prior` is positive for everyone who exists now."""
        self.prior = prior

    def learn(self, r):
        self.history = np.vstack([self.history, r])

    @property
    def exists(self):
        return self.prior > 0

    @property
    def pi(self):
        return self.prior / self.prior.sum()

    @property
    def log_k(self):
        return math.log(max(self.exists.sum(), 2))

    @property
    def discounts(self):
        return self.keep ** np.arange(len(self.history))[::-1]

    @property
    def regret(self):
        return self.discounts @ self.history

    @property
    def variance(self):
        return self.discounts @ self.history**2

    @property
    def peaks(self):
        return (self.discounts[:, None] * self.history**2).max(axis=0, initial=0)

    def weights(self, awake):
        p = awake * self.scores(awake > 0)
        p = p if p.sum() > 0 else awake * self.prior
        return p / p.sum()


def softmax(prior, values, among, temperature=1.0):
    """prior · exp(values / temperature), normalised `among` some. Temperature 0 picks the largest."""
    behind = np.where(among, values - values[among].max(), -np.inf)
    u = prior * (np.exp(behind / temperature) if temperature else behind == 0)
    return u / u.sum()


class Mean(Weigher):
    def scores(self, awake):
        return self.prior


class Leader(Weigher):
    def scores(self, awake):
        return self.prior * (self.regret >= self.regret[awake].max() - 1e-12)


class Exponential(Weigher):
    temperature = 0.0  # 1/η

    def scores(self, awake):
        return softmax(self.prior, self.regret, awake, self.temperature)


class Hedge(Exponential):
    def __init__(self, experts, forget=0.0, rate=None, horizon=None, span=None):
        super().__init__(experts, forget)
        self.rate, self.horizon, self.span, self.spans = rate, horizon, span, []

    def tune(self):
        if self.rate is not None:
            self.temperature = 1 / (self.rate(len(self.history) + 1) if callable(self.rate) else self.rate)
            return
        s, t = self.span or max(self.discounts * self.spans, default=0), self.discounts.sum() + 1
        rate_times_s = (
            math.sqrt(8 * self.log_k / self.horizon) if self.horizon else 2 * math.sqrt(self.log_k / t)
        )
        self.temperature = max(s / rate_times_s, self.temperature if self.keep == 1 else 0)

    def join(self, prior):
        super().join(prior)
        self.tune()

    def learn(self, r):
        super().learn(r)
        self.spans.append(np.ptp(r[self.exists]))
        self.tune()


class AdaHedge(Exponential):
    gaps = 0.0

    def learn(self, r):
        if self.keep < 1:
            self.gaps *= self.keep
            self.temperature = self.gaps / self.log_k
        q = softmax(self.prior, self.keep * self.regret, self.exists, self.temperature)
        top = r[q > 0].max()
        if self.temperature:
            top += self.temperature * math.log(q[q > 0] @ np.exp((r[q > 0] - top) / self.temperature))
        self.gaps += max(top - q @ r, 0)
        self.temperature = max(self.temperature, self.gaps / self.log_k)
        super().learn(r)


class FixedShare(Weigher):
    def __init__(self, experts, forget=0.0, rate=None, share=None):
        super().__init__(experts, forget)
        self.temperature, self.share, self.u = 1 / rate if rate else 0.0, share, np.zeros(experts)

    def join(self, prior):
        self.u = np.where(self.exists, self.u * self.prior.sum(), prior) / prior.sum()
        super().join(prior)

    def scores(self, awake):
        return self.u

    def learn(self, r):
        v = softmax(self.u**self.keep * self.pi ** (1 - self.keep), r, self.exists, self.temperature)
        self.u = self.share * self.pi + (1 - self.share) * v


def ratio(a, b):
    return np.divide(a, b, out=np.zeros(len(b)), where=b > 0)


class MLPoly(Weigher):
    def scores(self, awake):
        return self.prior * ratio(np.maximum(self.regret, 0), self.peaks.max() + self.variance)


class MLEWA(Weigher):
    def scores(self, awake):
        return softmax(self.prior, self.regret * np.sqrt(ratio(self.log_k, self.variance)), awake)


class BOA(Weigher):
    q, variance = 0.0, np.zeros(1)

    @property
    def eta(self):
        return np.sqrt(ratio(1.0, 2.2 * self.variance))

    def scores(self, awake):
        tried = awake & (self.variance > 0)
        if not tried.any():
            return self.prior
        shares = softmax(self.prior * self.eta, self.eta * self.q, tried)
        return np.where(tried, self.prior[tried].sum() * shares, self.prior)

    def learn(self, r):
        keep = np.where(r != 0, self.keep, 1)
        self.variance = keep * self.variance + r**2
        self.q = keep * self.q + r - self.eta * r**2


class MLProd(Weigher):
    q, eta = 0.0, None

    def retune(self):
        if self.history.any():
            with np.errstate(divide="ignore"):
                cap = 1 / (2 * np.sqrt(self.peaks))
            eta = np.minimum(cap, np.sqrt(self.log_k / (self.peaks.max() + self.variance)))
            self.q, self.eta = self.q * (1 if self.eta is None else eta / self.eta), eta

    def join(self, prior):
        super().join(prior)
        self.retune()

    def scores(self, awake):
        return self.prior if self.eta is None else softmax(self.prior * self.eta, self.q, awake)

    def learn(self, r):
        super().learn(r)
        self.retune()
        if self.eta is not None:
            self.q = self.keep * self.q + np.log1p(self.eta * r)


def project(v):
    """The nearest point of the simplex, by sorting."""
    ranked = np.sort(v)[::-1]
    levels = (np.cumsum(ranked) - 1) / np.arange(1, len(v) + 1)
    return np.maximum(v - levels[ranked > levels][-1], 0)


class OGD(Weigher):
    squares = 0.0

    def join(self, prior):
        super().join(prior)
        if not self.squares:
            self.point = self.pi

    def scores(self, awake):
        return np.where(self.point > 1e-14, self.point, 0)

    def learn(self, r):
        step = r[self.exists] - r[self.exists].mean()
        self.squares = self.keep * self.squares + step @ step
        self.point = self.keep * self.point + (1 - self.keep) * self.pi
        if step.any():
            self.point[self.exists] = project(self.point[self.exists] + step / math.sqrt(self.squares))
