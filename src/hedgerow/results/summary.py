"""The findings of a run in brief, as data and as text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from hedgerow.panel import Intake
from hedgerow.tables.settings import Settings
from hedgerow.tables.view import View

_SHOWN = 8
_SAME = 0.005  # scores this close, in proportion, are called level
_ONLY_OUTCOMES = "This table has only outcomes, which go to the rows that were pending."
_STATE_NOTES = {
    "too old": ("row", "Left {} empty: the state has moved past them."),
    "revised": ("revised outcome", "Ignored {}: each is learned only once."),
    "unmatched": ("outcome", "Left out {}: the state holds no forecast for that series and time."),
    "expired": ("pending row", "Dropped {} whose outcome never came."),
}


@dataclass(frozen=True)
class Summary:
    """What `hedgerow combine` prints; `to_dict` gives what `--json` prints.

    Attributes:
        verdict: Whether combining helped, in a sentence.
        rows, series, horizons, experts: The size of the table.
        rule, loss, metric: How it was combined, and what the scores are.
        roles: The columns that took each role.
        scores: Of "combined", "mean", "median" and "best_expert"; None where nothing could be scored.
        best_expert: Its `name`, its `score`, its `rows` and the `combined_score` on them.
        coverage: For each interval's level, the share of outcomes inside.
        weights: Each expert's current weight, averaged over series and horizons; largest first.
        certificate: Its `regret`, `bound`, `reason`, `rounds`, `delay_cost`, `mean_regret` and `mean_bound`,
            which are sums over this many `streams`, or sets of weights.
        discounted: How many values were taken for typing errors.
        state: For the daily job, counts of rows and outcomes.
        notes: What else a reader should know.
    """

    verdict: str
    rows: int
    series: int
    horizons: int
    experts: int
    rule: str
    loss: str
    metric: str
    roles: dict[str, list[str]]
    scores: dict[str, float | None]
    best_expert: dict[str, Any] | None
    coverage: dict[str, float | None]
    weights: dict[str, float]
    certificate: dict[str, Any]
    discounted: int
    state: dict[str, int]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        sizes = {"row": self.rows, "series": self.series, "horizon": self.horizons, "expert": self.experts}
        roles = [f"{role}: {listing(names)}" for role, names in self.roles.items() if names]
        covered = [f"{level}% intervals hold {x:.1%}" for level, x in self.coverage.items() if x is not None]
        sections = {
            "Table": [", ".join(count(size, noun) for noun, size in sizes.items() if size)],
            "Columns": ["; ".join(roles)],
            "Rule": [f"{self.rule}, under {self.loss} loss"],
            self.metric: self._score_lines(),
            "Coverage": [", ".join(covered)],
            "Weights now": [weights_line(self.weights)],
            "Certificate": certificate_lines(self),
            "State": [state_line(self.state)] if self.state else [],
            "Note": self.notes,
        }
        return f"{self.verdict}\n\n{labelled(sections)}"

    def _score_lines(self) -> list[str]:
        if self.best_expert is None:
            return []
        best = self.best_expert
        lines = [f"{name.replace('_', ' '):<12} {figure(score):>10}" for name, score in self.scores.items()]
        lines[-1] += f"  {printable(best['name'])}"
        if not math.isclose(best["combined_score"], self.scores["combined"] or 0.0):
            lines[-1] += (
                f", on {count(best['rows'], 'row')} where combined has {figure(best['combined_score'])}"
            )
        return lines


def labelled(sections: dict[str, list[str]]) -> str:
    """Each section's lines, with its label beside the first. Empty lines are left out."""
    width = max(map(len, sections)) + 2
    return "\n".join(
        f"{'' if i else label:<{width}}{line}"
        for label, lines in sections.items()
        for i, line in enumerate(filter(None, lines))
    )


def spelled(value: Any) -> str:
    """A key or a setting as users would write it."""
    return printable(f"{value:.6g}" if isinstance(value, float) else str(value)).removesuffix(" 00:00:00")


def weights_line(weights: dict[str, float]) -> str:
    return listing([f"{name} {weight:.2f}" for name, weight in weights.items()])


