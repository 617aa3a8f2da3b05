"""Whether combining helped: the one judgement behind `combine`, `compare` and the report."""

import math
from dataclasses import dataclass
from typing import Literal

from hedgerow.losses import Loss
from hedgerow.results.evidence import FORECASTERS, Evidence
from hedgerow.results.significance import p_value, relative_t_statistic
from hedgerow.results.wording import change, count

Conclusion = Literal["helped", "no clear difference", "hurt", "too little to tell"]
LEVEL = 0.05
_NEGLIGIBLE = 0.01  # a smaller change in the score is no clear difference, however sure
_LARGE = 0.1  # if even this could be chance, the table says little
_FEWEST = 8  # origins times series
_ENOUGH = 3  # degrees of freedom, below which a difference that is not clear says little
_CROWD, _MOST = 20, 2 / 3  # so many series, of which this share agree, make up for few origins
_EARLY = "issued before an outcome of the series was known"
_UNSCORED = "no forecast in this table has an outcome yet, so there is nothing to score"
_NAMES = {"mean": "the plain mean's", "median": "the median's"}
_LEADS = {
    "helped": "Combining helped",
    "no clear difference": "Combining made no clear difference",
    "hurt": "Combining hurt",
    "too little to tell": "Too little to tell whether combining helped",
}


@dataclass(frozen=True)
class Contest:
    """The combination beside one baseline, on the judged rows and with each series in its own unit.

    Attributes:
        change: Its score over the baseline's, less 1. None if the baseline's is 0 and its own is not.
        p_value: Of a two-sided test that the two are equally good; None if there are too few origins.
        wins, defeats: The series in which it did better, and worse.
    """

    change: float | None
    p_value: float | None
    wins: int
    defeats: int


@dataclass(frozen=True)
class Verdict:
    """Whether combining helped, and on what grounds.

    Attributes:
        conclusion: "helped", "no clear difference", "hurt" or "too little to tell".
        rival: The better of the baselines, "mean" or "median", which decides it. None if no row is judged.
        against: A `Contest` with each baseline, if any row is judged.
        rows, series: What is judged.
        early_rows: The scored rows that are not, since they were issued before anything could be learned.
    """

    conclusion: Conclusion
    rival: str | None
    against: dict[str, Contest]
    rows: int
    series: int
    early_rows: int

    @classmethod
    def of(cls, evidence: Evidence, loss: Loss, tries: int = 1) -> "Verdict":
        """A rule that was picked as the best of some `tries` needs a p-value that many times smaller."""
        sizes = evidence.rows, evidence.series, evidence.scored - evidence.rows
        if not evidence.rows:
            return cls("too little to tell", None, {}, *sizes)
        sums = {name: float(evidence.periods[name].sum()) for name in FORECASTERS}
        tests = {name: _contest(evidence, loss, name) for name in _NAMES}
        rival = min(_NAMES, key=sums.__getitem__)
        contest, freedom = tests[rival]
        size = math.inf if contest.change is None else abs(contest.change)
        is_better = sums["combined"] < sums[rival]
        is_near = freedom >= _ENOUGH and size < _LARGE
        conclusion: Conclusion = "no clear difference" if is_near else "too little to tell"
        if (
            size >= _NEGLIGIBLE
            and contest.p_value is not None
            and contest.p_value * (tries if is_better else 1) < LEVEL
        ):
            conclusion = "helped" if is_better else "hurt"
        return cls(conclusion, rival, {name: test[0] for name, test in tests.items()}, *sizes)

    def sentence(self, metric: str, subject: str = "") -> str:
        """`subject` says whose score it is, such as "the default's "."""
        lead = _LEADS[self.conclusion]
        if not self.against:
            why = f"every scored forecast was {_EARLY}"
            return f"{lead}: {why if self.early_rows else _UNSCORED}."
        mean, median = (
            f"above {words}" if (share := self.against[name].change) is None else change(1 + share, 1, words)
            for name, words in _NAMES.items()
        )
        terms = ["once it could learn"] * bool(self.early_rows) + ["series by series"] * (self.series > 1)
        return f"{lead}: {', '.join([*terms, subject + metric])} is {mean} and {median}."

    @property
    def grounds(self) -> list[str]:
        """The evidence, in a line or two."""
        if self.rival is None:
            return []
        contest, rows = self.against[self.rival], count(self.rows, "row")
        rows += f", without {self.early_rows:,} {_EARLY}" * bool(self.early_rows)
        rows += "; each series in units of its own errors" * (self.series > 1)
        wins = [f"better in {contest.wins:,} of {self.series:,} series"] * (self.series > 1)
        p = contest.p_value
        test = "too few origins for a test" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        return [rows, f"beside the {self.rival}, the better baseline: {', '.join([*wins, test])}"]


def _contest(evidence: Evidence, loss: Loss, baseline: str) -> tuple[Contest, int]:
    """With the test's degrees of freedom. Series may be related, so one origin is one observation."""
    at = FORECASTERS.index(baseline) - 1
    wins, defeats = int(evidence.wins[at]), int(evidence.defeats[at])
    ours, theirs, sizes = (evidence.periods[name].to_numpy() for name in ("combined", baseline, "size"))
    length = evidence.rows // evidence.series  # so that copies of a series are no more evidence
    statistic, freedom = relative_t_statistic(ours, theirs, sizes, evidence.overlap, length)
    if len(sizes) * evidence.series < _FEWEST:
        freedom = 0
    agreeing = wins if statistic < 0 else defeats
    if freedom and evidence.series >= _CROWD and agreeing >= _MOST * evidence.series:
        freedom = max(freedom, _ENOUGH)
    score, rivals = (float(loss.score(max(s, 0.0) if loss.degree else s)) for s in (ours.sum(), theirs.sum()))
    share = (score - rivals) / abs(rivals) if rivals else None if score else 0.0
    return Contest(share, p_value(statistic, freedom) if freedom else None, wins, defeats), freedom
