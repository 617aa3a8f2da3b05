"""Scores for every row, and an answer to "is anything there?"."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.arrays import Floats, Ints
from hedgerow.errors import InputError
from hedgerow.robust.blocks import Reals, Step, Table
from hedgerow.robust.contrast import clean_eigenvalue, permutation_test
from hedgerow.robust.covariance import Covariance, Whitener
from hedgerow.robust.filtering import Filter
from hedgerow.robust.groups import Group
from hedgerow.robust.rows import Frame, ScaledRows
from hedgerow.robust.scoring import Scorer
from hedgerow.robust.tails import ONSET, Tails
from hedgerow.storage import FilePath

LEVEL = 0.02
CONTAMINATION = 0.15
SMALLEST_GROUP = 5
LEAST_REFERENCE = 4
GROSS = "they are vastly larger than the rest"


@dataclass(frozen=True)
class Screening:
    """The result of `screen`.

    Attributes:
        contaminated: Whether the set holds something that clean data would not.
        verdict: The same as a sentence, with its grounds.
        scores: One per row; higher is more suspect, and an ordinary row scores about 1.
        suspects: The indices of the rows that score above `cutoff`, most suspect first.
        cutoff: The score that parts suspects from the rest. For a clean set it is the largest score.
        spectrum: Up to 32 leading eigenvalues, descending, of the set's second moment after whitening by
            the reference, or by the set's own core.
        threshold: The largest eigenvalue that clean rows account for, to be read against `spectrum`.
        p_value: From the permutation test against the reference, or None without one.
    """

    contaminated: bool
    verdict: str
    scores: Floats = field(repr=False)
    suspects: Ints = field(repr=False)
    cutoff: float
    spectrum: Reals = field(repr=False)
    threshold: float
    p_value: float | None = None

    def __str__(self) -> str:
        return self.verdict

    def report(self, path: FilePath) -> None:
        """Write a self-contained HTML page."""
        from hedgerow.report import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        from hedgerow.report import notebook_html

        return notebook_html(self)


def outlier_scores(X: ArrayLike, reference: ArrayLike | None = None, *, seed: int | None = 0) -> Floats:
    """Score each row by how much it belongs to a group that distorts the set. Higher is more suspect.

    This finds coordinated contamination, such as poisoning, a spam campaign or a broken source. For
    scattered anomalies, isolation forest is usually better. The arguments are those of `screen`.

    >>> X = np.random.default_rng(0).standard_normal((2000, 50))
    >>> X[:40, 0] += 10
    >>> int(np.argsort(outlier_scores(X))[-40:].max())
    39
    """
    return screen(X, reference, seed=seed).scores


def screen(X: ArrayLike, reference: ArrayLike | None = None, *, seed: int | None = 0) -> Screening:
    """Score the rows of X, say whether it is contaminated, and name the suspects.

    Args:
        X: Rows of finite numbers: an array, a memory map, a data frame or a Dask array.
        reference: Other rows from the same source, known to be clean. Without them, a separate group of
            the data's own cannot be told from a planted one.
        seed: Fixes the samples, the starting points of the search and the permutations.
    """
    table, rng = Table(X, "X"), np.random.default_rng(seed)
    if reference is None:
        return screen_alone(table, rng)[0]
    clean = Table(reference, "reference")
    if clean.d != table.d:
        raise InputError(f"X has {table.d:,} columns and reference has {clean.d:,}")
    if clean.n < LEAST_REFERENCE:
        raise InputError(f"reference has {clean.n} row(s), and at least {LEAST_REFERENCE} are needed")
    return _screen_against(table, clean, rng)


def screen_alone(table: Table, rng: np.random.Generator) -> tuple[Screening, Frame, list[Step]]:
    """Screen a set against its own core. The sum of the functions scores further rows in the frame."""
    frame = Frame.fitted([table], True, rng)
    run = Filter(ScaledRows(table, frame), CONTAMINATION, None, rng)
    core = run.space.covariance
    baseline = Whitener.of(core)
    scorer = Scorer.of(run.start, baseline)
    tails = Tails([core], rng, baseline)
    # Every set has tails of its own, so the most foreign ones count most, and faint ones hardly at all.
    foreignness = tails.foreignness()
    weights = (foreignness / max(float(foreignness.max()), 2 * ONSET)) ** 4
    scores = tails.scores(weights, scorer)
    threshold = scorer.spectrum[0] if core is run.start else run.space.values[0] / baseline.variances[0]

    groups = _alarming(run)
    suspect = ~run.kept if groups else run.gross
    cutoff = float(scores[~suspect].max()) if suspect.any() else None
    if cutoff is not None:
        scores[suspect] = np.maximum(scores[suspect] + cutoff, np.nextafter(cutoff, np.inf))
        grounds = "they stand apart from the rest as a group" if groups else GROSS
    elif run.exhausted:
        grounds = "it has clusters, and only a clean reference could tell a planted one from its own"
    else:
        grounds = "no group stands apart from the rest"
    result = _concluded(scores, cutoff, grounds, scorer.spectrum, float(threshold))
    return result, frame, [scorer, tails.scorer(weights)]


def _alarming(run: Filter) -> list[Group]:
    """The removed groups that leave no doubt.

    A faint group may be the first of the data's own clusters to show in a small sample. So a group must be
    well supported, and must also raise the top eigenvalue, lie far out or be parted by a wide gap.
    """
    top = run.space.values[0]
    shows = run.first_top > 1.25 * top
    return [
        g
        for g in run.groups
        if len(g.members) >= SMALLEST_GROUP
        and g.strength >= 2
        and (shows or g.distance > 4.5 * np.sqrt(top) or g.separation > 4.5)
    ]


def _screen_against(table: Table, clean: Table, rng: np.random.Generator) -> Screening:
    frame = Frame.fitted([table, clean], True, rng)
    data, reference = (
        Covariance.of(rows, ~rows.gross(rows.n // 4))
        for rows in (ScaledRows(table, frame), ScaledRows(clean, frame))
    )
    scorer = Scorer.of(data, Whitener.of(reference))
    tails = Tails([data, reference], rng)
    surplus, p_value = permutation_test(tails, rng)
    # Weights follow the likelihood of each surplus, up to the point where it is beyond doubt.
    evidence = surplus.clip(0, 4) ** 2 / 2
    scores = tails.scores(3 * np.exp(evidence - max(evidence.max(), 2.5**2 / 2)), scorer)
    threshold = clean_eigenvalue(reference, data.count, rng)

    distances = data.rows.distances
    gross = ~data.kept & (distances > 2 * reference.rows.distances.max())
    cutoff: float | None
    if p_value <= LEVEL:
        cutoff, grounds = (
            _upper_part(scores[data.kept]),
            f"the set differs from the reference (p ≤ {p_value:.3f})",
        )
    elif scorer.is_shared_above(threshold, data, SMALLEST_GROUP):
        cutoff, grounds = (
            _upper_part(scores[data.kept]),
            "they lie in a direction that the reference does not have",
        )
    elif gross.any():
        cutoff, grounds = float(scores[~gross].max(initial=0)), GROSS
    else:
        cutoff, grounds = None, f"the set cannot be told from the reference (p = {p_value:.2f})"
    return _concluded(scores, cutoff, grounds, scorer.spectrum, threshold, p_value)


def _upper_part(scores: Floats) -> float:
    """The score that best divides the rows into an ordinary majority and a high minority."""
    heights = np.sort(np.sqrt(scores))
    heights = heights.clip(0, heights[-min(3, len(heights))])  # one stray row must not set the scale
    low, middle, high = np.quantile(heights, [0.25, 0.5, 0.95])
    level = min(middle + 6 * (middle - low), high)
    # That is the foot of the ordinary rows' tail. Move up until it is midway between the two parts.
    for _ in range(30):
        if (upper := heights > level).any():
            level = max(level, (middle + heights[upper].mean()) / 2)
    return float(level**2) if level**2 < scores.max() else 0.0


def _concluded(
    scores: Floats,
    cutoff: float | None,
    grounds: str,
    spectrum: Reals,
    threshold: float,
    p_value: float | None = None,
) -> Screening:
    limit = float(scores.max() if cutoff is None else cutoff)
    suspects = np.flatnonzero(scores > limit)
    suspects = suspects[np.argsort(-scores[suspects], kind="stable")]
    if cutoff is None:
        verdict = f"No sign of contamination in {len(scores):,} rows: {grounds}."
    else:
        share = f"{len(suspects):,} of {len(scores):,} rows ({len(suspects) / len(scores):.1%})"
        verdict = f"Contaminated, with {share} suspect: {grounds}."
    return Screening(cutoff is not None, verdict, scores, suspects, limit, spectrum, threshold, p_value)
