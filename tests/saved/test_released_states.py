"""States that a release has saved keep opening, whole.

Each folder holds one format version's files, and is never rewritten. To add the current version's, run this
file as a script. A file is whole if it goes on as a run that was never interrupted.
"""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.storage import FORMAT_VERSION

HERE = Path(__file__).parent
RULES = [
    *("auto", "hedge", "hedge(0.1)", "adahedge", "tunedhedge", "fixedshare(0.1,0.01)", "mlpoly", "mlewa"),
    *("mlprod", "boa", "ogd", "ridge", "ftl", "mean", "median"),
]
SAVED_AT, ROUNDS = 12, 20
TIME = np.arange(ROUNDS)
Y = 10 + np.sin(TIME)
X = Y[:, None] + np.cos(TIME[:, None] * [1.3, 2.1, 0.7]) * [0.3, 1.0, 2.0] + 0.5


def combine_rounds(combiner, rounds):
    """Each outcome arrives one forecast late, so that a round is always pending."""
    forecasts = []
    for t in rounds:
        forecasts.append(combiner.predict(dict(zip("abc", X[t], strict=True)), key=t))
        if t:
            combiner.update(Y[t - 1], key=t - 1)
    return forecasts


def learn_rounds(learner, rounds):
    for t in rounds:
        learner.update(np.outer(X[t], X[t]) / 400 if isinstance(learner, hr.MatrixLearner) else X[t])
    return learner


def panel(known_before):
    rows = pl.DataFrame({"origin": TIME - 2, "time": TIME, "y": Y} | dict(zip("abc", X.T, strict=True)))
    rows = pl.concat(rows.with_columns(pl.col("y", "a") + i / 4, series=pl.lit(f"0{i}")) for i in range(3))
    return rows.filter(pl.col("origin") < known_before).with_columns(
        pl.when(pl.col("time") < known_before).then("y")
    )


LEARNERS = {"learner": lambda: hr.Learner(3), "matrix": lambda: hr.MatrixLearner(3)}
versions = pytest.mark.parametrize(
    "folder", [HERE / f"v{n + 1}" for n in range(FORMAT_VERSION)], ids=lambda f: f.name
)


def file_name(rule):
    return f"combiner-{rule.replace('(', '-').replace(',', '-').rstrip(')')}.npz"


@versions
@pytest.mark.parametrize("rule", RULES)
def test_a_combiner_goes_on(folder, rule):
    resumed = combine_rounds(hr.Combiner.load(folder / file_name(rule)), range(SAVED_AT, ROUNDS))
    np.testing.assert_allclose(
        resumed, combine_rounds(hr.Combiner(rule), range(ROUNDS))[SAVED_AT:], rtol=1e-9
    )


@versions
@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_goes_on(folder, name):
    whole = learn_rounds(LEARNERS[name](), range(ROUNDS))
    resumed = learn_rounds(type(whole).load(folder / f"{name}.npz"), range(SAVED_AT, ROUNDS))
    for fact in ("regret", "bound", "rounds"):
        assert getattr(resumed.certificate(), fact) == pytest.approx(getattr(whole.certificate(), fact))


@versions
def test_a_daily_job_goes_on(folder, tmp_path):
    state = shutil.copy(folder / "daily.npz", tmp_path)
    assert len(hr.inspect(state).pending) == 6
    resumed, whole = hr.combine(panel(ROUNDS), state=state), hr.combine(panel(ROUNDS), levels=[80])
    assert resumed.summary.state["new"] == 3 * (ROUNDS - SAVED_AT - 2)
    for column in ("combined", "combined-lo-80", "combined-hi-80"):
        np.testing.assert_allclose(resumed.table[column], whole.table[column], rtol=1e-9)


if __name__ == "__main__":
    target = HERE / f"v{FORMAT_VERSION}"
    target.mkdir()
    for rule in RULES:
        combine_rounds(combiner := hr.Combiner(rule), range(SAVED_AT))
        combiner.save(target / file_name(rule))
    for name, make in LEARNERS.items():
        learn_rounds(make(), range(SAVED_AT)).save(target / f"{name}.npz")
    hr.combine(panel(SAVED_AT), levels=[80], state=target / "daily.npz")
    (target / ".daily.npz.lock").unlink(missing_ok=True)
