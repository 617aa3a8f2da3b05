"""Online PCA: commit to a direction before each vector arrives, and earn its squared projection.

The guarantee holds for any order of vectors. On a stationary stream Oja's rule is cheaper and learns sooner.
"""

import numpy as np

import hedgerow as hr


def track(stream, seed=0):
    """Return the learner after one pass over the rows of `stream`."""
    learner = hr.SketchedLearner(stream.shape[1], horizon=len(stream), seed=seed)
    for vector in stream:
        learner.update(hr.LowRank(vector))
    return learner


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    signal = np.linalg.qr(rng.standard_normal((1_000, 1)))[0][:, 0]
    stream = np.outer(rng.choice([-1, 1], 300), signal) + 0.02 * rng.standard_normal((300, 1_000))
    learner = track(stream)
    print(learner.certificate())
    print(f"cosine with the true direction: {abs(learner.direction @ signal):.3f}")
