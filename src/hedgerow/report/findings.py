"""The words and tables of a page or a notebook view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from hedgerow.report.comparison import KINDS
from hedgerow.report.lettering import shortened
from hedgerow.report.losses import ranked_series
from hedgerow.report.markup import Html, aside, cards, columns, join, percent, section, table, tag
from hedgerow.report.palette import expert_colours
from hedgerow.robust import Screening
from hedgerow.tables.comparison import Comparison
from hedgerow.tables.result import Result
from hedgerow.tables.summary import Summary, certificate_lines, count, figure, listing, state_line
from hedgerow.tables.view import View

_NAME = 80
_LABEL = 400
_EXTREMES = 5


def _change(ours: float | None, theirs: float | None) -> str:
    if ours is None or theirs is None:
        return ""
    return percent((ours - theirs) / abs(theirs) if theirs else np.inf if ours else 0.0)


def _rest(hidden: int, noun: str) -> Html:
    return aside(f"And {count(hidden, f'more {noun}')}." * (hidden > 0))


def size(summary: Summary) -> str:
    sizes = {
        "row": summary.rows,
        "series": summary.series,
        "horizon": summary.horizons,
        "expert": summary.experts,
    }
    return ", ".join(count(number, noun) for noun, number in sizes.items())


def headline(summary: Summary) -> Html:
    scores, best, facts = summary.scores, summary.best_expert, []
    if best:
        ours, mean = scores["combined"], scores["mean"]
        remark = f"{summary.metric} {figure(ours)} against {figure(mean)}"
        facts.append(("Error beside the mean", _change(ours, mean), remark))
        facts.append(
            (
                "Beside the best expert",
                _change(best["combined_score"], best["score"]),
                shortened(best["name"], 40),
            )
        )
    if summary.weights:
        name, weight = next(iter(summary.weights.items()))
        peers = sum(np.isclose(weight, other) for other in summary.weights.values())
        who, each = (shortened(name, 40), "") if peers == 1 else (f"{peers:,} experts alike", " each")
        facts.append(("Most trusted now", who, f"{weight:.1%} of the weight{each}"))
    for level, share in list(summary.coverage.items())[-1:]:
        if share is not None:
            facts.append((f"Inside the {level}% interval", f"{share:.1%}", "of outcomes"))
    return cards(facts)


def trust(result: Result, most: int) -> Html:
    weights, colours = result.summary.weights, expert_colours(result.main)
    if not weights:
        return Html()
    top, rows = max(map(abs, weights.values())) or 1.0, []
    for name, weight in list(weights.items())[:most]:
        bar = tag(
            "span", class_="bar", style=f"width:{6 * abs(weight) / top:.2f}em;background:{colours[name]}"
        )
        rows.append((shortened(name, _NAME), bar, f"{weight:.1%}"))
    remarks = [f"Averaged over {len(result.main.streams):,} sets of weights."] * (
        len(result.main.streams) > 1
    )
    if rest := list(weights.values())[most:]:
        remarks.append(f"The remaining {sum(rest):.1%} is with {count(len(rest), 'other')}.")
    return section("Who is trusted now", table(["Expert", "", "Weight"], rows), aside(" ".join(remarks)))


def scores(result: Result, most: int) -> Html:
    """The combination, the baselines, and the experts that stand best beside the combination."""
    scored = result.main.scores.filter(pl.col("rows") > 0)
    if scored.is_empty():
        return Html()
    is_patchy = scored["rows"].n_unique() > 1
    is_rare = 2 * pl.col("rows") < pl.col("rows").max()
    experts = scored.filter(kind="expert").sort(is_rare, pl.col("score") / pl.col("combined_score"), "name")
    shown = pl.concat([scored.filter(pl.col("kind") != "expert"), experts.head(most)])
    rows = []
    for name, kind, number, score, ours in shown.select(
        "name", "kind", "rows", "score", "combined_score"
    ).rows():
        label = tag("em", f"plain {name}") if kind == "baseline" else shortened(name, _NAME)
        beside = "" if kind == "combination" else _change(score, ours)
        rows.append([label, *[f"{number:,}"] * is_patchy, figure(score), beside])
    headings = ["", *["Rows"] * is_patchy, result.summary.metric, "Beside combined"]
    remark = "Each expert is set beside the combination on its own rows. Those with few rows come last."
    return section(
        "Scores",
        table(headings, rows, strong=0),
        _rest(len(experts) - most, "expert"),
        aside(remark * is_patchy),
    )


def extremes(view: View) -> Html:
    """The series in which combining did best and worst."""
    ranked = ranked_series(view)
    best = ranked.head(min(_EXTREMES, (len(ranked) + 1) // 2))
    worst = ranked.slice(len(best)).tail(_EXTREMES).reverse()
    headings, parts = ["Series", "Rows", view.method.loss.label, "Plain mean", "Change"], []
    for title, chosen in (("Best series", best), ("Worst series", worst)):
        rows = [
            (shortened(name, _NAME), f"{number:,}", figure(ours), figure(mean), percent(change))
            for name, number, ours, mean, change in chosen.rows()
        ]
        parts += [section(title, table(headings, rows))] * bool(rows)
    return columns(*parts)


def details(summary: Summary) -> Html:
    facts = {
        "Table": [size(summary)],
        "Columns": [f"{role}: {listing(names)}" for role, names in summary.roles.items() if names],
        "Rule": [f"{summary.rule}, under {summary.loss} loss"],
        "Certificate": certificate_lines(summary),
        "State": [state_line(summary.state)] if summary.state else [],
    }
    items = [
        join(tag("dt", name), *(tag("dd", line) for line in lines)) for name, lines in facts.items() if lines
    ]
    return section("How it was run", tag("dl", *items))


def ranking(comparison: Comparison) -> Html:
    rows = []
    for name, kind, score, ratio, p in comparison.ranking.select(
        "name", "kind", "score", "ratio", "p_value"
    ).rows():
        label = tag("span", shortened(name, _NAME), " ", tag("small", KINDS[kind] * (kind != "rule")))
        chance = "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
        rows.append((label, figure(score), _change(ratio, 1.0), chance))
    kinds = comparison.ranking["kind"].to_list()
    winner = next((at for at, kind in enumerate(kinds) if kind != "oracle"), -1)
    return section("Ranking", table(["", comparison.metric, "Beside the mean", "p"], rows, strong=winner))


def screening_headline(screening: Screening) -> Html:
    rows, suspects = len(screening.scores), len(screening.suspects)
    facts = [("Suspect rows", f"{suspects:,}", f"of {rows:,}")]
    facts.append(("Highest score", figure(screening.scores.max()), "an ordinary row has about 1"))
    if screening.p_value is not None:
        facts.append(("Against the reference", f"p = {screening.p_value:.2g}", "by a permutation test"))
    return cards(facts)


def suspects(screening: Screening, labels: Sequence[Any] | None, most: int) -> Html:
    """The most suspect rows; for a clean set, a few of the highest scores."""
    found = screening.suspects
    chosen = (
        found[:most] if len(found) else np.argsort(-screening.scores, kind="stable")[:_EXTREMES]
    ).tolist()
    rows = [
        [row, figure(screening.scores[row]), "" if labels is None else shortened(labels[row], _LABEL)]
        for row in chosen
    ]
    listed = table(["Row", "Score", "Label" * (labels is not None)], rows, text=2)
    title = "Most suspect rows" if len(found) else "Highest scores, none of them suspect"
    return section(title, listed, _rest(len(found) - most, "suspect"), aside("Rows are counted from 0."))
