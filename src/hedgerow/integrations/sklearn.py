"""An outlier detector and a robust location estimator for scikit-learn."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hedgerow import checks
from hedgerow.arrays import Ints
from hedgerow.errors import require
from hedgerow.robust import robust_mean
from hedgerow.robust.blocks import Reals, Table
from hedgerow.robust.screening import screen_alone

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, OutlierMixin, TransformerMixin  # noqa: E402
from sklearn.utils import Tags, check_random_state  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

RandomState = int | np.random.RandomState | None
_FLOATS = [np.float64, np.float32]


def _seed(random_state: RandomState) -> int:
    """An int is used as it is, so that results equal those of the plain functions."""
    return (
        random_state if isinstance(random_state, int) else check_random_state(random_state).randint(2**31 - 1)
    )


class QuantumEntropyDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Flags rows that lie in the directions of the groups that distort the training set.

    Args:
        contamination: The share of training rows to flag, or "auto" for as many as `screen` suspects,
            which is none in a clean set.
        random_state: Fixes the search.

    Attributes:
        screening_: What `hedgerow.screen` says about the training set.
        offset_: `decision_function` is `score_samples` minus this.
    """

    def __init__(self, contamination: float | str = 0.1, random_state: RandomState = 0) -> None:
        self.contamination = contamination
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        share = (
            None
            if self.contamination == "auto"
            else checks.number("contamination", self.contamination, 0, 0.5001)
        )
        table = Table(validate_data(self, X, dtype=_FLOATS), "X")
        rng = np.random.default_rng(_seed(self.random_state))
        self.screening_, self._frame, self._terms = screen_alone(table, rng)
        scores = self._scores(table)
        if share is not None:
            self.offset_ = float(np.quantile(scores, share))
        elif count := len(self.screening_.suspects):
            self.offset_ = float(np.sort(scores)[count - 1 : count + 1].mean())
        else:
            self.offset_ = float(scores.min()) * (1 + 1e-6)
        return self

    def _scores(self, table: Table) -> Reals:
        def negated(block: Reals) -> Reals:
            rows = self._frame(block)
            return -np.asarray(sum(term(rows) for term in self._terms))

        return table.stack(negated)

    def score_samples(self, X: ArrayLike) -> Reals:
        """The outlier score, negated: lower is more suspect."""
        check_is_fitted(self)
        return self._scores(Table(validate_data(self, X, dtype=_FLOATS, reset=False), "X"))

    def decision_function(self, X: ArrayLike) -> Reals:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Ints:
        """−1 for outliers and 1 for inliers."""
        return np.where(self.decision_function(X) < 0, -1, 1)


class RobustLocation(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Estimates the mean with `hedgerow.robust_mean`, whose arguments it takes, and centres rows on it.

    Attributes:
        location_: The robust mean.
        support_: A mask of the training rows that were kept.
        certificate_: The estimate's `MeanCertificate`.
    """

    def __init__(
        self, contamination: float = 0.1, sigma: float | None = None, random_state: RandomState = 0
    ) -> None:
        self.contamination = contamination
        self.sigma = sigma
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=_FLOATS)
        result = robust_mean(rows, self.contamination, self.sigma, seed=_seed(self.random_state))
        self.location_, self.support_, self.certificate_ = result.mean, result.kept, result.certificate
        return self

    def transform(self, X: ArrayLike) -> Reals:
        check_is_fitted(self)
        rows: Reals = validate_data(self, X, dtype=_FLOATS, reset=False, copy=True, force_writeable=True)
        rows -= self.location_
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
