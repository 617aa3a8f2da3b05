"""Solve a zero-sum game with the matrix learner on diagonal gains, which is Hedge.

A linear program is faster and exact. The point is the pattern: best responses to the learner add up to
a strategy whose value the regret bound certifies.
"""

import numpy as np

import hedgerow as hr


def solve(payoffs, rounds=2_000):
    """Return the row (maximising) and column strategies, and limits on the game's value."""
    plays, responses = [], []

    def best_response(policy):
        plays.append(policy.diagonal())
        responses.append(np.argmin(plays[-1] @ payoffs))
        return np.diag(payoffs[:, responses[-1]])

    proof = hr.certify_spectrum(best_response, len(payoffs), rounds)
    rows, columns = np.mean(plays, axis=0), np.bincount(responses, minlength=payoffs.shape[1]) / rounds
    return rows, columns, (rows @ payoffs).min(), proof.value


if __name__ == "__main__":
    # Rock, paper, scissors, where a win for rock counts double.
    rows, columns, lower, upper = solve(np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]]))
    print(f"play {rows.round(2)} against {columns.round(2)}; the value is in [{lower:.3f}, {upper:.3f}]")
