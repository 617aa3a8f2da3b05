"""Several combinations of one table, ranked beside the baselines and the oracles."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.catalogue import DEFAULT_RULE
from hedgerow.losses import Pinball
from hedgerow.online.oracles import Kind, oracle
from hedgerow.panel import Intake, NativeTable
from hedgerow.results.evaluation import Evaluation
from hedgerow.results.significance import diebold_mariano
from hedgerow.results.summary import timing_notes
from hedgerow.results.wording import change, count, figure, printable
from hedgerow.storage import FilePath

_ORACLE_STREAMS, _ORACLE_CELLS, _ORACLE_EXPERTS = 2_000, 20_000_000, 500
_LEVEL = 0.05
_RANKING = pl.Schema({"name": str, "kind": str, "score": float, "ratio": float, "p_value": float})
_HINDSIGHT = "Oracles choose in hindsight, for each series and horizon; no forecaster could have done so."
_NO_ORACLES = (
    f"Oracles are left out above {_ORACLE_STREAMS:,} sets of weights or {_ORACLE_CELLS:,} forecasts."
)
_TEST = "p is from a Diebold–Mariano test against the mean, allowing for the horizon and related series."


class Entrant(NamedTuple):
    name: str
    kind: str
    forecasts: Floats


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Print it, or call `to_dict`.

    Attributes:
        verdict: Whether combining helps on this table, in words.
        metric: What the scores are.
        table: The ranking, best first, of the input's kind: `name`, `kind` ("rule", "baseline" or
            "oracle"), `score`, its `ratio` to the mean's, and the `p_value` of a test against the mean.
        ranking: The same, always in Polars.
        notes: What else a reader should know.
    """

    verdict: str
    metric: str
    table: NativeTable = field(repr=False)
    ranking: pl.DataFrame = field(repr=False)
    notes: list[str] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `hedgerow compare --json` prints."""
        return {
            "verdict": self.verdict,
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
        for name, kind, score, ratio, p in self.ranking.rows():
            tested = "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
            share = "" if ratio is None else f"{ratio:.3f}"
            lines.append(
                f"{printable(name):{width}}  {kind:8}  {figure(score):>12}  {share:>7}  {tested:>6}".rstrip()
            )
        return "\n".join([self.verdict, "", *lines, "", *self.notes])


def ranked(base: Evaluation, rules: dict[str, Floats], intake: Intake, lag: int, switches: int) -> Comparison:
    """`rules` has the forecasts of each rule by its name, for the rows of `base`."""
    combination = base.combination
    entrants = [Entrant(name, "baseline", base.rows[name].to_numpy()) for name in ("mean", "median")]
    entrants += [Entrant(name, "rule", forecasts) for name, forecasts in rules.items()]
    cells = combination.forecasts.length * combination.forecasts.width
    has_oracles = len(combination.sets) <= _ORACLE_STREAMS and cells <= _ORACLE_CELLS
    ranking = _ranking(base, [*entrants, *(_oracles(base, switches) if has_oracles else ())])
    notes = [*intake.schema.notes, *timing_notes(base.clock, "origin" not in combination.keys.columns, lag)]
    notes, metric = [*notes, _HINDSIGHT if has_oracles else _NO_ORACLES, _TEST], base.loss.label
    return Comparison(_verdict(ranking, metric), metric, intake.native(ranking), ranking, notes)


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
        for kind, predictions in found.items():
            predictions[rows] = oracle(x, y, kind, loss, switches).predictions
    return [Entrant(names[kind], "oracle", predictions) for kind, predictions in found.items()]


def _ranking(base: Evaluation, entrants: list[Entrant]) -> pl.DataFrame:
    """The mean comes first. All series at one time make one observation, since they may be related."""
    rows, keys = np.flatnonzero(base.rows["loss"].is_not_null().to_numpy()), base.combination.keys
    times, time_of_row = np.unique(keys["time"].to_numpy()[rows], return_inverse=True)
    known = np.searchsorted(times, keys["cutoff"].to_numpy()[rows], "right")
    horizon = int((time_of_row + 1 - known).max(initial=1))
    sums = [np.bincount(time_of_row, base.losses(e.forecasts)[rows]).astype(float) for e in entrants]
    scores = [float(base.loss.score(total.sum() / base.totals.forecasts)) for total in sums]
    table = []
    for (name, kind, _), total, score in zip(entrants, sums, scores, strict=True):
        is_tested = kind != "oracle" and total is not sums[0]
        p_value = diebold_mariano(total - sums[0], horizon) if is_tested else None
        table.append((name, kind, score, score / scores[0] if scores[0] > 0 else None, p_value))
    return pl.DataFrame(table, _RANKING, orient="row").sort("score", maintain_order=True)


def _verdict(ranking: pl.DataFrame, metric: str) -> str:
    """Only the default is chosen in advance: any other rule's p-value is multiplied by their number."""
    rules, mean = ranking.filter(kind="rule"), ranking.filter(name="mean", kind="baseline")["score"].item()
    better = rules.filter(pl.col("score") < mean)
    if better.is_empty():
        return "Combining does not help on this table: no rule beats the plain mean."
    name, score = better.select("name", "score").row(0)
    standing = f"the best rule, {name}, has {metric} " + change(score, mean, "the plain mean's")
    tries = pl.when(name=str(DEFAULT_RULE)).then(1).otherwise(len(rules))
    if better.select((pl.col("p_value") * tries < _LEVEL).any()).item():
        return f"Combining helps: {standing}."
    return f"Combining does not clearly help: {standing}, which could be chance."
