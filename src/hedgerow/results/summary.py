"""The findings of a run in brief, as data and as text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hedgerow.panel import Clock, Schema
from hedgerow.results.findings import Findings
from hedgerow.results.verdict import best_expert, certificate_lines, guarantee, verdict
from hedgerow.results.weights import average_weights
from hedgerow.results.wording import count, figure, labelled, listing, printable, spelled, weights_line

_ONLY_OUTCOMES = "This table has only outcomes, and none of them settles a forecast."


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
        certificate: The numbers and the `reason` of `Certificate`, which are sums over this many `streams`,
            or sets of weights; and the `guarantee`, which is like `best_expert`, with the limits `at_most`
            and `mean_at_most` in the unit of the score.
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
            "Certificate": self.certificate_lines,
            "State": self.state_lines,
            "Note": self.notes,
        }
        return f"{self.verdict}\n\n{labelled(sections)}"

    @property
    def certificate_lines(self) -> list[str]:
        lines, rounds = certificate_lines(self.certificate, self.metric), self.certificate["rounds"]
        return [f"over all {count(rounds, 'scored row')} so far:", *lines] if self.state and lines else lines

    @property
    def state_lines(self) -> list[str]:
        if not (counts := self.state):
            return []
        rows = f"{count(counts['new'], 'new row')}, {counts['repeated']:,} seen before"
        rows += f", {counts['reissued']:,} reissued" * bool(counts["reissued"])
        return [f"{rows}; {counts['arrived']:,} settled, {counts['pending']:,} pending"]

    def _score_lines(self) -> list[str]:
        if self.best_expert is None:
            return []
        best = self.best_expert
        lines = [f"{name.replace('_', ' '):<12} {figure(score):>10}" for name, score in self.scores.items()]
        lines[-1] += f"  {printable(best['name'])}"
        if not math.isclose(best["combined_score"], self.scores["combined"] or 0.0, rel_tol=1e-7):
            lines[-1] += (
                f", on {count(best['rows'], 'row')} where combined has {figure(best['combined_score'])}"
            )
        return lines


def summarise(findings: Findings, schema: Schema, lag: int, rows: int, panels: Sequence[str]) -> Summary:
    """`rows` is the length of the returned table, and `panels` names the kinds of forecast in it."""
    table, label, certificate = findings.scores, findings.recipe.loss.label, findings.certificate
    scores, best = dict(table.head(3).select("name", "score").rows()), best_expert(table)
    facts = {name: fact for name, fact in vars(certificate).items() if not isinstance(fact, dict)}
    return Summary(
        verdict=verdict(label, scores["combined"], scores["mean"], best) if findings.rows else _ONLY_OUTCOMES,
        rows=rows,
        series=findings.series,
        horizons=len(findings.horizons),
        experts=len(findings.experts),
        rule=str(findings.recipe.rule),
        loss=str(findings.recipe.loss),
        metric=label,
        roles=schema.roles,
        scores=scores | {"best_expert": best["score"] if best else None},
        best_expert=best,
        coverage={f"{level:g}": table[f"coverage-{level:g}"][0] for level in findings.covered},
        weights=average_weights(findings.weights),
        certificate=facts | {"streams": findings.sets, "guarantee": guarantee(findings)},
        discounted=findings.doubt_count,
        state={},
        notes=[*schema.notes, *_notes(findings, schema.clock, lag, panels)],
    )


def timing_notes(clock: Clock, lacks_origins: bool, lag: int) -> Iterator[str]:
    """What was assumed for want of a time or an origin."""
    if clock.counts_rows:
        yield "There is no time column, so rows are taken in their order."
    if lacks_origins:
        late = f", {count(lag * clock.count, clock.base)} late" if lag else ""
        yield f"There is no origin column, so each outcome is taken as known before the next forecast{late}."


def _notes(findings: Findings, clock: Clock, lag: int, panels: Sequence[str]) -> Iterator[str]:
    yield from timing_notes(clock, not findings.has_origins and findings.rows > 0, lag)
    if len(panels) > 1:
        yield f"These figures are for the {panels[0]} forecasts; also combined: {', '.join(panels[1:])}."
    if (first := findings.first_doubt) is not None:
        who = "the outcome" if first["expert"] is None else printable(first["expert"])
        where = ", ".join(spelled(first[name]) for name in ("series", "time") if name in first)
        example = f"the first is {figure(first['value'])} for {who} at {where}"
        yield f"Discounted {count(findings.doubt_count, 'value')} as far from all others; {example}."
