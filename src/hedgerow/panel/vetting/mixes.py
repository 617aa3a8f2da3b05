"""Points out an expert that is a fixed average of others, such as an earlier combination."""

import numpy as np

from hedgerow.arrays import Floats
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
    is_inner = is_extreme.mean(axis=1) < 0.02  # as every mix is
    for at in np.flatnonzero(is_inner):
        for others in (np.flatnonzero(~is_inner), np.delete(np.arange(len(names)), at)):
            if (
                len(others) > 1
                and len(parts := [names[k] for k in others[_parts(table[at], table[others])]]) > 1
            ):
                mix = f"{quoted(names[at])} is a mix of {listed(sorted(parts))}"
                found.append(f"{mix}, which so count twice in the mean.")
                break
    return found


def _parts(column: Floats, others: Floats) -> list[int]:
    """Which of the `others` the column is a weighted average of. Empty if it is none."""
    gaps = others - column
    rest = np.linalg.lstsq((gaps[1:] - gaps[0]).T, -gaps[0])[0]
    weights = np.append(1 - rest.sum(), rest)
    is_mix = np.abs(weights @ gaps).mean() < _ROUNDING * (np.abs(weights) @ gaps.std(axis=1))
    return np.flatnonzero(weights > 0.02).tolist() if is_mix and weights.min() > -0.02 else []
