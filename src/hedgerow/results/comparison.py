"""Several combinations of one table, ranked beside the baselines and the oracles."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.arrays import Floats, Ints
from hedgerow.catalogue import DEFAULT_RULE
from hedgerow.losses import Absolute, Loss, Pinball, Square
from hedgerow.online.oracles import Kind, oracle
from hedgerow.panel import Intake, NativeTable
from hedgerow.results.evaluation import Evaluation
from hedgerow.results.evidence import Evidence
from hedgerow.results.summary import timing_notes
from hedgerow.results.verdict import Verdict
from hedgerow.results.wording import count, figure, printable
from hedgerow.storage import FilePath

_ORACLE_STREAMS, _ORACLE_CELLS, _ORACLE_EXPERTS = 2_000, 20_000_000, 500
_RANKING = pl.Schema(
    {"name": str, "kind": str, "score": float, "ratio": float, "p_value": float, "conclusion": str}
)
_HINDSIGHT = "Oracles choose in hindsight, for each series and horizon; no forecaster could have done so."
_NO_ORACLES = (
    f"Oracles are left out above {_ORACLE_STREAMS:,} sets of weights or {_ORACLE_CELLS:,} forecasts."
)
_UNWEIGHTED = (
    "Oracles are left out: they take a scale or a weight only under square, absolute or pinball loss."
)
_TEST = "p tests against the mean, series by series. A rule helped if it clearly beat the better baseline."


class Entrant(NamedTuple):
    name: str
    kind: str
    forecasts: Floats


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Print it, or call `to_dict`.

    Attributes:
        verdict: Whether combining helps on this table, in words.
        evidence: The `Verdict` behind that. It is the default's, as in `combine`, unless only another rule
            helped or the default was not tried.
        rule: The rule that it is about.
        metric: What the scores are.
        table: The ranking, best first, of the input's kind: `name`, `kind` ("rule", "baseline" or
            "oracle"), `score`, its `ratio` to the mean's, the `p_value` of a test against the mean, and for
            a rule the `conclusion` that `combine` would reach.
        ranking: The same, always in Polars.
        notes: What else a reader should know.
    """

    verdict: str
    metric: str
    table: NativeTable = field(repr=False)
    ranking: pl.DataFrame = field(repr=False)
    notes: list[str] = field(repr=False)
    evidence: Verdict = field(repr=False)
    rule: str

    @property
    def conclusion(self) -> str:
        """One of "helped", "no clear difference", "hurt" and "too little to tell"."""
        return self.evidence.conclusion

    def to_dict(self) -> dict[str, Any]:
        """What `hedgerow compare --json` prints."""
        return {
            "verdict": self.verdict,
            "conclusion": self.conclusion,
            "rule": self.rule,
            "evidence": asdict(self.evidence),
            "metric": self.metric,
            "ranking": self.ranking.to_dicts(),
            "notes": self.notes,
        }

    def report(self, path: FilePath) -> None:
        """Write a self-contained HTML page."""
        from hedgerow.report import write_report

        write_report(self, path)

    def _repr_html_(self) -> str:
        from hedgerow.report import notebook_html

        return notebook_html(self)

    def __str__(self) -> str:
        width = max(map(len, self.ranking["name"]))
        lines = [f"{'':{width}}  {'':8}  {self.metric:>12}  {'÷ mean':>7}  {'p':>6}"]
        for name, kind, score, ratio, p, conclusion in self.ranking.rows():
            tested = "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
            share = "" if ratio is None else f"{ratio:.3f}"
            lines.append(
                f"{printable(name):{width}}  {kind:8}  {figure(score):>12}  {share:>7}  {tested:>6}  "
                f"{conclusion or ''}".rstrip()
            )
        return "\n".join([self.verdict, "", *lines, "", *self.notes])


