"""The findings of a run in brief, as data and as text."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from hedgerow.intake import Intake
from hedgerow.tables.settings import Settings
from hedgerow.tables.view import View

_SHOWN = 8
_SAME = 0.005  # scores this close, in proportion, are called level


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
        certificate: Its `regret`, `bound`, `reason`, `rounds`, `delay_cost`, `mean_regret` and `mean_bound`.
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
        size = [count(self.rows, "row"), count(self.series, "series"), count(self.horizons, "horizon")]
        roles = "; ".join(f"{role}: {listing(names)}" for role, names in self.roles.items() if names)
        lines = [("Table", ", ".join([*size, count(self.experts, "expert")])), ("Columns", roles)]
        lines.append(("Rule", f"{self.rule}, under {self.loss} loss"))
        if self.best_expert:
            best, scores = self.best_expert, self.scores
            rows = [(name, scores[name], "") for name in ("combined", "mean", "median")]
            rows.append(("best expert", best["score"], printable(best["name"])))
            if not math.isclose(best["combined_score"], scores["combined"] or 0.0):
                rows[-1] = (
                    *rows[-1][:2],
                    f"{rows[-1][2]}, on {count(best['rows'], 'row')} where combined has {figure(best['combined_score'])}",
                )
            lines += [
                (self.metric * (i == 0), f"{name:<12} {figure(score):>10}  {note}")
                for i, (name, score, note) in enumerate(rows)
            ]
        covered = [
            f"{level}% intervals hold {share:.1%}"
            for level, share in self.coverage.items()
            if share is not None
        ]
        lines += [("Coverage", ", ".join(covered))] * bool(covered)
        lines.append(
            ("Weights now", listing([f"{name} {weight:.2f}" for name, weight in self.weights.items()]))
        )
        lines += [
            ("Certificate" * (i == 0), line) for i, line in enumerate(certificate_lines(self.certificate))
        ]
        lines += [("State", state_line(self.state))] if self.state else []
        lines += [("Note", note) for note in self.notes]
        return "\n".join([self.verdict, "", *(f"{label:<13}{text}".rstrip() for label, text in lines)])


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


def certificate_lines(certificate: dict[str, Any]) -> list[str]:
    def standing(regret: float, bound: float | None, rival: str) -> str:
        words = f"total loss is {figure(abs(regret))} {'above' if regret > 0 else 'below'} {rival}"
        return words if bound is None else f"{words}; proven to be at most {figure(bound)} above"

    lines = [standing(certificate["regret"], certificate["bound"], "the best expert's")]
    if certificate["mean_regret"] is not None:
        lines.append(standing(certificate["mean_regret"], certificate["mean_bound"], "the mean's"))
    return [*lines, ("no bound: " if certificate["bound"] is None else "by ") + certificate["reason"]]


def state_line(counts: dict[str, int]) -> str:
    return (
        f"{count(counts['new'], 'new row')}, {counts['repeated']:,} seen before; {counts['arrived']:,} settled, "
        f"{counts['pending']:,} pending"
    )


def change(ours: float, theirs: float, rival: str) -> str:
    """How one score stands to another, in words."""
    if abs(ours - theirs) <= _SAME * abs(theirs):
        return f"level with {rival}"
    share = f"{abs(ours / theirs - 1):.1%} " if theirs else ""
    return f"{share}{'below' if ours < theirs else 'above'} {rival}"


def verdict(metric: str, ours: float | None, mean: float | None, best: dict[str, Any] | None) -> str:
    if ours is None or mean is None or best is None:
        return "No forecast in this table has an outcome yet, so there is nothing to score."
    lead = "Combining helped" if ours < mean - _SAME * abs(mean) else "Combining did not help"
    against_best = change(best["combined_score"], best["score"], "the best expert's")
    return f"{lead}: {metric} is {change(ours, mean, 'the plain mean' + chr(39) + 's')}, and {against_best}."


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
    table, keys = view.scores, view.rows
    scores = dict(table.head(3).select("name", "score").rows())
    best, certificate = best_expert(table), view.certificate
    facts = ("regret", "bound", "reason", "rounds", "delay_cost", "mean_regret", "mean_bound")
    return Summary(
        verdict(view.method.loss.label, scores["combined"], scores["mean"], best),
        rows,
        keys["series"].n_unique() if "series" in keys.columns else 1,
        keys["horizon"].n_unique(),
        len(view.experts),
        str(view.method.rule),
        str(view.method.loss),
        view.method.loss.label,
        intake.roles,
        scores | {"best_expert": best and best["score"]},
        best,
        {f"{level:g}": table[f"coverage-{level:g}"][0] for level in view.levels},
        average_weights(view.current_weights),
        {name: getattr(certificate, name) for name in facts},
        view.discounted_count,
        view.counts,
        [*intake.notes, *_notes(view, intake, settings, parts)],
    )


def _notes(view: View, intake: Intake, settings: Settings, parts: list[str]) -> list[str]:
    counts, late = view.counts, f", {count(settings.lag, intake.clock.base)} late" * bool(settings.lag)
    candidates = [
        (intake.clock.counts_rows, "There is no time column, so rows are taken in their order."),
        (
            "origin" not in view.rows.columns,
            f"There is no origin column, so each outcome is taken as known before the next time's forecast{late}.",
        ),
        (
            len(parts) > 1,
            f"These figures are for the {parts[0]} forecasts; also combined: {', '.join(parts[1:])}.",
        ),
        (
            view.discounted_count,
            f"Discounted {count(view.discounted_count, 'value')} as far from all others{_first_doubt(view)}.",
        ),
        (
            counts.get("too old"),
            f"Left {count(counts.get('too old', 0), 'row')} empty: the state has moved past them.",
        ),
        (
            counts.get("revised"),
            f"Ignored {count(counts.get('revised', 0), 'revised outcome')}: each is learned only once.",
        ),
        (
            counts.get("expired"),
            f"Dropped {count(counts.get('expired', 0), 'pending row')} whose outcome never came.",
        ),
    ]
    return [note for applies, note in candidates if applies]


def _first_doubt(view: View) -> str:
    if not view.discounted_count or view.discounted.is_empty():
        return ""
    first = view.discounted.row(0, named=True)
    who = "the outcome" if first["expert"] is None else printable(first["expert"])
    where = ", ".join(
        printable(str(first[name])).removesuffix(" 00:00:00") for name in ("series", "time") if name in first
    )
    return f"; the first is {figure(first['value'])} for {who} at {where}"
