"""What a run can prove about itself."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Certificate:
    """The regret of a run and the bound that a theorem gives for it.

    Attributes:
        regret: Total loss beyond the best expert's, over the rounds in which that expert was awake.
            It is negative when the learner beat every expert.
        bound: A proven upper limit on `regret`, or None where no proof covers what was run.
        reason: The theorem behind `bound`, or why there is none.
        rounds: The number of outcomes learned.
        local_norm: The local-norm bound on `regret`, or None if its conditions did not hold.
        delay_cost: The part of `bound` that is the measured price of late outcomes.
        regrets: The regret against each expert.
        bounds: The bound against each expert. Empty when `bound` is None.
        mean_regret: For the default rule, the regret against the plain mean of the experts.
        mean_bound: The bound on that.
    """

    regret: float
    bound: float | None
    reason: str
    rounds: int = 0
    local_norm: float | None = None
    delay_cost: float = 0.0
    regrets: dict[str, float] = field(default_factory=dict, repr=False)
    bounds: dict[str, float] = field(default_factory=dict, repr=False)
    mean_regret: float | None = field(default=None, repr=False)
    mean_bound: float | None = field(default=None, repr=False)

    def __str__(self) -> str:
        limit = "no bound" if self.bound is None else f"at most {self.bound:.6g}"
        return f"regret {self.regret:.6g} after {self.rounds:,} rounds; {limit} ({self.reason})"
