"""Time the matrix and robust code beside its peers, and compare outlier scores with PyOD's.

Usage: python benchmarks/matrices.py [WORD ...]      Needs scikit-learn, cvxpy and pyod.

Prints Markdown. With words, only the parts whose names contain one are run. SCS is stopped after
`SCS_SECONDS`, in which case its time, and the ratio, are lower limits.
"""

import math
import sys
import time
import tracemalloc
import warnings

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import funm_multiply_krylov

import hedgerow as hr
from hedgerow.matrix.krylov import exponential_direction

SCS_SECONDS = 60


def timed(work, repeats=3):
    """The least time of several runs, and the last result."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def row(work, peer, ours, theirs, result, target, met):
    cells = (work, peer, f"{ours:.3g} s", f"{theirs:.3g} s", result, target, "yes" if met else "**no**")
    print("|", " | ".join(cells), "|", flush=True)


def faster(work, peer, ours, theirs, times, note="", also=True):
    ratio = theirs / ours
    row(work, peer, ours, theirs, f"{ratio:.1f}× faster{note}", f"{times}× faster", also and ratio >= times)


def unit(vector):
    return vector / np.linalg.norm(vector)


def planted(rng, n, d, share=0.1, distance=6.0, clusters=1):
    """Gaussian rows, the first of which form clusters whose norms match the others'."""
    rows, count = rng.standard_normal((n, d)), int(share * n)
    axes = np.linalg.qr(rng.standard_normal((d, clusters)))[0]
    rows[:count] -= rows[:count] @ axes @ axes.T
    rows[:count] *= math.sqrt(max(1 - distance**2 / d, 0.01))
    rows[:count] += distance * axes.T[np.arange(count) % clusters]
    return rows, np.arange(n) < count


def sketched_round(rng, n=100_000, reach=30):
    total = sparse.random_array((n, n), density=5 / n, rng=rng, data_sampler=rng.standard_normal)
    total = (total + total.T).tocsr()
    rate = reach / abs(sparse.linalg.eigsh(total, 1, tol=1e-3)[0][0])
    learner = hr.SketchedLearner(n, rate)
    learner.update(total)
    ours, _ = timed(lambda: (learner.redraw(), learner.direction), 5)

    start, half = rng.standard_normal(n), total * (rate / 2)
    exact = unit(sparse.linalg.expm_multiply(half, start))
    error = np.linalg.norm(exponential_direction(total.dot, start, rate / 2, learner.tol)[0] - exact)
    trials = []
    for restart in (10, 15, 20, 30):
        for rtol in 10.0 ** np.arange(-1, -10, -1):
            settings = {"assume_a": "hermitian", "restart_every_m": restart, "rtol": rtol}
            seconds, result = timed(lambda s=settings: funm_multiply_krylov(linalg.expm, half, start, **s))
            if np.linalg.norm(unit(result) - exact) <= max(error, learner.tol):
                trials.append(seconds)
                break
    name = f"Sketched direction, sparse n = {n:,}, ‖ηS‖ = {reach}"
    faster(name, "`funm_multiply_krylov`, best settings", ours, min(trials), 2, f", error {error:.0e}")


def dense_policy(rng, n=1_000, reach=30):
    total = rng.standard_normal((n, n))
    total += total.T
    rate = reach / np.abs(np.linalg.eigvalsh(total)).max()
    learners = [hr.MatrixLearner(n, rate, local_norm=False) for _ in range(5)]
    for learner in learners:
        learner.update(total)
    ours, policy = timed(lambda: learners.pop().policy, 5)
    theirs, power = timed(lambda: linalg.expm(rate * total), 5)
    same = np.allclose(policy, power / power.trace(), rtol=0, atol=1e-10)
    faster(f"Dense policy, n = {n:,}, ‖ηS‖ = {reach}", "`scipy.linalg.expm`", ours, theirs, 2, also=same)


def small_mean(rng):
    from sklearn.covariance import MinCovDet

    rows, _ = planted(rng, 10_000, 100)
    ours, result = timed(lambda: hr.robust_mean(rows), 5)
    theirs, peer = timed(lambda: MinCovDet(random_state=0).fit(rows), 1)
    errors = np.linalg.norm([result.mean, peer.location_], axis=1)
    note = f", error {errors[0]:.3f} against {errors[1]:.3f}"
    faster("Robust mean, 10,000 × 100", "`MinCovDet`", ours, theirs, 200, note, errors[0] < errors[1])


