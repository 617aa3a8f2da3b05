"""Scores for every row, and an answer to "is anything there?"."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.errors import InputError
from hedgerow.matrix.checks import Array
from hedgerow.robust.blocks import Table, sample
from hedgerow.robust.contrast import Contrast
from hedgerow.robust.covariance import Covariance, Whitener
from hedgerow.robust.filtering import Filter
from hedgerow.robust.groups import union
from hedgerow.robust.pursuit import Cuts
from hedgerow.robust.rows import Frame, Rows
from hedgerow.robust.scoring import Scorer

LEVEL = 0.02
CONTAMINATION = 0.15
SMALLEST_GROUP = 5
LEAST_REFERENCE = 4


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
    scores: Array = field(repr=False)
    suspects: Array = field(repr=False)
    cutoff: float
    spectrum: Array = field(repr=False)
    threshold: float
    p_value: float | None = None

    def __str__(self) -> str:
        return self.verdict


def outlier_scores(X: ArrayLike, reference: ArrayLike | None = None, *, seed: int | None = 0) -> Array:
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


def screen_alone(table: Table, rng: np.random.Generator) -> tuple[Screening, Frame, Scorer]:
    """Screen a set against its own core. The frame and the scorer can score further rows."""
    frame = Frame.fitted([table], True, rng)
    rows = Rows(table, frame)
    run = Filter(rows, CONTAMINATION, None, rng)
    core = run.view.covariance
    for_groups = union([g for g in run.groups if len(g.members) < rows.n / 4], rows.n)
    if (core.kept & ~for_groups).sum() > rows.n / 4:
        core = core.without(for_groups)
    baseline = Whitener.of(core)
    scorer = Scorer.of(run.start, baseline)
    scores = rows.stack(scorer)
    removed = int((~run.kept).sum())
    clean = run.view.covariance
    threshold = scorer.spectrum[0] if clean is run.start else baseline.relative_spectrum(clean, 1)[0][0]
    if run.gross.any() or removed >= SMALLEST_GROUP:
        cutoff, grounds = np.sort(scores)[-removed - 1], "they stand apart from the rest"
    else:
        cutoff, grounds = None, "no group stands apart"
    return _concluded(scores, cutoff, grounds, scorer.spectrum, float(threshold)), frame, scorer


def _screen_against(table: Table, clean: Table, rng: np.random.Generator) -> Screening:
    frame = Frame.fitted([table, clean], True, rng)
    data, reference = (
        Covariance.of(rows, ~rows.gross(rows.n // 4)) for rows in (Rows(table, frame), Rows(clean, frame))
    )
    scorer = Scorer.of(data, Whitener.of(reference))
    contrast = Contrast.of(data, reference, rng)
    scores = data.rows.stack(scorer) + contrast.scores
    threshold = _clean_eigenvalue(reference, data.count, rng)
    cutoff = None
    if contrast.p_value <= LEVEL:
        grounds = f"the set differs from the reference (p ≤ {contrast.p_value:.3f})"
    else:
        grounds = "no group"
    if contrast.p_value <= LEVEL or scorer.spectrum[0] > threshold:
        cuts = Cuts.of(np.sqrt(scores)[None])
        cutoff = cuts.level[0, cuts.gain.argmax()] ** 2
    return _concluded(scores, cutoff, grounds, scorer.spectrum, threshold, contrast.p_value)


def _clean_eigenvalue(reference: Covariance, count: int, rng: np.random.Generator) -> float:
    part = sample(reference.kept, min(count, reference.count // 2), rng)
    baseline = Whitener.of(reference.without(part))
    return 1.5 * float(baseline.relative_spectrum(Covariance.of(reference.rows, part), 1)[0][0])


def _concluded(
    scores: Array,
    cutoff: float | None,
    grounds: str,
    spectrum: Array,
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
