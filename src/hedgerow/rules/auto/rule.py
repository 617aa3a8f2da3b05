"""The default rule's settings and its certificate."""

import math
from dataclasses import dataclass, replace
from typing import Any

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rules.auto.memory import RATES
from hedgerow.rules.auto.stack import CHOICE_PRIOR, SHARES
from hedgerow.rules.auto.top import Top
from hedgerow.rules.auto.tuning import TUNING, tune
from hedgerow.rules.exponential import exponential_proof
from hedgerow.rules.forecaster import Forecaster
from hedgerow.rules.rule import Proof, Rule


@dataclass(frozen=True)
class Auto(Rule):
    """The default: several rules blended, corrected for recent errors, and guarded against typing errors.

    Its weights add up to 1, and the weighted sum plus a correction is the forecast.

    Attributes:
        inside: Keep the forecast within the range of the experts'.
        correct: False leaves out the correction, so that the forecast is a weighted average.
        pool: Whether the series of a table, and the levels of a quantile forecast, learn from each other.
    """

    inside: bool = False
    correct: bool = True
    pool: bool = True
    plays_games = convex_weights = False

    def __post_init__(self) -> None:
        if self.forget:
            raise InputError("auto chooses for itself how much to forget")
        for name in ("inside", "correct", "pool"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}")

    def forecaster(self, loss: Loss) -> type[Forecaster]:
        return Top

    def start(self, forecaster: Any, loss: Loss) -> None:
        stack = forecaster.stack
        forecaster.stays_inside, stack.corrects = self.inside, self.correct
        forecaster.memory.rates[: len(RATES)] = stack.memory.rates[: len(RATES)] = RATES
        for weigher in (stack.smooth, stack.sparse, stack.blender, stack.hedger):
            weigher.forget = TUNING["slow_forget"]
        stack.leader.forget = TUNING["quick_forget"]
        stack.blender.prior, stack.blender.log_count = 1.0, math.log(stack.blender.width)
        stack.hedger.prior = stack.hedger.q = CHOICE_PRIOR
        stack.hedger.mass = stack.hedger.q_total = sum(CHOICE_PRIOR)
        stack.shares[: len(SHARES)] = SHARES
        if loss.mixable_rate:
            forecaster.last.is_fixed, forecaster.last.temperature = True, 1.0 / loss.mixable_rate

    def equip(self, context: Any) -> None:
        tune(context.tuning)
        context.everyone = 1.0

    def prove(self, streams: Any, loss: Loss, linearised: bool) -> Proof:
        last = streams.forecaster.last
        proof = exponential_proof(last, (streams.late == 0) & bool(loss.mixable_rate))
        reason = f"the last layer's {proof.reason}"
        return replace(
            proof, bounds=proof.bounds[:, :-2], reason=reason, mean=(last.regret[:, -2], proof.bounds[:, -2])
        )