def printable(text: str) -> str:
    """Users' text, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listing(items: Sequence[str]) -> str:
    more = f" and {len(items) - _SHOWN:,} more" * (len(items) > _SHOWN)
    return ", ".join(map(printable, items[:_SHOWN])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1 and not noun.endswith("s"))


def figure(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def certificate_lines(summary: Summary) -> list[str]:
    certificate, is_panel = summary.certificate, summary.certificate["streams"] > 1
    if not certificate["rounds"]:
        return []

    def standing(regret: float, bound: float | None, rival: str) -> str:
        words = f"total loss is {figure(abs(regret))} {'above' if regret > 0 else 'below'} {rival}"
        return words if bound is None else f"{words}; proven to be at most {figure(bound)} above"

    best = "that of the best expert for each set of weights" if is_panel else "the best expert's"
    lines = [standing(certificate["regret"], certificate["bound"], best)]
    if certificate["mean_regret"] is not None:
        lines.append(standing(certificate["mean_regret"], certificate["mean_bound"], "the mean's"))
    return [*lines, ("no bound: " if certificate["bound"] is None else "by ") + certificate["reason"]]


def state_line(counts: dict[str, int]) -> str:
    rows = f"{count(counts['new'], 'new row')}, {counts['repeated']:,} seen before"
    return f"{rows}; {counts['arrived']:,} settled, {counts['pending']:,} pending"


def change(ours: float, theirs: float, rival: str) -> str:
    """How one score stands to another, in words."""
    if abs(ours - theirs) <= _SAME * abs(theirs):
        return f"level with {rival}"
    share = f"{abs(ours / theirs - 1):.1%} " if theirs else ""
    return f"{share}{'below' if ours < theirs else 'above'} {rival}"


def verdict(metric: str, ours: float | None, mean: float | None, best: dict[str, Any] | None) -> str:
    if ours is None or mean is None or best is None:
        return "No forecast in this table has an outcome yet, so there is nothing to score."
    lead = "Combining helped" if ours < mean else "Combining did not help"
    if ours < mean <= ours + _SAME * abs(mean):
        lead = "Combining made little difference"
    against_mean = change(ours, mean, "the plain mean's")
    against_best = change(best["combined_score"], best["score"], "the best expert's")
    return f"{lead}: {metric} is {against_mean}, and {against_best}."


def best_expert(scores: pl.DataFrame) -> dict[str, Any] | None:
    """The expert that stands best beside the combination, among those with half the rows of the busiest."""
    experts = scores.filter(pl.col("rows") > 0, kind="expert").filter(
        2 * pl.col("rows") >= pl.col("rows").max()
    )
    lead = (pl.col("score") - pl.col("combined_score")) / pl.col("combined_score").abs()
    best = experts.sort(lead, "score", "name").select("name", "score", "rows", "combined_score")
    return best.row(0, named=True) if len(best) else None


def average_weights(weights: pl.DataFrame) -> dict[str, float]:
    """From a table of current weights, each expert's share, averaged over the streams."""
    streams = max(weights.drop("expert", "weight").n_unique(), 1) if len(weights) else 1
    shares = weights.group_by("expert").agg(pl.col("weight").sum() / streams)
    return dict(shares.sort("weight", "expert", descending=[True, False]).rows())


def summarise(view: View, intake: Intake, settings: Settings, rows: int, parts: list[str]) -> Summary:
    table, keys, label = view.scores, view.rows, view.method.loss.label
    scores, best = dict(table.head(3).select("name", "score").rows()), best_expert(table)
    facts = ("regret", "bound", "reason", "rounds", "delay_cost", "mean_regret", "mean_bound")
    return Summary(
        verdict=verdict(label, scores["combined"], scores["mean"], best) if len(keys) else _ONLY_OUTCOMES,
        rows=rows,
        series=keys["series"].n_unique() if "series" in keys.columns else 1,
        horizons=keys["horizon"].n_unique(),
        experts=len(view.experts),
        rule=str(view.method.rule),
        loss=str(view.method.loss),
        metric=label,
        roles=intake.roles,
        scores=scores | {"best_expert": best["score"] if best else None},
        best_expert=best,
        coverage={f"{level:g}": table[f"coverage-{level:g}"][0] for level in view.levels},
        weights=average_weights(view.current_weights),
        certificate={name: getattr(view.certificate, name) for name in facts}
        | {"streams": len(view.tally.facts)},
        discounted=view.discounted_count,
        state=view.counts,
        notes=[*intake.notes, *_notes(view, settings.lag, parts)],
    )


def timing_notes(view: View, lag: int) -> Iterator[str]:
    """What was assumed for want of a time or an origin."""
    clock = view.clock
    if clock.counts_rows:
        yield "There is no time column, so rows are taken in their order."
    if "origin" not in view.rows.columns and len(view.rows):
        late = f", {count(lag * clock.count, clock.base)} late" if lag else ""
        yield f"There is no origin column, so each outcome is taken as known before the next forecast{late}."


def _notes(view: View, lag: int, parts: list[str]) -> Iterator[str]:
    yield from timing_notes(view, lag)
    if len(parts) > 1:
        yield f"These figures are for the {parts[0]} forecasts; also combined: {', '.join(parts[1:])}."
    if view.discounted_count:
        values = count(view.discounted_count, "value")
        yield f"Discounted {values} as far from all others{_first_doubt(view)}."
    for noun, names in view.newcomers.items():
        if names:
            yield f"The state gains {count(len(names), noun)}: {listing(names)}."
    for name, (noun, sentence) in _STATE_NOTES.items():
        if view.counts.get(name):
            yield sentence.format(count(view.counts[name], noun))


def _first_doubt(view: View) -> str:
    if view.discounted.is_empty():
        return ""
    first = view.discounted.row(0, named=True)
    who = "the outcome" if first["expert"] is None else printable(first["expert"])
    where = ", ".join(spelled(first[name]) for name in ("series", "time") if name in first)
    return f"; the first is {figure(first['value'])} for {who} at {where}"
