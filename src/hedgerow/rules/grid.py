"""Self-tuning: run a rule at many settings, and let AdaHedge weigh the results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from hedgerow.lanes import Count, Vector, Width
from hedgerow.losses import Loss
from hedgerow.rules.adahedge import Adaptive
from hedgerow.rules.exponential import Exponential
from hedgerow.rules.forecaster import Context, Forecaster, Round
from hedgerow.rules.ledger import Accountable
from hedgerow.rules.rule import Rule
from hedgerow.rules.weigher import faded

TEMPERATURES = 4.0 ** np.arange(-2, 6)  # in units of the average range of a round's regrets
UNPROVEN = "the bounds for fixed parameters do not cover a grid whose rates follow the data's scale"
_MOST = 32


class GridRound(Round):
    proposals: Annotated[Vector, Width(_MOST)]


class Grid(Forecaster):
    tailored_from = float("inf")
    round_type = GridRound

    spans: float
    rounds: float
    members: Annotated[Sequence[Accountable], Count(_MOST)]
    heat: Annotated[Vector, Width(_MOST)]  # each member's temperature per unit of scale; 0 if it is fixed
    used: Annotated[Vector, Width(_MOST)]
    shares: Annotated[Vector, Width(_MOST)]
    chooser: Annotated[Adaptive, Width(_MOST)]

    def admit(self, prior: Vector) -> None:
        self.chooser.admit(self.used)
        for m in range(len(self.members)):
            self.members[m].admit(prior)

    def issue(self, round: GridRound, context: Context, weights: Vector) -> float:
        for m in range(len(self.members)):
            member = self.members[m]
            round.proposals[m] = member.mix(round.x, round.awake, member.work)
        forecast = self.chooser.mix(round.proposals, self.used, self.shares)
        weights[:] = 0.0
        for m in range(len(self.members)):
            weights += self.shares[m] * self.members[m].work
        return forecast

    def learn(self, round: GridRound, context: Context) -> None:
        y, forget = context.outcome, self.chooser.forget
        self.spans = faded(self.spans, forget) + self.members[0].span_of(context.regret)
        self.rounds = faded(self.rounds, forget) + 1.0
        for m in range(len(self.members)):
            member = self.members[m]
            if self.heat[m] > 0.0:
                member.temperature = self.heat[m] * self.spans / self.rounds
            context.chosen_regrets(context.work, y, round.proposals[m], round.x, round.awake)
            member.update(context.work)
        context.plain_regrets(self.shares, y, round.forecast, round.proposals, self.used)
        self.chooser.update(self.shares)


def grid_of(member: type[Accountable], size: int) -> type[Grid]:
    return Grid.of(members=Annotated[Sequence[member], Count(size)])  # type: ignore[valid-type]


def start_grid(grid: Any, heats: Sequence[float], forget: float) -> None:
    grid.chooser.forget = forget
    grid.heat[: len(heats)], grid.used[: len(heats)] = heats, 1.0
    for member in grid.members:
        member.forget = forget


@dataclass(frozen=True)
class TunedHedge(Rule):
    """Hedge at eight rates, each 4 times the next and tied to the data's scale, weighed by AdaHedge."""

    unproven = UNPROVEN

    def forecaster(self, loss: Loss) -> type[Forecaster]:
        return grid_of(Exponential, len(TEMPERATURES))

    def start(self, forecaster: Any, loss: Loss) -> None:
        start_grid(forecaster, list(TEMPERATURES), self.forget)
