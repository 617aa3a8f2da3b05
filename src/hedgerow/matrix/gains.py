"""The forms in which a gain can be given, and their validation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from hedgerow.errors import InputError
from hedgerow.matrix.checks import Array, finite, numeric

Gain = Any  # an array, a SciPy sparse matrix, a LowRank or a LinearOperator


class LowRank:
    """The Hermitian matrix Σ_j weights[j] · f_j f_jᴴ, kept as its factors.

    Args:
        factors: The vectors f_j as the columns of an (n, r) array, or one vector of length n.
        weights: r real numbers of either sign, or one number for all. The default is 1.

    >>> LowRank([1.0, 2.0], -1).toarray()
    array([[-1., -2.],
           [-2., -4.]])
    """

    def __init__(self, factors: ArrayLike, weights: ArrayLike = 1.0) -> None:
        columns = finite(numeric(factors, "factors"), "factors")
        columns = columns[:, None] if columns.ndim == 1 else columns
        if columns.ndim != 2 or columns.size == 0:
            raise InputError(f"factors must be a vector or an (n, r) array, not of shape {columns.shape}")
        values = finite(numeric(weights, "weights"), "weights")
        if values.dtype.kind == "c" or values.shape not in ((), columns.shape[1:]):
            raise InputError(f"weights must be {columns.shape[1]} real numbers, one per column of factors")
        self.factors: Array = columns
        self.weights: Array = np.broadcast_to(values, columns.shape[1:])

    @property
    def shape(self) -> tuple[int, int]:
        """(n, n)."""
        return len(self.factors), len(self.factors)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        return self.factors.dtype

    def __matmul__(self, other: Array) -> Array:
        product: Array = self.factors @ (self.weights * (other.conj().T @ self.factors).conj()).T
        return product

    def __neg__(self) -> "LowRank":
        return LowRank(self.factors, -self.weights)

    def __repr__(self) -> str:
        return f"LowRank(n={len(self.factors)}, rank={len(self.weights)})"

    def toarray(self) -> Array:
        """Form the n × n matrix."""
        matrix: Array = (self.factors * self.weights) @ self.factors.conj().T
        return matrix

    def diagonalized(self) -> "LowRank":
        """The same matrix with orthonormal factors, so that its weights are eigenvalues."""
        basis, triangle = np.linalg.qr(self.factors)
        with np.errstate(over="ignore", invalid="ignore"):
            core = (triangle * self.weights) @ triangle.conj().T
        values, vectors = np.linalg.eigh(finite(core, "the product of the factors"))
        return LowRank(basis @ vectors, values)


def one_of(gains: Gain, losses: Gain) -> tuple[Gain, str, float]:
    """The matrix that was given, its name in messages, and the sign that turns it into a gain."""
    if (gains is None) == (losses is None):
        raise InputError("give either gains or losses")
    return (gains, "the gain", 1.0) if losses is None else (losses, "the loss", -1.0)


def shaped(gain: Gain, n: int, name: str) -> Gain:
    """Return `gain` in the form it came in, once it is known to be n × n."""
    if not (sparse.issparse(gain) or isinstance(gain, LowRank | LinearOperator)):
        gain = numeric(gain, name)
    if gain.shape != (n, n):
        raise InputError(f"{name} has shape {gain.shape}, and ({n}, {n}) is needed")
    return gain


def rounding(dtype: DTypeLike) -> float:
    """The relative asymmetry that rounding can explain in a matrix of this type."""
    return float(np.sqrt(np.finfo(dtype if np.dtype(dtype).kind in "fc" else np.float64).eps))


def dense_hermitian(gain: Gain, n: int, name: str) -> Array:
    """A new, exactly Hermitian array equal to `gain`."""
    gain = shaped(gain, n, name)
    if isinstance(gain, LinearOperator):
        gain = gain @ np.eye(n)
    elif not isinstance(gain, np.ndarray):
        gain = gain.toarray()
    half = finite(gain, name) * 0.5
    mirror = np.ascontiguousarray(half.conj().T)
    gaps = np.abs(half - mirror)
    if gaps.max() > rounding(gain.dtype) * np.abs(half).max():
        raise _not_hermitian(gain, name, *divmod(int(gaps.argmax()), n))
    matrix: Array = half + mirror
    return matrix


def sparse_hermitian(gain: Gain, name: str) -> Any:
    """A new, exactly Hermitian CSR array equal to the square matrix `gain`."""
    matrix = sparse.csr_array(gain, dtype=np.complex128 if gain.dtype.kind == "c" else np.float64, copy=True)
    matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        entries = matrix.tocoo()
        at = int(np.argmin(np.isfinite(entries.data)))
        raise InputError(f"{name} has {entries.data[at]} at index ({entries.row[at]}, {entries.col[at]})")
    mirror = matrix.T.tocsr().conj(copy=False)
    if all(np.array_equal(getattr(matrix, a), getattr(mirror, a)) for a in ("indptr", "indices", "data")):
        return matrix
    gaps = abs(matrix - mirror).tocoo()
    if gaps.nnz and gaps.data.max() > rounding(gain.dtype) * np.abs(matrix.data).max():
        at = int(gaps.data.argmax())
        raise _not_hermitian(matrix, name, int(gaps.row[at]), int(gaps.col[at]))
    return matrix * 0.5 + mirror * 0.5


def disc_spread(matrix: Gain) -> float:
    """An upper limit on λmax − λmin from Gershgorin's discs, exact for a diagonal matrix."""
    centres = matrix.diagonal().real
    with np.errstate(over="ignore"):
        radii = abs(matrix) @ np.ones(len(centres)) - np.abs(centres)
        return float((centres + radii).max() - (centres - radii).min())


def _not_hermitian(matrix: Gain, name: str, i: int, j: int) -> InputError:
    return InputError(
        f"{name} is not symmetric or Hermitian: entry ({i}, {j}) is {matrix[i, j]:.6g} "
        f"and entry ({j}, {i}) is {matrix[j, i]:.6g}"
    )
