"""Each loss as a pair: its value and its slope in the forecast."""

import math

import numpy as np


def pinball(tau):
    return lambda y, f: ((y < f) - tau) * (f - y), lambda y, f: float(y < f) - tau


def huber(delta):
    def value(y, f):
        return (f - y) ** 2 / 2 if abs(f - y) <= delta else delta * (abs(f - y) - delta / 2)

    return value, lambda y, f: np.clip(f - y, -delta, delta)


SQUARE = lambda y, f: (f - y) ** 2, lambda y, f: 2 * (f - y)
LOSSES = {
    "square": SQUARE,
    "brier": SQUARE,
    "absolute": (lambda y, f: abs(f - y), lambda y, f: np.sign(f - y)),
    "pinball(0.8)": pinball(0.8),
    "huber(0.7)": huber(0.7),
    "percentage": (lambda y, f: abs((f - y) / y), lambda y, f: np.sign(f - y) / abs(y)),
    "log": (
        lambda y, f: -y * math.log(f) - (1 - y) * math.log(1 - f),
        lambda y, f: (f - y) / (f * (1 - f)),
    ),
}