def large_data(rng):
    rows, _ = planted(rng, 100_000, 1_000)
    for data in (rows, rows.astype(np.float32)):
        theirs, _ = timed(lambda X=data: X.T @ X, 2)
        for name, function in (("Robust mean", hr.robust_mean), ("Scores", hr.outlier_scores)):
            ours, _ = timed(lambda X=data, f=function: f(X), 2)
            memory = 1 + peak_bytes(lambda X=data, f=function: f(X)) / data.nbytes
            result = f"{ours / theirs:.1f}× its time, {memory:.2f}× the input's memory"
            met = ours <= 3 * theirs and memory <= 1.5
            row(f"{name}, 100,000 × 1,000, {data.dtype}", "`X.T @ X`", ours, theirs, result, "3×, 1.5×", met)


def design(rng):
    import cvxpy

    rows = rng.standard_normal((5_000, 60))
    ours, result = timed(lambda: hr.e_optimal_design(rows, tol=1e-2))
    weights = cvxpy.Variable(len(rows), nonneg=True)
    outer = np.einsum("ni,nj->ijn", rows, rows).reshape(-1, len(rows))
    goal = cvxpy.Maximize(cvxpy.lambda_min(cvxpy.reshape(outer @ weights, (60, 60), order="C")))
    problem = cvxpy.Problem(goal, [cvxpy.sum(weights) == 1])
    theirs, _ = timed(lambda: problem.solve("SCS", eps=1e-3, time_limit_secs=SCS_SECONDS), 1)
    found = weights.value.clip(0) / weights.value.clip(0).sum()
    short = 1 - np.linalg.eigvalsh(rows.T * found @ rows)[0] / result.upper
    note = f", within {1 - result.lower / result.upper:.1%} of the upper limit against {short:.1%}"
    faster("E-optimal design, 5,000 × 60, to 1%", "cvxpy with SCS", ours, theirs, 20, note, result.converged)


def detection_cases(rng):
    from sklearn.datasets import load_breast_cancer, load_digits

    yield "One cluster, 5%, 200 columns", *planted(rng, 3_000, 200, 0.05)
    yield "Five clusters, 10%, 200 columns", *planted(rng, 3_000, 200, 0.1, 8.0, 5)
    centres = rng.uniform(-10, 10, (6, 4))
    rows = centres[rng.integers(6, size=3_000)] + rng.standard_normal((3_000, 4))
    rows[:90] = rng.uniform(-10, 10, (90, 4))
    yield "Scattered among six clusters, 3%, 4 columns", rows, np.arange(3_000) < 90
    for name, (rows, labels) in (
        ("Breast cancer, 20 malignant among the benign", load_breast_cancer(return_X_y=True)),
        ("Digits, 20 zeros among the others", load_digits(return_X_y=True)),
    ):
        rows = np.concatenate([rng.permutation(rows[labels == 0])[:20], rows[labels != 0]])
        yield name, rows, np.arange(len(rows)) < 20


def detection(rng, draws=3):
    from pyod.models.ecod import ECOD
    from pyod.models.iforest import IForest
    from pyod.models.knn import KNN
    from sklearn.metrics import roc_auc_score

    results = {}
    for _ in range(draws):
        for name, rows, bad in detection_cases(rng):
            peers = [model.fit(rows).decision_scores_ for model in (ECOD(), KNN(), IForest(random_state=0))]
            results.setdefault(name, []).append(
                [roc_auc_score(bad, s) for s in (hr.outlier_scores(rows), *peers)]
            )
    print(f"\n| ROC-AUC, no reference, mean of {draws} draws | hedgerow | ECOD | KNN | Isolation forest |")
    print("|---|---|---|---|---|")
    for name, values in results.items():
        print(f"| {name} |", " | ".join(f"{value:.2f}" for value in np.mean(values, axis=0)), "|")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Work | Peer | hedgerow | Peer's time | Result | Target | Met |\n|---|---|---|---|---|---|---|")
    for part in (sketched_round, dense_policy, small_mean, large_data, design, detection):
        if not sys.argv[1:] or any(word in part.__name__ for word in sys.argv[1:]):
            part(np.random.default_rng(0))
