"""Points out an expert that is a fixed average of others, such as an earlier combination."""

import numpy as np

from hedgerow.files.loaded import listed, quoted
from hedgerow.panel.vetting.sample import Sample

_FEW_COLUMNS = 30
_ROUNDING = 0.01  # of the parts' disagreement


def notes(sample: Sample) -> list[str]:
    """A sentence for each such expert."""
    names, found = list(sample.columns), []
    if not 3 <= len(names) <= _FEW_COLUMNS:
        return []
    table = np.array(list(sample.columns.values()))
    table = table[:, np.isfinite(table).all(axis=0)]
    if table.shape[1] < 3 * len(names):
        return []
    is_extreme = ((table == table.min(axis=0)) | (table == table.max(axis=0))) & (np.ptp(table, axis=0) > 0)
    for at in np.flatnonzero(is_extreme.mean(axis=1) < 0.02):
        gaps = np.delete(table, at, axis=0) - table[at]
        rest = np.linalg.lstsq((gaps[1:] - gaps[0]).T, -gaps[0])[0]
        weights = np.append(1 - rest.sum(), rest)
        parts = [
            name for name, weight in zip(names[:at] + names[at + 1 :], weights, strict=True) if weight > 0.02
        ]
        is_mix = np.abs(weights @ gaps).mean() < _ROUNDING * (np.abs(weights) @ gaps.std(axis=1))
        if is_mix and weights.min() > -0.02 and len(parts) > 1:
            found.append(
                f"{quoted(names[at])} is a mix of {listed(sorted(parts))}, which so count twice in the mean."
            )
    return found
