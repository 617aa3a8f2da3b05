"""Follow the leader."""

import math
from dataclasses import dataclass

from hedgerow.lanes import Vector, largest, where
from hedgerow.rules.rule import Rule
from hedgerow.rules.weigher import Weigher, faded


class Leader(Weigher):
    rounding: float  # regrets this close are tied, so the unit cannot break a tie
    regret: Vector

    def score(self, awake: Vector, scores: Vector) -> None:
        lead = largest(where(awake > 0.0, self.regret, -math.inf))
        scores[:] = where(self.regret >= lead - self.rounding, self.prior, 0.0)

    def fade(self) -> None:
        self.regret[:] = faded(self.regret, self.forget)
        self.rounding = faded(self.rounding, self.forget)

    def learn(self, regret: Vector) -> None:
        self.regret += regret
        self.rounding += 1e-14 * largest(abs(regret))


@dataclass(frozen=True)
class FollowTheLeader(Rule):
    """All weight on the best expert so far; ties share it. A baseline."""

    state = Leader
    unproven = "follow the leader has no bound: on alternating losses its regret is linear"
