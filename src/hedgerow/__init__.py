"""Combine forecasts online with multiplicative weights, and certify the result.

Names are imported on first use, so `import hedgerow` loads neither NumPy nor Numba.
"""

import importlib

TYPE_CHECKING = False  # type checkers treat this name as true; importing typing would slow --help

_MODULES = {
    "certificate": ["Certificate"],
    "errors": ["HedgerowError", "InputError", "MissingExtraError", "StateError"],
    "matrix": [
        "LowRank",
        "MatrixLearner",
        "SketchedLearner",
        "certify_spectrum",
        "e_optimal_design",
        "minimize_top_eigenvalue",
    ],
    "losses": ["Absolute", "Brier", "CustomLoss", "Huber", "Log", "Loss", "Percentage", "Pinball", "Square"],
    "online": ["Combiner", "Learner", "Run", "play", "replay"],
    "rules": [
        "BOA", "MLEWA", "OGD", "AdaHedge", "Auto", "FixedShare", "FollowTheLeader", "Hedge", "MLPoly", "MLProd",
        "Mean", "Median", "Ridge", "Rule", "TunedHedge", "Weigher", "WeightedMajority",
    ],
    "tables": ["Comparison", "Result", "combine", "compare", "inspect"],
    "robust": ["outlier_scores", "robust_mean", "screen"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'hedgerow' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"hedgerow.{_HOMES[name]}"), name)
    return globals()[name]
