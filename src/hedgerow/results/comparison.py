"""`compare`: every rule, the baselines and the oracles on one table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow import checks
from hedgerow.errors import InputError
from hedgerow.losses import LossLike, Pinball
from hedgerow.online.oracles import Kind, oracle
from hedgerow.rules import RULES, Mean, Median, Rule, WeightedMajority
from hedgerow.default import Auto
from hedgerow.catalogue import RuleLike, as_rule
from hedgerow.storage import FilePath
from hedgerow.tables.entry import understood
from hedgerow.tables.plan import Plan, play
from hedgerow.tables.settings import Settings
from hedgerow.tables.significance import diebold_mariano
from hedgerow.tables.summary import change, count, figure, printable, timing_notes
from hedgerow.tables.view import View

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
    forecasts: NDArray[np.float64]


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
    table: Any = field(repr=False)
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


def compare(
    table: Any,
    rules: RuleLike | Sequence[RuleLike] | None = None,
    loss: LossLike | None = None,
    *,
    lag: int | None = None,
    by: str | None = None,
    switches: int = 3,
    threads: int | None = None,
    **reading: Any,
) -> Comparison:
    """Back-test rules on one table, and rank them beside the mean, the median and the best in hindsight.

    Args:
        table, loss, lag, by, threads, **reading: As for `combine`.
        rules: The rules to try. By default, all of them with their default parameters.
        switches: How many changes of expert the switching oracle may make in each series.
    """
    checks.whole("switches", switches, 0)
    settings = Settings(loss=loss, lag=lag, by=by).resolved(None)
    intake = understood(table, settings, None, False, reading)
    plan = Plan.back_test(next(iter(intake.parts.values())), intake.clock, settings)
    base = play(plan, replace(settings, rule=Mean()).method(plan.part, True, None), False, threads)
    view = View(base, {"combined": base.values}, intake.clock)
    if not view.scores["rows"][0]:
        raise InputError("no forecast in this table has an outcome, so there is nothing to compare")
    entries = [Entrant(name, "baseline", view.rows[name].to_numpy()) for name in ("mean", "median")]
    for rule in _chosen_rules(rules, plan):
        method = replace(settings, rule=rule).method(plan.part, True, None)
        entries.append(Entrant(str(rule), "rule", play(plan, method, False, threads).values))
    cells = len(plan.keys) * plan.seated.cells.width
    has_oracles = len(plan.layout.streams) <= _ORACLE_STREAMS and cells <= _ORACLE_CELLS
    ranking = _ranking(plan, view, [*entries, *(_oracles(plan, view, switches) if has_oracles else ())])
    notes = [*intake.notes, *timing_notes(view, settings.lag)]
    notes, metric = [*notes, _HINDSIGHT if has_oracles else _NO_ORACLES, _TEST], view.method.loss.label
    return Comparison(_verdict(ranking, metric), metric, intake.native(ranking), ranking, notes)


def _chosen_rules(rules: RuleLike | Sequence[RuleLike] | None, plan: Plan) -> list[Rule]:
    if rules is not None:
        return list(dict.fromkeys(map(as_rule, [rules] if isinstance(rules, str | Rule) else rules)))
    ours = [rule for rule in dict.fromkeys(RULES.values()) if rule.__module__.startswith("hedgerow.")]
    fitting = [rule for rule in ours if plan.seated.cells.width <= rule.most_experts]
    return [rule() for rule in fitting if rule not in (Mean, Median, WeightedMajority)]


def _oracles(plan: Plan, view: View, switches: int) -> list[Entrant]:
    names: dict[Kind, str] = {"expert": "best expert", "switching": f"best with {count(switches, 'change')}"}
    if plan.seated.cells.width <= _ORACLE_EXPERTS:
        names["convex"] = "best convex mixture"
        names |= {} if view.kind == "classes" else {"linear": "best linear combination"}
    found = {kind: np.full(len(plan.keys), np.nan) for kind in names}
    for stream, rows in enumerate(np.split(plan.layout.rows(), plan.layout.offsets[1:-1])):
        x, y = plan.seated.cells.dense(rows), view.outcomes[rows]
        if np.isnan(x + y[:, None]).all():
            continue
        x = x[:, ~np.isnan(x).all(axis=0)]
        loss = Pinball(plan.layout.streams["level"][stream]) if view.kind == "quantile" else view.method.loss
        for kind, predictions in found.items():
            predictions[rows] = oracle(x, y, kind, loss, switches).predictions
    return [Entrant(names[kind], "oracle", predictions) for kind, predictions in found.items()]


def _ranking(plan: Plan, view: View, entrants: list[Entrant]) -> pl.DataFrame:
    """The mean comes first. All series at one time make one observation, since they may be related."""
    rows = np.flatnonzero(view.rows["loss"].is_not_null().to_numpy())
    times, time_of_row = np.unique(plan.keys["time"].to_numpy()[rows], return_inverse=True)
    known = np.searchsorted(times, plan.keys["cutoff"].to_numpy()[rows], "right")
    horizon, loss = int((time_of_row + 1 - known).max(initial=1)), view.method.loss
    sums = [np.bincount(time_of_row, view.losses(e.forecasts)[rows]).astype(float) for e in entrants]
    scores = [float(loss.score(total.sum() * view.rows_per_forecast / len(rows))) for total in sums]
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
    tries = pl.when(name=str(Auto())).then(1).otherwise(len(rules))
    if better.select((pl.col("p_value") * tries < _LEVEL).any()).item():
        return f"Combining helps: {standing}."
    return f"Combining does not clearly help: {standing}, which could be chance."
