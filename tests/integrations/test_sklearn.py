import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import hedgerow as hr
from hedgerow.integrations.sklearn import QuantumEntropyDetector, RobustLocation


def poisoned(seed):
    rows = np.random.default_rng(seed).standard_normal((1_000, 30))
    rows[:60] = rows[:60] / 2 + 1.5
    return rows


@pytest.mark.parametrize("estimator", [QuantumEntropyDetector(), RobustLocation()])
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_pipeline_flags_the_same_group_in_new_rows():
    model = make_pipeline(RobustLocation(), StandardScaler(with_mean=False), QuantumEntropyDetector("auto"))
    for labels in (model.fit_predict(poisoned(0)), model.predict(poisoned(1))):
        assert (labels[:60] == -1).all()
        assert (labels[60:] == -1).sum() <= 5


def test_auto_flags_nothing_in_a_clean_set():
    assert (QuantumEntropyDetector("auto").fit_predict(poisoned(0)[60:]) == 1).all()


def test_the_location_is_the_robust_mean():
    rows = poisoned(0)
    model, result = RobustLocation(sigma=1.0).fit(rows), hr.robust_mean(rows, sigma=1.0)
    np.testing.assert_array_equal(model.support_, result.kept)
    np.testing.assert_allclose(model.transform(rows), rows - result.mean)
