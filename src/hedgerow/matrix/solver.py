"""The mixture of given matrices with the smallest top eigenvalue, and E-optimal design."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from hedgerow import checks
from hedgerow.arrays import Floats
from hedgerow.errors import InputError
from hedgerow.matrix.density import Scalars, density_root, exponentials
from hedgerow.matrix.gains import Gain, dense_hermitian
from hedgerow.matrix.learner import MAX_DENSE

MAX_ENTRIES = 500_000_000
BLENDS = (0.0, 1.0, 0.5, 0.2, 0.05)


@dataclass(frozen=True)
class Mixture:
    """Mixing weights, with proven limits on the best value that any weights can reach.

    Attributes:
        weights: Non-negative, summing to 1. They reach `upper` when minimising, and `lower` in a design.
        lower, upper: The optimum lies between these.
        witness: The density matrix that proves the other limit.
        converged: Whether the limits closed to the tolerance. They are valid either way.
        steps: The number of eigendecompositions used.
    """

    weights: Floats = field(repr=False)
    lower: float
    upper: float
    witness: Scalars = field(repr=False)
    converged: bool
    steps: int


def minimize_top_eigenvalue(
    matrices: Iterable[Gain], tol: float = 1e-2, *, atol: float | None = None, max_steps: int = 50_000
) -> Mixture:
    """Minimise λmax(Σ w_i A_i) over probability vectors w.

    Any w gives an upper limit, and any density matrix P gives the lower limit min_i tr(P A_i).

    Args:
        matrices: Hermitian matrices of one size, in any form that a learner takes. They are made dense.
        tol: Stop when upper − lower is at most this fraction of the optimum's size,
        atol: or at most this, which matters when the optimum is near 0. The default is
            tol/1000 of the largest entry of the best single matrix.
        max_steps: The most eigendecompositions to spend.

    >>> best = minimize_top_eigenvalue([[[1, 0], [0, 0]], [[0, 0], [0, 3]]], tol=1e-4)
    >>> best.weights.round(2), round(best.upper, 2)
    (array([0.75, 0.25]), 0.75)
    """
    tol = checks.number("tol", tol, 0, 1)
    given = list(matrices)
    if not given:
        raise InputError("matrices is empty")
    shape = given[0].shape if hasattr(given[0], "shape") else checks.numeric("matrix 0", given[0]).shape
    if len(shape) != 2:
        raise InputError(f"matrices must be a sequence of square matrices, and the first has shape {shape}")
    n = checks.whole("the matrices' size", shape[0], 1, MAX_DENSE)
    checks.whole("the number of entries in the matrices", len(given) * n * n, 1, MAX_ENTRIES)
    flat = np.empty((len(given), n * n))
    for i, matrix in enumerate(given):
        entries = dense_hermitian(matrix, n, f"matrix {i}").ravel()
        flat = flat.astype(np.result_type(flat, entries), copy=False)
        flat[i] = entries
    sizes = np.array([np.abs(row).max() for row in flat])
    unit = float(sizes.max()) or 1.0
    flat /= unit
    if atol is None:
        atol = tol / 1000 * float(sizes[sizes > 0].min(initial=unit))
    search = _Search(
        mix=lambda weights: (weights @ flat).reshape(n, n),
        payoffs=lambda root: (flat @ (root.conj() @ root.T).ravel()).real,
        tol=tol,
        atol=checks.number("atol", atol, 0) / unit,
    )
    search.run(len(flat), checks.whole("max_steps", max_steps, 1))
    return search.result(search.lower * unit, search.upper * unit)


def e_optimal_design(X: ArrayLike, tol: float = 1e-2, *, max_steps: int = 50_000) -> Mixture:
    """Share out measurements among the rows of X so as to maximise λmin(Σ w_i x_i x_iᵀ).

    That minimises the variance of a least-squares fit in its worst direction. The weights reach
    `lower`, no design beats `upper`, and upper ≤ (1 + tol) · lower on convergence. If the rows do
    not span every direction, all designs score 0 and the weights are uniform.

    >>> e_optimal_design([[1, 0], [0, 2], [0.1, 0.1]], tol=1e-4).weights.round(2)
    array([0.8, 0.2, 0. ])
    """
    tol, rows = checks.number("tol", tol, 0, 1), checks.numeric("X", X)
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"X must have one row per candidate measurement, and its shape is {rows.shape}")
    checks.whole("the number of columns", rows.shape[1], 1, MAX_DENSE)
    checks.whole("the number of entries in X", rows.size, 1, MAX_ENTRIES)
    rows = checks.finite("X", rows)
    unit = float(np.abs(rows).max()) or 1.0
    rows = np.asfortranarray(rows / unit)
    scratch = np.empty_like(rows)  # a new array at every step would cost more than the arithmetic

    def mix(weights: Floats) -> Scalars:
        scaled: Scalars = np.multiply(rows, np.sqrt(weights)[:, None], out=scratch)
        return -(scaled.conj().T @ scaled)

    def payoffs(root: Scalars) -> Floats:
        images = np.matmul(rows, root, out=scratch[:, : root.shape[1]])
        lengths: Floats = np.einsum("ij,ij->i", images.conj(), images).real
        return -lengths

    values, vectors = np.linalg.eigh(-mix(np.full(len(rows), 1 / len(rows))))
    if values[0] <= 1e-15 * len(values) * values[-1]:
        blind = vectors[:, :1]
        upper = -float(payoffs(blind).min()) * unit * unit
        spans = np.linalg.matrix_rank(rows / np.abs(rows).max(axis=0).clip(1e-300)) == len(values)
        if spans:
            raise InputError("X is too ill-conditioned for double precision: rescale its columns")
        return Mixture(np.full(len(rows), 1 / len(rows)), 0.0, upper, blind @ blind.conj().T, True, 1)
    search = _Search(mix, payoffs, tol, atol=0.0)
    search.run(len(rows), checks.whole("max_steps", max_steps, 1))
    return search.result(-search.upper * unit * unit, -search.lower * unit * unit)


class _Finished(Exception):
    """Leaves SciPy's optimiser in mid-search."""


