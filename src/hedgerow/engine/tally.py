"""From the states of finished streams to a certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hedgerow.arrays import Flags, Floats, Ints
from hedgerow.certificate import Certificate
from hedgerow.engine.job import Stream
from hedgerow.engine.recipe import Recipe
from hedgerow.rules.rule import Proof


@dataclass(frozen=True)
class Tally:
    """What is kept of some streams once their states are gone.

    Matrices have a row for each stream, a column for each of its experts, and a last one for the plain mean.
    NaN stands where there is no proof.

    Attributes:
        rounds: The outcomes that each stream learned.
        exists: Whether a column holds an expert.
        regrets, bounds, local_norms: See `Certificate`.
        costs: The measured parts of `bounds`, under their names in `Certificate`.
        reason: The theorem, or why there is none.
        split: What each stream's regret gains if each horizon and quantile has its own best expert.
    """

    rounds: Floats
    exists: Flags
    regrets: Floats
    bounds: Floats
    local_norms: Floats
    reason: str
    costs: dict[str, Floats] = field(default_factory=dict)
    split: Floats | float = 0.0

    @classmethod
    def of(cls, recipe: Recipe, streams: Stream) -> "Tally":
        count, width = streams.regret.shape
        proof = recipe.prove(streams)
        proof = Proof(np.full((1, 1), np.nan), proof) if isinstance(proof, str) else proof

        def padded(matrix: Floats | None) -> Floats:
            whole = np.full((count, width + 1), np.nan)
            if matrix is not None:
                whole[:, : max(width, matrix.shape[1])] = matrix
            return whole

        regrets, exists = padded(streams.regret), padded(streams.prior) > 0
        if proof.mean_regret is not None:
            regrets[:, -1] = proof.mean_regret
        costs = {name: padded(cost) for name, cost in proof.costs.items()}
        rounds = np.array(streams.rounds, float)
        return cls(
            rounds, exists, regrets, padded(proof.bounds), padded(proof.local_norm), proof.reason, costs
        )

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        if len(tallies) == 1:
            return tallies[0]
        weakest = max(tallies, key=lambda tally: (np.isnan(tally.bounds[:, 0]).any(), len(tally.reason)))
        names = ("rounds", "exists", "regrets", "bounds", "local_norms")
        costs = {
            name: np.concatenate([tally.costs.get(name, np.zeros_like(tally.bounds)) for tally in tallies])
            for name in {name for tally in tallies for name in tally.costs}
        }
        arrays = {name: np.concatenate([getattr(tally, name) for tally in tallies]) for name in names}
        return replace(weakest, costs=costs, **arrays)  # type: ignore[arg-type]

    def charged(self, name: str, regrets: Floats) -> "Tally":
        """With these `regrets` in place of its own. Where they are larger, that is a measured cost."""
        cost = np.fmax(regrets - self.regrets, 0.0)
        costs = self.costs | {name: self.costs.get(name, 0.0) + cost}
        limits = {"bounds": self.bounds + cost, "local_norms": self.local_norms + cost}
        return replace(self, regrets=regrets, costs=costs, **limits)  # type: ignore[arg-type]

    def against_best(self) -> dict[str, Floats]:
        """For each stream, the fields of `Certificate` that are about its own best expert."""
        best = np.arange(len(self.rounds)), np.where(self.exists, self.regrets, -np.inf).argmax(axis=1)
        split = np.maximum(self.split, np.zeros(len(self.rounds)))
        return {name: cost[best] for name, cost in self.costs.items()} | {
            "regret": self.regrets[best] + self.split,
            "bound": self.bounds[best] + split,
            "local_norm": self.local_norms[best] + split,
            "split_cost": split,
        }

    def certificate(self, names: Sequence[str], experts: Ints | None = None) -> Certificate:
        """Sums over the streams. `experts` gives the one in each stream's column, if they differ."""
        facts = {name: float(values.sum()) for name, values in self.against_best().items()}
        exists = self.exists[:, :-1]
        who = np.nonzero(exists)[1] if experts is None else experts[exists]
        present = np.flatnonzero(np.bincount(who))
        labels = [names[k] for k in present.tolist()]
        regrets, bounds = (
            dict(zip(labels, np.bincount(who, matrix[:, :-1][exists])[present].tolist(), strict=True))
            for matrix in (self.regrets, self.bounds)
        )
        regret, bound, local_norm = (facts.pop(name) for name in ("regret", "bound", "local_norm"))
        unproven = Certificate(regret, None, self.reason, int(self.rounds.sum()), regrets=regrets)
        if np.isnan(bound):
            return unproven
        if not np.isnan(mean_bound := float(self.bounds[:, -1].sum())):
            facts |= {"mean_regret": float(self.regrets[:, -1].sum()), "mean_bound": mean_bound}
        facts |= {} if np.isnan(local_norm) else {"local_norm": local_norm}
        return replace(unproven, bound=bound, bounds=bounds, **facts)  # type: ignore[arg-type]
