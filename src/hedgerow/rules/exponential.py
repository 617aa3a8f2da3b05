"""Exponential weights on cumulative regret, at a temperature that a subclass chooses."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.arrays import Flags, Floats
from hedgerow.lanes import Vector, exp, largest, total, where
from hedgerow.losses.row_loss import TINY
from hedgerow.rules.ledger import Accountable, ledger_proof, surprise
from hedgerow.rules.rule import Proof
from hedgerow.rules.weigher import exponentiate, faded


class Exponential(Accountable):
    """q ∝ π exp(R / temperature). Only sums are kept, so no weight ever underflows for good."""

    rounds: float
    last_temperature: float  # the one in force when the latest round was learned
    lead: float  # near the largest of R
    carried: float  # the largest R that a lane had when its prior grew
    q_total: float
    regret: Vector
    q: Vector  # not normalised

    def retune(self, span: float) -> None:
        """Raise the temperature for the next round, given the range of this round's regrets."""

    def audit(self, regret: Vector, low: float, high: float) -> None:
        """A hook for further sums, given the regrets' extremes."""

    def refresh(self) -> None:
        """Compute q. The old lead nearly always serves, and using it spares a wait for the new one."""
        regret, rate = where(self.prior > 0.0, self.regret, -math.inf), 1.0 / (self.temperature + TINY)
        for _ in range(2):
            self.q[:] = self.prior * exp((regret - self.lead) * rate)
            self.q_total = total(self.q)
            if 1e-13 * self.mass < self.q_total < 1e13 * self.mass:
                break
            self.lead = largest(regret)

    def welcome(self, added: Vector) -> None:
        """Mass added to a lane pulls the potential toward that lane's regret, and no further."""
        self.carried = max(self.carried, largest(where(added > 0.0, self.regret, 0.0)))
        self.drift = max(self.drift, 0.0, self.carried - self.slack)
        self.retune(0.0)
        self.refresh()

    def score(self, awake: Vector, scores: Vector) -> None:
        scores[:] = self.q

    def fall_back(self, awake: Vector, scores: Vector) -> None:
        top = largest(where(awake > 0.0, self.regret, -math.inf))
        scores[:] = (self.regret - top) / (self.temperature + TINY)
        exponentiate(scores, awake > 0.0)
        scores *= self.prior

    def fade(self) -> None:
        self.regret[:] = faded(self.regret, self.forget)

    def learn(self, regret: Vector) -> None:
        self.regret += regret
        low, high = self.extremes(regret)
        self.charge(total(self.q * regret) / self.q_total, high - low)
        self.audit(regret, low, high)
        self.rounds += 1.0
        self.last_temperature = self.temperature
        self.retune(high - low)
        self.refresh()


def exponential_proof(weigher: Any, is_mixable: Flags) -> Proof:
    """The bound for non-increasing rates. Where the loss is exp-concave at a fixed rate and outcomes
    were on time, the potential never rises, and only the first term remains."""
    head = weigher.last_temperature[:, None] * surprise(weigher)
    gaps = np.clip(_potential(weigher) - weigher.drift, 0.0, weigher.slack)
    proof = ledger_proof(
        weigher, head, "exponential weights: ln(1/π)/η + the gaps + the measured costs", gaps
    )
    if np.all(is_mixable):
        proof = replace(proof, reason="exponential weights on an exp-concave loss: ln(1/π)/η")
    bounds = np.where(is_mixable[:, None], head + weigher.carried[:, None], proof.bounds)
    return replace(
        proof, bounds=bounds, costs={"delay_cost": ~is_mixable[:, None] * proof.costs["delay_cost"]}
    )


def _potential(weigher: Any) -> Floats:
    """(1/η) ln Σ π exp(ηR), rounded up. Less the drift, it is the sum of the gaps as they were."""
    regret = np.where(weigher.prior > 0, weigher.regret, -np.inf)
    lead, temperature = np.nan_to_num(regret.max(axis=1), neginf=0.0), weigher.last_temperature + TINY
    with np.errstate(over="ignore"):
        mass = (weigher.prior * np.exp((regret - lead[:, None]) / temperature[:, None])).sum(axis=1)
    potential = lead + temperature * np.log((mass + TINY) / (weigher.mass + TINY))
    return np.asarray(potential + 1e-9 * (abs(lead) + temperature))
