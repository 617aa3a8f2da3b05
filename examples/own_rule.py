"""A rule of your own: regret matching, which weighs each expert by the positive part of its regret.

The state is compiled, so its methods keep to the subset of NumPy in docs/architecture.md; with
HEDGEROW_INTERPRET=1 they run as plain Python, where print and pdb work. Sleeping experts, late outcomes,
panels and saving come from the engine.
"""

from dataclasses import dataclass

import numpy as np

import hedgerow as hr
from hedgerow.lanes import Vector
from hedgerow.testing import check_rule


class Matching(hr.Weigher):
    regret: Vector  # one number per expert, starting at 0

    def score(self, awake: Vector, scores: Vector) -> None:
        scores[:] = self.prior * np.maximum(self.regret, 0.0)

    def learn(self, regret: Vector) -> None:
        self.regret += regret

    def fade(self) -> None:
        self.regret *= 1.0 - self.forget


@dataclass(frozen=True)
class RegretMatching(hr.Rule):
    state = Matching
    linearised = True


def by_hand(forecasts: np.ndarray, outcomes: np.ndarray) -> list[float]:
    """The same rule under square loss, written plainly."""
    regret, predictions = np.zeros(forecasts.shape[1]), []
    for row, y in zip(forecasts, outcomes, strict=True):
        awake = ~np.isnan(row)
        scores = np.maximum(regret[awake], 0)
        f = np.average(row[awake], weights=scores if scores.any() else None)
        if not np.isnan(y):
            regret[awake] += 2 * (f - y) * (f - row[awake])
        predictions.append(f)
    return predictions


if __name__ == "__main__":
    check_rule(RegretMatching(), reference=by_hand)
    print("RegretMatching keeps the contract")
    print(hr.replay([[1.0, 3.0], [2.0, 4.0]], [1.2, 2.1], rule="regret-matching").predictions)
