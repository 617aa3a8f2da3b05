"""Robust statistics on the matrix-weights policy: a mean, outlier scores and a verdict."""

from hedgerow.robust.mean import MeanCertificate, RobustMean, robust_mean
from hedgerow.robust.screening import Screening, outlier_scores, screen

__all__ = ["MeanCertificate", "RobustMean", "Screening", "outlier_scores", "robust_mean", "screen"]
