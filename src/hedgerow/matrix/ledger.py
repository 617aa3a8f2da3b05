"""The rate schedule and the regret bound, shared by the exact and the sketched learner."""

import math
from dataclasses import dataclass, replace
from typing import Self

from hedgerow import checks
from hedgerow.errors import InputError


@dataclass(frozen=True)
class Ledger:
    """The running terms of the bound  entropy/η_T + Σ min(s_t, curvature · η_t · s_t²).

    s_t is the spread λmax − λmin of round t's gain. The bound holds for any non-increasing rates.
    The exact learner has entropy ln n and curvature 1/8, by the Golden–Thompson inequality and
    Hoeffding's lemma. The sketch has ln 4n and 3/8.
    """

    entropy: float
    curvature: float
    fixed_rate: float | None = None
    horizon: int | None = None
    span: float | None = None
    rounds: int = 0
    widest: float = 0.0
    last_rate: float = math.inf
    gaps: float = 0.0
    earned: float = 0.0

    @classmethod
    def opened(
        cls, entropy: float, curvature: float, rate: float | None, horizon: int | None, span: float | None
    ) -> Self:
        """An empty ledger, with the user's settings checked."""
        if rate is not None and (horizon is not None or span is not None):
            raise InputError("horizon and span only serve to choose a rate: give them or rate, not both")
        return cls(
            entropy,
            curvature,
            None if rate is None else checks.number("rate", rate, 0),
            None if horizon is None else checks.whole("horizon", horizon, 1),
            None if span is None else checks.number("span", span, 0),
        )

    @property
    def adapts(self) -> bool:
        """Whether the rate depends on the spreads seen."""
        return self.fixed_rate is None and self.span is None

    @property
    def rate(self) -> float:
        """The rate of the coming round. It is infinite while no gain has favoured any direction."""
        return self._rate_for(self.widest)

    @property
    def bound(self) -> float:
        return self.entropy / self.last_rate + self.gaps

    def _rate_for(self, widest: float) -> float:
        if self.fixed_rate is not None:
            return self.fixed_rate
        width = self.span or widest
        if width == 0 or self.entropy == 0:
            return math.inf
        return math.sqrt(self.entropy / self.curvature / (self.horizon or 2 * (self.rounds + 1))) / width

    def after(self, earned: float, spread: float) -> Self:
        """The ledger one round later."""
        # Until some gain has a spread, every rate gives the same policy, so this round may set it.
        rate = self._rate_for(self.widest or spread)
        gaps = self.gaps + (spread * min(1.0, self.curvature * rate * spread) if spread else 0.0)
        if not math.isfinite(gaps + abs(self.earned + earned)):
            raise overflow()
        return replace(
            self,
            rounds=self.rounds + 1,
            widest=max(self.widest, spread),
            last_rate=rate,
            gaps=gaps,
            earned=self.earned + earned,
        )


def overflow() -> InputError:
    return InputError("with this round the total gain would overflow double precision: use a larger unit")
