import runpy
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def hermitian():
    def draw(rng, n, kind=float):
        """A random Hermitian matrix of spectral norm 1."""
        matrix = rng.standard_normal((n, n)) + (1j * rng.standard_normal((n, n)) if kind is complex else 0)
        matrix = matrix + matrix.conj().T
        return matrix / np.linalg.norm(matrix, 2)

    return draw


@pytest.fixture
def example():
    return lambda name: runpy.run_path(Path(__file__).parents[2] / "examples" / f"{name}.py")
