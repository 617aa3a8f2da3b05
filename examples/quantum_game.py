"""Solve a quantum zero-sum game by letting two matrix learners play each other.

Alice sends a state ρ and Bob a state σ. The referee measures an observable R on ρ ⊗ σ, and Bob pays
Alice the outcome. At this size a semidefinite program is faster and more accurate.
"""

import numpy as np

import hedgerow as hr


def solve(observable, n, m, rounds=2_000):
    """Return Alice's n × n state, Bob's m × m state, and limits on the game's value."""
    tensor = observable.reshape(n, m, n, m)
    alice, bob = hr.MatrixLearner(n, horizon=rounds), hr.MatrixLearner(m, horizon=rounds)
    rho = sigma = 0
    for _ in range(rounds):
        hers, his = alice.policy, bob.policy
        alice.update(gains=np.einsum("ajbk,kj->ab", tensor, his))
        bob.update(losses=np.einsum("ajbk,ba->jk", tensor, hers))
        rho, sigma = rho + hers / rounds, sigma + his / rounds
    # The best reply to each average state is the top eigenvector of the other player's total.
    upper, lower = (np.linalg.eigvalsh(player.total)[-1] / rounds for player in (alice, bob))
    return rho, sigma, -lower, upper


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((8, 8)) + 1j * rng.standard_normal((8, 8))
    _, _, lower, upper = solve((noise + noise.conj().T) / 4, 2, 4)
    print(f"one qubit against two: the value is in [{lower:.3f}, {upper:.3f}]")
