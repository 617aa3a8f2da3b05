"""Hedge: exponential weights with a fixed, known-horizon, anytime or scheduled rate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hedgerow import checks
from hedgerow.errors import InputError
from hedgerow.lanes import Vector, sqrt, total
from hedgerow.losses import Loss
from hedgerow.rules.exponential import Exponential, exponential_proof
from hedgerow.rules.forecaster import Context, Forecaster, Mixture, Round
from hedgerow.rules.ledger import surprise
from hedgerow.rules.rule import Proof, Rule
from hedgerow.rules.weigher import faded

_CHECKED_RATES = 1000


class Tuned(Exponential):
    """η = √(8 ln K / T)/s if the horizon T is known, else 2√(ln K / t)/s; unless it is given."""

    is_given: int
    horizon: float
    given_span: float
    widest: float

    def fade(self) -> None:
        self.regret[:] = faded(self.regret, self.forget)
        self.rounds, self.widest = faded(self.rounds, self.forget), faded(self.widest, self.forget)

    def retune(self, span: float) -> None:
        if self.is_given:
            return
        if span > self.widest:  # as a branch, unlike max, it lets the next round start at once
            self.widest = span
        length = self.horizon / 8.0 if self.horizon else (self.rounds + 1.0) / 4.0
        wanted = (self.given_span or self.widest) * sqrt(length / self.log_count)
        self.temperature = wanted if self.forget else max(self.temperature, wanted)


class Steady(Tuned):
    """At a rate that never changes. Keeps the local-norm sum, Σ ‖g‖∞ ⟨q, |g|⟩, and whether η g ≤ 1 failed."""

    shift: float  # the regrets less the gains g
    local_norm: float
    too_large: int

    def audit(self, regret: Vector, low: float, high: float) -> None:
        shift = self.shift
        self.local_norm += max(high - shift, shift - low) * (
            total(self.q * abs(regret - shift)) / self.q_total
        )
        self.too_large |= high - shift > self.temperature * (1.0 + 1e-12)


class FixedRate(Mixture):
    weigher: Steady

    def before_update(self, round: Round, context: Context) -> None:
        self.weigher.shift = 0.0 if context.row_loss.linearised else context.loss


class Following(Exponential):
    next_rate: float

    def retune(self, span: float) -> None:
        if self.next_rate > 0.0:
            self.temperature = max(self.temperature, 1.0 / self.next_rate)


class Scheduled(Mixture):
    weigher: Following

    def before_update(self, round: Round, context: Context) -> None:
        self.weigher.next_rate = context.next_rate


@dataclass(frozen=True)
class Hedge(Rule):
    """Exponential weights, p ∝ π exp(η R). On forecasts, the exponentially weighted average forecaster.

    With no arguments the rate is 2√(ln K / t)/s, where s is the widest range of a round's losses so
    far, so the weights do not depend on the unit. Under log loss it is 1, which is Bayes' rule.

    Attributes:
        rate: A fixed η, or a non-increasing function of the round t = 1, 2, ...
        horizon: The number of rounds T, if known. The rate is then √(8 ln K / T)/s.
        span: The range s of a round's losses, if known.
    """

    rate: float | Callable[[float], float] | None = None
    horizon: int | None = None
    span: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None and (self.horizon, self.span) != (None, None):
            raise InputError("horizon and span only serve to choose a rate: give them or a rate, not both")
        if callable(self.rate):
            _check_schedule(self.rate)
        elif self.rate is not None:
            checks.number("rate", self.rate, 0)
        if self.horizon is not None:
            checks.whole("horizon", self.horizon, 1)
        if self.span is not None:
            checks.number("span", self.span, 0)

    def _rate(self, loss: Loss) -> float | Callable[[float], float] | None:
        untuned = (self.rate, self.horizon, self.span) == (None, None, None)
        return 1.0 if untuned and loss.mixable_rate == 1.0 else self.rate

    def forecaster(self, loss: Loss) -> type[Forecaster]:
        rate = self._rate(loss)
        if rate is None:
            return FixedRate if self.horizon and self.span else Mixture.of(weigher=Tuned)
        return Scheduled if callable(rate) else FixedRate

    def start(self, forecaster: Any, loss: Loss) -> None:
        super().start(forecaster, loss)
        weigher, rate = forecaster.weigher, self._rate(loss)
        if rate is None:
            weigher.horizon, weigher.given_span = self.horizon or 0, self.span or 0
        elif callable(rate):
            weigher.temperature = 1.0 / rate(1.0)
        else:
            weigher.is_given, weigher.temperature = True, 1.0 / rate

    def prove(self, streams: Any, loss: Loss, linearised: bool) -> Proof:
        mixture, rate = streams.forecaster, self._rate(loss)
        is_mixable = isinstance(rate, int | float) and rate <= loss.mixable_rate and not linearised
        proof = exponential_proof(mixture.weigher, is_mixable & (streams.late == 0))
        if not isinstance(mixture, FixedRate):
            return proof
        temperature: Any = mixture.weigher.last_temperature + math.ulp(0.0)
        rest: Any = mixture.weigher.local_norm / temperature + proof.costs["delay_cost"][:, 0]
        rest[mixture.weigher.too_large != 0] = np.nan
        return replace(proof, local_norm=temperature[:, None] * surprise(mixture.weigher) + rest[:, None])


def _check_schedule(schedule: Callable[[float], float]) -> None:
    previous = math.inf
    for t in range(1, _CHECKED_RATES + 1):
        try:
            given = schedule(float(t))
        except Exception as error:
            raise InputError(f"the schedule gave no rate for round {t} ({error!r})") from error
        rate = checks.number(f"the scheduled rate of round {t}", given, 0)
        if rate > previous:
            raise InputError(f"a schedule must not increase, but the rate of round {t} is above the last")
        previous = rate