@dataclass
class _Search:
    """L-BFGS on the matrix-weights potential  ln tr exp(η Σ w_i A_i)/η, with η rising in stages.

    The potential's gradient is the payoff of each matrix against the policy, so every evaluation
    also offers both limits. Writing w = u²/‖u‖² removes the constraints and adds no local minimum.
    """

    mix: Callable[[Floats], Scalars]
    payoffs: Callable[[Scalars], Floats]
    tol: float
    atol: float
    lower: float = -math.inf
    upper: float = math.inf
    steps: int = 0
    weights: Floats = field(init=False)
    witness: Scalars = field(init=False)
    floor: Floats = field(init=False)  # each matrix's payoff against the witness

    @property
    def closed(self) -> bool:
        return self.upper - self.lower <= max(self.tol * min(abs(self.lower), abs(self.upper)), self.atol)

    def result(self, lower: float, upper: float) -> Mixture:
        return Mixture(self.weights, min(lower, upper), upper, self.witness, self.closed, self.steps)

    def evaluate(self, weights: Floats, rate: float) -> tuple[float, Floats, float]:
        """The potential, its gradient and λmax at `weights`. Keeps the best limits so far."""
        values, vectors = np.linalg.eigh(self.mix(weights))
        root = density_root(values, vectors, rate)
        payoffs, top = self.payoffs(root), float(values[-1])
        self.steps += 1
        if top < self.upper:
            self.upper, self.weights = top, weights
        self._improve_witness(root, payoffs)
        return top + math.log(exponentials(values, rate).sum()) / rate, payoffs, top

    def _improve_witness(self, root: Scalars, payoffs: Floats) -> None:
        """Blend the new policy into the best so far. Their weakest payoffs differ, so a blend beats both."""
        if self.steps == 1:
            self.witness, self.floor = root @ root.conj().T, payoffs
        change = payoffs - self.floor
        share = max(BLENDS, key=lambda share: (self.floor + share * change).min())
        if share:
            self.witness = (1 - share) * self.witness + (share * root) @ root.conj().T
            self.floor = self.floor + share * change
        self.lower = float(self.floor.min())

    def run(self, count: int, max_steps: int) -> None:
        weights = np.full(count, 1 / count)
        self.evaluate(weights, math.inf)
        rate = 0.0
        while not self.closed and self.steps < max_steps:
            rate = rate or 4 / (self.upper - self.lower)
            weights, ready = self._stage(weights, rate, max_steps)
            # A weight that has reached 0 has no gradient: revive the ones that should grow.
            payoffs = self.evaluate(weights, rate)[1]
            wanted = np.maximum(weights @ payoffs - payoffs, 0)
            weights = weights + wanted / (wanted.sum() or 1.0) * min(1e-2, self.tol)
            weights /= weights.sum()
            rate *= 2 if ready else 1

    def _stage(self, start: Floats, rate: float, max_steps: int) -> tuple[Floats, bool]:
        """Descend at one rate. Say whether smoothing now accounts for enough of the gap to raise it."""
        reached = start
        ready = False
        base = self.upper

        def objective(u: Floats) -> tuple[float, Floats]:
            nonlocal reached, ready
            length = float(u @ u)
            weights = u * u / length
            potential, payoffs, top = self.evaluate(weights, rate)
            average = float(weights @ payoffs)
            ready = average - float(payoffs.min()) <= 5 * (top - average)
            if ready or self.closed or self.steps >= max_steps:
                reached = weights
                raise _Finished
            return rate * (potential - base), (2 * rate / length) * u * (payoffs - average)

        try:
            options = {"maxiter": 50, "ftol": 0.0, "gtol": 0.0, "maxcor": 10}
            u = optimize.minimize(objective, np.sqrt(start), jac=True, method="L-BFGS-B", options=options).x  # type: ignore[call-overload]
        except _Finished:
            return reached, ready
        return u * u / (u @ u), False
