"""The forms in which a gain can be given, and their validation."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from hedgerow import checks
from hedgerow.arrays import Floats
from hedgerow.errors import InputError
from hedgerow.matrix.density import Scalars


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
        columns = checks.finite("factors", checks.numeric("factors", factors))
        columns = columns[:, None] if columns.ndim == 1 else columns
        if columns.ndim != 2 or columns.size == 0:
            raise InputError(f"factors must be a vector or an (n, r) array, not of shape {columns.shape}")
        values = checks.finite("weights", checks.numeric("weights", weights))
        if values.dtype.kind == "c" or values.shape not in ((), columns.shape[1:]):
            raise InputError(f"weights must be {columns.shape[1]} real numbers, one per column of factors")
        self.factors: Scalars = columns
        self.weights: Floats = np.broadcast_to(values, columns.shape[1:])

    @property
    def shape(self) -> tuple[int, int]:
        """(n, n)."""
        return len(self.factors), len(self.factors)

    @property
    def dtype(self) -> np.dtype[np.inexact]:
        """The type of the entries."""
        return self.factors.dtype

    def __matmul__(self, other: Scalars) -> Scalars:
        product: Scalars = self.factors @ (self.weights * (other.conj().T @ self.factors).conj()).T
        return product

    def __neg__(self) -> "LowRank":
        return LowRank(self.factors, -self.weights)

    def __repr__(self) -> str:
        return f"LowRank(n={len(self.factors)}, rank={len(self.weights)})"

    def toarray(self) -> Scalars:
        """Form the n × n matrix."""
        matrix: Scalars = (self.factors * self.weights) @ self.factors.conj().T
        return matrix

    def diagonalized(self) -> "LowRank":
        """The same matrix with orthonormal factors, so that its weights are eigenvalues."""
        basis, triangle = np.linalg.qr(self.factors)
        with np.errstate(over="ignore", invalid="ignore"):
            core = (triangle * self.weights) @ triangle.conj().T
        values, vectors = np.linalg.eigh(checks.finite("the product of the factors", core))
        return LowRank(basis @ vectors, values)


Gain: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix | LowRank | LinearOperator
Dense = NDArray[Any]  # of any numeric type
Compressed: TypeAlias = "sparse.csr_array[Any, tuple[int, int]]"
Square: TypeAlias = "Dense | Compressed | LowRank | LinearOperator"  # a gain whose shape has been checked


def shaped(gain: Gain, n: int, name: str) -> Square:
    """Return `gain`, once it is known to be n × n. Any sparse format becomes CSR."""
    if not (sparse.issparse(gain) or isinstance(gain, LowRank | LinearOperator)):
        gain = checks.numeric(name, gain)
    if gain.shape != (n, n):
        raise InputError(f"{name} has shape {gain.shape}, and ({n}, {n}) is needed")
    return gain if isinstance(gain, np.ndarray | LowRank | LinearOperator) else sparse.csr_array(gain)


def rounding(dtype: DTypeLike) -> float:
    """The relative asymmetry that rounding can explain in a matrix of this type."""
    return float(np.sqrt(np.finfo(dtype if np.dtype(dtype).kind in "fc" else np.float64).eps))


def dense_hermitian(gain: Gain, n: int, name: str) -> Scalars:
    """A new, exactly Hermitian array equal to `gain`."""
    gain = shaped(gain, n, name)
    if isinstance(gain, LinearOperator):
        gain = gain @ np.eye(n)
    elif not isinstance(gain, np.ndarray):
        gain = gain.toarray()
    half = checks.finite(name, gain) * 0.5
    mirror = np.ascontiguousarray(half.conj().T)
    gaps = np.abs(half - mirror)
    if gaps.max() > rounding(gain.dtype) * np.abs(half).max():
        raise _not_hermitian(gain, name, *divmod(int(gaps.argmax()), n))
    matrix: Scalars = half + mirror
    return matrix


def sparse_hermitian(gain: "Dense | Compressed", name: str) -> Compressed:
    """A new, exactly Hermitian CSR array equal to the square matrix `gain`."""
    matrix: Compressed = sparse.csr_array(gain).astype(complex if gain.dtype.kind == "c" else float)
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
    return sparse.csr_array(matrix * 0.5 + mirror * 0.5)


def disc_spread(matrix: "Dense | Compressed") -> float:
    """An upper limit on λmax − λmin from Gershgorin's discs, exact for a diagonal matrix."""
    centres = matrix.diagonal().real
    with np.errstate(over="ignore"):
        sizes = np.abs(matrix) if isinstance(matrix, np.ndarray) else abs(matrix)
        radii = sizes @ np.ones(len(centres)) - np.abs(centres)
        return float((centres + radii).max() - (centres - radii).min())


def _not_hermitian(matrix: "Dense | Compressed", name: str, i: int, j: int) -> InputError:
    return InputError(
        f"{name} is not symmetric or Hermitian: entry ({i}, {j}) is {matrix[i, j]:.6g} "
        f"and entry ({j}, {i}) is {matrix[j, i]:.6g}"
    )
