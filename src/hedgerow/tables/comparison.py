"""`compare`: every rule, the baselines and the oracles on one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow import checks
from hedgerow.errors import InputError
from hedgerow.losses import Loss, LossLike, Pinball
from hedgerow.online.oracles import Kind, oracle
from hedgerow.rules import RULES, Mean, Median, RuleLike, WeightedMajority, as_rule
from hedgerow.storage import FilePath
from hedgerow.tables.entry import understood
from hedgerow.tables.plan import Plan, play
from hedgerow.tables.settings import Settings
from hedgerow.tables.significance import diebold_mariano
from hedgerow.tables.summary import change, count, figure, printable
from hedgerow.tables.view import View

_ORACLE_STREAMS, _ORACLE_CELLS, _ORACLE_EXPERTS = 2_000, 20_000_000, 500
_LEVEL = 0.05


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
    rules: Sequence[RuleLike] | None = None,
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
    notes = [
        *intake.notes,
        "Oracles choose in hindsight, for each series and horizon; no forecaster could have done so.",
    ]
    entries = [("mean", "baseline", base.values), ("median", "baseline", view.rows["median"].to_numpy())]
    for rule in (
        _default_rules(plan) if rules is None else map(as_rule, [rules] if isinstance(rules, str) else rules)
    ):
        method = replace(settings, rule=rule).method(plan.part, True, None)
        entries.append((str(rule), "rule", play(plan, method, False, threads).values))
    if len(plan.layout.streams) > _ORACLE_STREAMS or len(plan.keys) * plan.seated.cells.width > _ORACLE_CELLS:
        notes[-1] = (
            f"Oracles are left out above {_ORACLE_STREAMS:,} sets of weights or {_ORACLE_CELLS:,} forecasts."
        )
    else:
        entries += _oracles(plan, view, switches)
    ranking = _ranking(plan, view, entries)
    notes.append(
        "p is from a Diebold–Mariano test against the mean, which allows for the horizon and for related series."
    )
    metric = view.method.loss.label
    return Comparison(_verdict(ranking, metric), metric, intake.native(ranking), ranking, notes)


def _default_rules(plan: Plan) -> list[Any]:
    rules = [r for r in dict.fromkeys(RULES.values()) if r not in (Mean, Median, WeightedMajority)]
    return [
        r()
        for r in rules
        if r.__module__.startswith("hedgerow.") and plan.seated.cells.width <= r.most_experts
    ]


def _oracles(plan: Plan, view: View, switches: int) -> Iterator[tuple[str, str, NDArray[np.float64]]]:
    kinds: dict[Kind, str] = {"expert": "best expert", "switching": f"best with {count(switches, 'change')}"}
    if plan.seated.cells.width <= _ORACLE_EXPERTS:
        kinds["convex"] = "best convex mixture"
        kinds |= {} if plan.part.kind == "classes" else {"linear": "best linear combination"}
    found = {kind: np.full(len(plan.keys), np.nan) for kind in kinds}
    for stream, rows in enumerate(np.split(plan.layout.rows(), plan.layout.offsets[1:-1])):
        x, y = plan.seated.cells.dense(rows), view.outcomes[rows]
        loss: Loss = (
            Pinball(plan.layout.streams["level"][stream])
            if plan.part.kind == "quantile"
            else view.method.loss
        )
        if (~np.isnan(x + y[:, None])).any():
            for kind, predictions in found.items():
                predictions[rows] = oracle(
                    x[:, ~np.isnan(x).all(axis=0)], y, kind, loss, switches
                ).predictions
    yield from ((kinds[kind], "oracle", predictions) for kind, predictions in found.items())


def _ranking(plan: Plan, view: View, entries: list[tuple[str, str, Any]]) -> pl.DataFrame:
    """All series at one time make one observation, so that related series do not count as independent."""
    rows = np.flatnonzero(view.rows["loss"].is_not_null().to_numpy())
    keys, loss = plan.keys[rows], view.method.loss
    times, time_of_row = np.unique(keys["time"].to_numpy(), return_inverse=True)
    horizon = int((time_of_row + 1 - np.searchsorted(times, keys["cutoff"].to_numpy(), "right")).max())
    levels = keys["level"].to_numpy() if plan.part.kind == "quantile" else None
    sums = [
        np.bincount(time_of_row, loss.of_arrays(view.outcomes[rows], f[rows], levels)) for _, _, f in entries
    ]
    table = pl.DataFrame(
        {
            "name": [name for name, _, _ in entries],
            "kind": [kind for _, kind, _ in entries],
            "score": [loss.score(total.sum() * view.rows_per_forecast / len(rows)) for total in sums],
            "p_value": [
                None
                if kind == "oracle" or total is sums[0]
                else diebold_mariano(total - sums[0], max(horizon, 1))
                for (_, kind, _), total in zip(entries, sums, strict=True)
            ],
        },
        schema_overrides={"p_value": pl.Float64},
    )
    ratio = pl.when(pl.col("score").first() > 0).then(pl.col("score") / pl.col("score").first())
    return table.select("name", "kind", "score", ratio.alias("ratio"), "p_value").sort(
        "score", maintain_order=True
    )


def _verdict(ranking: pl.DataFrame, metric: str) -> str:
    """The best rule was picked after the fact, so its p-value is multiplied by the number of rules."""
    rules, mean = ranking.filter(kind="rule"), ranking.filter(name="mean", kind="baseline")["score"].item()
    if rules.is_empty() or rules["score"][0] >= mean:
        return "Combining does not help on this table: no rule beats the plain mean."
    name, _, score, _, p = rules.row(0)
    standing = f"the best rule, {name}, has {metric} " + change(score, mean, "the plain mean's")
    if p is not None and p * len(rules) < _LEVEL:
        return f"Combining helps: {standing}."
    return f"Combining does not clearly help: {standing}, which could be chance among {count(len(rules), 'rule')}."
