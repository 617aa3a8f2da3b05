import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.fixture
def plant(rng):
    def planted(rows, count, distance, clusters=1):
        """Move the first rows into flat clusters along random directions. Return the mask of those rows."""
        axes = np.linalg.qr(rng.standard_normal((rows.shape[1], clusters)))[0]
        rows[:count] -= (rows[:count] - rows.mean(axis=0)) @ axes @ axes.T
        rows[:count] += distance * axes.T[np.arange(count) % clusters]
        return np.arange(len(rows)) < count

    return planted


@pytest.fixture
def embeddings(shared_data):
    return dict(np.load(shared_data / "embeddings.npz"))
