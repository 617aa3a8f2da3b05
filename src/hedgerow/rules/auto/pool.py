"""What the series of a panel teach one another.

Each outcome adds scale-free sums to a bucket, one for each horizon and time. The terms are rounded so
that their sums are exact, and so the same in any order, on any number of threads or machines.
"""

from typing import Annotated, Any

from hedgerow.lanes import Integers, Outside, Record, Square, Vector, Width, compiled, copy, rint, sqrt, total
from hedgerow.rules.auto.memory import CLUES, Clues
from hedgerow.rules.auto.tuning import Tuning
from hedgerow.rules.weigher import faded

FEWEST = 2  # outcomes in a bucket, for it to count
_GRAIN = 2.0**24
_SWEEPS = 4


@compiled
def _exact(terms: Any) -> Any:
    return rint(terms * _GRAIN) * (1.0 / _GRAIN)


class Bucket(Record):
    """Sums over outcomes. Once folded, fading sums over all buckets so far, and the advice that they give."""

    is_folded: float
    count: float
    delays: float
    rounds: float  # a fading count of the buckets
    regret: Vector
    present: Vector
    moments: Clues
    coefficients: Clues
    gram: Annotated[Square, Width(CLUES)]

    def add(self, regret: Any, awake: Vector, clues: Vector, residual: float, delay: int) -> None:
        self.count += 1.0
        self.delays += delay
        self.regret += _exact(regret)
        self.present += _exact(awake)
        self.moments += _exact(clues * residual)
        for j in range(CLUES):
            row = self.gram[j]
            row += _exact(clues[j] * clues)

    def fold(self, past: "Bucket", tuning: Tuning) -> None:
        """Turn these sums into the running ones, given those of the bucket before.

        Series are related, so n of them count as √n independent ones.
        """
        self.rounds = faded(past.rounds, tuning.slow_forget) + 1.0
        self.regret += faded(past.regret, tuning.slow_forget)
        self.present += faded(past.present, tuning.slow_forget)
        self.moments += faded(past.moments, tuning.quick_forget)
        self.coefficients[:] = past.coefficients
        for j in range(CLUES):
            row = self.gram[j]
            row += faded(past.gram[j], tuning.quick_forget)
        penalty = tuning.penalty * tuning.slowness(self.delays / self.count) * sqrt(self.count)
        for step in range(_SWEEPS * CLUES):  # ridge regression by Gauss–Seidel, from the previous solution
            j = step % CLUES
            old, row = self.coefficients[j], self.gram[j]
            gap = self.moments[j] - total(row * self.coefficients) - penalty * old
            self.coefficients[j] = faded(old + gap / (row[j] + penalty), 0.0)
        self.is_folded = 1.0

    def exponents(self, out: Vector, tuning: Tuning) -> None:
        """The log-weight of each expert: its average regret, shrunk, times the evidence behind it."""
        evidence = self.rounds * sqrt(self.count) / tuning.slowness(self.delays / self.count)
        out[:] = evidence * self.regret / (self.present + self.count)


class Folding(Record):
    """Folds buckets in place. After a blank one, they are in order of horizon, then of time."""

    length: int
    buckets: Annotated[Any, Outside(Bucket)]
    horizons: Integers
    tuning: Tuning

    def run(self) -> None:
        for i in range(1, self.length):
            bucket = self.buckets[i]
            past = self.buckets[i - 1 if self.horizons[i - 1] == self.horizons[i] else 0]
            if bucket.is_folded:
                continue
            if bucket.count < FEWEST:
                copy(bucket, past)
            else:
                bucket.fold(past, self.tuning)
