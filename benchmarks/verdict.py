"""How often the verdict finds a difference where there is none, and how often it finds one that is there.

Usage: python benchmarks/verdict.py [TRIALS]
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow import Square
from hedgerow.results.evidence import Evidence
from hedgerow.results.verdict import Verdict


class Design(NamedTuple):
    """Errors add up over the horizon. All series have the share `shared` of their variance in common."""

    series: int
    origins: int  # that are judged
    horizons: int
    step: int
    shared: float = 0.0
    tails: float = 100.0  # degrees of freedom
    spikes: float = 1.0  # the share of origins that hold all of the combination's own error


DESIGNS = {
    "One series, 12 origins": Design(1, 12, 1, 1),
    "One series, 300 origins": Design(1, 300, 1, 1),
    "The same, with heavy tails": Design(1, 300, 1, 1, tails=3),
    "The same, if the combination errs seldom but far": Design(1, 300, 1, 1, spikes=0.1),
    "One series, 100 origins, 12 overlapping horizons": Design(1, 100, 12, 1),
    "50 related series, 30 origins, 4 overlapping horizons": Design(50, 30, 4, 1, 0.5),
    "100 series, 3 windows": Design(100, 2, 6, 6),
    "100 related series, 3 windows": Design(100, 2, 6, 6, 0.5),
    "100 series, 4 windows": Design(100, 3, 6, 6),
    "100 related series, 4 windows": Design(100, 3, 6, 6, 0.5),
    "100 series, 8 windows": Design(100, 7, 6, 6),
    "100 related series, 8 windows": Design(100, 7, 6, 6, 0.5),
}


def errors(design, rng):
    """One for each series, origin and horizon."""
    times = design.origins * design.step + design.horizons
    shocks = rng.standard_t(design.tails, (design.series + 1, times))
    walks = (np.sqrt(design.shared) * shocks[0] + np.sqrt(1 - design.shared) * shocks[1:]).cumsum(axis=1)
    origins = np.arange(design.origins)[:, None] * design.step
    return (walks[:, origins + np.arange(1, design.horizons + 1)] - walks[:, origins]).ravel()


def conclusions(design, gain, trials, baselines=1):
    """Half of each forecaster's error variance is its own. The combination's errors are `gain` smaller.

    A false "helped" is likeliest if the mean and the median are one, and a false "hurt" if they are two.
    """
    rng, found = np.random.default_rng(0), Counter()
    series, origin, horizon = np.mgrid[: design.series, : design.origins, : design.horizons].reshape(3, -1)
    origin = origin * design.step
    keys = pl.DataFrame({"origin": origin, "cutoff": origin, "time": origin + horizon + 1})
    for _ in range(trials):
        common, sizes = errors(design, rng), rng.lognormal(0, 3, design.series)[series]
        own = [errors(design, rng) for _ in range(3)]
        own[0] *= (rng.random(design.origins) < design.spikes)[origin // design.step] / np.sqrt(design.spikes)
        losses = [
            (sizes * (common + one) * size) ** 2 for one, size in zip(own, (1 - gain, 1, 1), strict=True)
        ]
        losses[2] = losses[baselines]
        evidence = Evidence.of(keys, series, np.ones(len(series), bool), losses, None)
        found[Verdict.of(evidence, Square()).conclusion] += 1 / trials
    return found


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print('| Table | False "helped" | False "hurt" | Finds a gain of 10% | Of 30% |\n|---|---|---|---|---|')
    for name, design in DESIGNS.items():
        none, small, large = (conclusions(design, gain, trials) for gain in (0.0, 0.1, 0.3))
        false = f"{none['helped']:.1%} | {conclusions(design, 0.0, trials, 2)['hurt']:.1%}"
        print(f"| {name} | {false} | {small['helped']:.0%} | {large['helped']:.0%} |")