def ranked(base: Evaluation, rules: dict[str, Floats], intake: Intake, lag: int, switches: int) -> Comparison:
    """`rules` has the forecasts of each rule by its name, for the rows of `base`."""
    combination = base.combination
    entrants = [Entrant(name, "baseline", base.rows[name].to_numpy()) for name in ("mean", "median")]
    entrants += [Entrant(name, "rule", forecasts) for name, forecasts in rules.items()]
    cells = combination.forecasts.length * combination.forecasts.width
    is_small = len(combination.sets) <= _ORACLE_STREAMS and cells <= _ORACLE_CELLS
    has_oracles = is_small and (
        base.stakes.importance is None or type(base.loss) in (Square, Absolute, Pinball)
    )
    evidence = {(name, kind): base.evidence(forecasts) for name, kind, forecasts in entrants[1:]}
    verdicts = {entrant: Verdict.of(found, base.loss) for entrant, found in evidence.items()}
    ranking = _ranking(base, [*entrants, *(_oracles(base, switches) if has_oracles else ())], verdicts)
    rule, verdict = _chosen({name: evidence[name, "rule"] for name in rules}, base.loss)
    notes = [*intake.schema.notes, *timing_notes(base.clock, "origin" not in combination.keys.columns, lag)]
    notes, metric = (
        [*notes, _HINDSIGHT if has_oracles else _UNWEIGHTED if is_small else _NO_ORACLES, _TEST],
        base.stakes.metric,
    )
    sentence = verdict.sentence(metric, f"{printable(rule)}'s ")
    if rule != str(DEFAULT_RULE) and len(rules) > 1:
        notes.append(
            f"The verdict allows for {printable(rule)} being picked as the best of {len(rules)} rules."
        )
    return Comparison(sentence, metric, intake.native(ranking), ranking, notes, verdict, rule)


def _oracles(base: Evaluation, switches: int) -> list[Entrant]:
    combination, outcomes = base.combination, base.combination.outcomes
    names: dict[Kind, str] = {"expert": "best expert", "switching": f"best with {count(switches, 'change')}"}
    if combination.forecasts.width <= _ORACLE_EXPERTS:
        names["convex"] = "best convex mixture"
        names |= {} if base.kind == "classes" else {"linear": "best linear combination"}
    found = {kind: np.full(len(outcomes), np.nan) for kind in names}
    for at, rows in enumerate(combination.rows_of_sets()):
        x, y = combination.forecasts.dense(rows), outcomes[rows]
        if np.isnan(x + y[:, None]).all():
            continue
        x = x[:, ~np.isnan(x).all(axis=0)]
        loss = Pinball(combination.sets["level"][at]) if base.kind == "quantile" else base.loss
        factors = _stretch(base, rows)
        for kind, predictions in found.items():
            best = oracle(x * factors[:, None], y * factors, kind, loss, switches)
            predictions[rows] = best.predictions / factors
    return [Entrant(names[kind], "oracle", predictions) for kind, predictions in found.items()]


def _stretch(base: Evaluation, rows: Ints) -> Floats:
    """What to multiply these rows' numbers by, so that their plain loss is the one that is scored."""
    if (importance := base.stakes.importance) is None:
        return np.ones(len(rows))
    return np.where(importance[rows] > 0, importance[rows], 1.0) ** (1 / base.loss.degree)


def _ranking(
    base: Evaluation, entrants: list[Entrant], verdicts: dict[tuple[str, str], Verdict]
) -> pl.DataFrame:
    """The mean comes first."""
    per_forecast = base.totals.rows_per_forecast / base.totals.sums[0, 3]
    scores = [float(base.loss.score(np.nansum(base.losses(e.forecasts)) * per_forecast)) for e in entrants]
    table = []
    for (name, kind, _), score in zip(entrants, scores, strict=True):
        verdict = verdicts.get((name, kind))
        p_value = verdict.against["mean"].p_value if verdict and verdict.against else None
        conclusion = verdict.conclusion if verdict and kind == "rule" else None
        table.append((name, kind, score, score / scores[0] if scores[0] > 0 else None, p_value, conclusion))
    return pl.DataFrame(table, _RANKING, orient="row").sort("score", maintain_order=True)


def _chosen(rules: dict[str, Evidence], loss: Loss) -> tuple[str, Verdict]:
    """Only the default is chosen in advance, so any other rule must allow for the number that were tried."""
    default = str(DEFAULT_RULE)
    verdicts = {
        name: Verdict.of(one, loss, 1 if name == default else len(rules)) for name, one in rules.items()
    }

    def standing(name: str) -> tuple[bool, bool, float]:
        verdict = verdicts[name]
        change = 0.0 if verdict.rival is None else verdict.against[verdict.rival].change
        return verdict.conclusion != "helped", name != default, math.inf if change is None else change

    best = min(verdicts, key=standing)
    return best, verdicts[best]
