"""From the states of finished streams to a certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.certificate import Certificate
from hedgerow.engine.method import Method
from hedgerow.rules.rule import Proof

FACTS = ("rounds", "regret", "bound", "delay_cost", "local_norm", "mean_regret", "mean_bound")


@dataclass(frozen=True)
class Tally:
    """What is kept of some streams once their states are gone. NaN stands where there is no proof.

    Attributes:
        facts: For each stream, the `FACTS`, against its own best expert.
        weights: For each stream, the current weight of each lane.
        against: For each expert, summed over streams: the regret, its bound, and the streams it is in.
        reason: The theorem, or why there is none.
    """

    facts: NDArray[np.float64]
    weights: NDArray[np.float64]
    against: NDArray[np.float64]
    reason: str

    @classmethod
    def of(
        cls, method: Method, streams: Any, roster: NDArray[Any] | None = None, experts: int = 0
    ) -> "Tally":
        """`roster` gives, for each stream and lane, one of `experts` experts; by default a lane is one."""
        exists, regret = streams.prior > 0, streams.regret
        proof = method.prove(streams)
        if isinstance(proof, str):
            proof = Proof(np.broadcast_to(np.nan, regret.shape), proof)
        best = np.arange(len(regret)), np.where(exists, regret, -np.inf).argmax(axis=1)
        facts = np.full((len(FACTS), len(regret)), np.nan)
        facts[0], facts[1], facts[2] = streams.rounds, regret[best], proof.bounds[best]
        facts[3] = 0.0 if proof.delay_cost is None else proof.delay_cost
        if proof.local_norm is not None:
            facts[4] = proof.local_norm[best]
        if proof.mean is not None:
            facts[5:] = proof.mean
        parts = (regret, np.where(exists, proof.bounds, 0.0), exists)
        if roster is None:
            against = np.array([np.einsum("ij->j", part, dtype=float) for part in parts])
        else:
            against = np.array([np.bincount(roster[exists], part[exists], experts) for part in parts])
        return cls(facts.T, streams.weights.copy(), against, proof.reason)

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        if len(tallies) == 1:
            return tallies[0]
        weakest = max(tallies, key=lambda tally: (np.isnan(tally.fact("bound")).any(), len(tally.reason)))
        return replace(
            weakest,
            facts=np.concatenate([tally.facts for tally in tallies]),
            weights=np.concatenate([tally.weights for tally in tallies]),
            against=np.sum([tally.against for tally in tallies], axis=0),
        )

    def fact(self, name: str) -> NDArray[np.float64]:
        return self.facts[:, FACTS.index(name)]

    def certificate(self, names: Sequence[str]) -> Certificate:
        """Sums over the streams, each against its own best expert."""
        rounds, regret, bound, delay_cost, *optional = self.facts.sum(axis=0).tolist()
        bound, local_norm, mean_regret, mean_bound = (None if x != x else x for x in (bound, *optional))
        present = np.flatnonzero(self.against[2]).tolist()
        regrets, bounds = (
            dict(zip([names[k] for k in present], a[present].tolist(), strict=True)) for a in self.against[:2]
        )
        if bound is None:
            return Certificate(regret, None, self.reason, int(rounds), regrets=regrets)
        return Certificate(
            regret,
            bound,
            self.reason,
            int(rounds),
            local_norm,
            delay_cost,
            regrets,
            bounds,
            mean_regret,
            mean_bound,
        )
