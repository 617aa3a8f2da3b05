"""The default rule. `stack` makes the forecast, and `net` is the last layer, which carries the certificate.

One stream is a whole series, with all its horizons and quantile levels.
`rules/forecaster.py` has the contract.
"""

from hedgerow.default.rule import Auto

__all__ = ["Auto"]
