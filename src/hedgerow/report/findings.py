"""What a page or a notebook view says, as plain data for the template that `body` names."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.report.comparison import KINDS, height_for, plot_comparison
from hedgerow.report.figure import is_panel, plots_of
from hedgerow.report.focus import Focus
from hedgerow.report.lettering import change, shortened
from hedgerow.report.losses import ranked_series
from hedgerow.report.palette import expert_colours
from hedgerow.report.pictures import Picture, picture
from hedgerow.report.screening import plot_scores, plot_spectrum
from hedgerow.results import Comparison, Result
from hedgerow.results.evaluation import Evaluation
from hedgerow.results.summary import Summary
from hedgerow.results.wording import count, figure, listing
from hedgerow.robust import Screening

Facts = dict[str, object]
Card = tuple[str, str, str]  # a headline figure: its label, its value and a remark
_EXTREMES = 5


def of_result(result: Result, is_page: bool) -> Facts:
    summary, evaluation, most = result.summary, result.main, 8 if is_page else 5
    facts: Facts = {
        "body": "result.html",
        "title": "Combined forecasts",
        "verdict": summary.verdict,
        "metric": summary.metric,
        "size": _size(summary),
        "trust": _trust(result, most + 2),
        "scores": _scores(evaluation, most),
        "notes": summary.notes,
    }
    if not is_page:
        return facts
    return facts | {
        "cards": _headline(summary),
        "loss_label": summary.metric,
        "extremes": _extremes(evaluation) if is_panel(evaluation) else {},
        "galleries": _galleries(result),
        "details": _details(summary),
    }


def of_comparison(comparison: Comparison, is_page: bool) -> Facts:
    ranking, draw = comparison.ranking, partial(plot_comparison, comparison)
    return {
        "body": "comparison.html",
        "title": "Rules compared",
        "verdict": comparison.verdict,
        "metric": comparison.metric,
        "pictures": [picture("comparison", draw, height=height_for(comparison))] if is_page else [],
        "ranking": ranking.select("name", "kind", "score", "ratio", "p_value").rows(),
        "winner": next((at for at, kind in enumerate(ranking["kind"]) if kind != "oracle"), None),
        "kinds": KINDS,
        "notes": comparison.notes,
    }


def of_screening(screening: Screening, labels: Iterable[object] | None, is_page: bool) -> Facts:
    """Lists the most suspect rows; for a clean set, a few of the highest scores."""
    if isinstance(labels, str):
        raise InputError(f"labels must hold one entry for each row, not the single text {labels!r}")
    scores, found = screening.scores, screening.suspects
    names = None if labels is None else list(labels)
    if names is not None and len(names) != len(scores):
        raise InputError(f"there are {len(names):,} labels for {len(scores):,} rows")
    cards = [
        ("Suspect rows", f"{len(found):,}", f"of {len(scores):,}"),
        ("Highest score", figure(scores.max()), "an ordinary row has about 1"),
    ]
    if screening.p_value is not None:
        cards.append(("Against the reference", f"p = {screening.p_value:.2g}", "by a permutation test"))
    plots = {"scores": plot_scores, "spectrum": plot_spectrum} if is_page else {}
    shown = found[: 100 if is_page else 10] if len(found) else np.argsort(-scores, kind="stable")[:_EXTREMES]
    return {
        "body": "screening.html",
        "title": "Screening",
        "verdict": screening.verdict,
        "cards": cards,
        "pictures": [picture(name, partial(plot, screening)) for name, plot in plots.items()],
        "suspects": len(found),
        "has_labels": names is not None,
        "rows": [(row, scores[row], "" if names is None else names[row]) for row in shown.tolist()],
    }


def _size(summary: Summary) -> str:
    sizes = {
        "row": summary.rows,
        "series": summary.series,
        "horizon": summary.horizons,
        "expert": summary.experts,
    }
    return ", ".join(count(number, noun) for noun, number in sizes.items())


def _headline(summary: Summary) -> list[Card]:
    best, facts = summary.best_expert, []
    if (rival := summary.evidence.rival) is not None:
        share, rows = summary.evidence.against[rival].change, count(summary.evidence.rows, "judged row")
        facts.append(
            (f"Beside the {rival}", "worse" if share is None else change(1 + share, 1.0), f"on {rows}")
        )
    if best:
        facts.append(
            (
                "Beside the best expert",
                change(best["combined_score"], best["score"]),
                f"{shortened(best['name'], 40)}, on the rows that they share",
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
    return facts


def _trust(result: Result, most: int) -> Facts:
    """The heaviest experts, each with its bar's relative length and colour, and the others' weights."""
    weights, colours = list(result.summary.weights.items()), expert_colours(result.main)
    if not weights:
        return {}
    top = max(abs(weight) for _, weight in weights) or 1.0
    return {
        "rows": [(name, weight, abs(weight) / top, colours[name]) for name, weight in weights[:most]],
        "rest": [weight for _, weight in weights[most:]],
        "sets": result.main.findings.sets,
    }


def _scores(evaluation: Evaluation, most: int) -> Facts:
    """The combination, the baselines, and the experts that stand best beside the combination."""
    scored = evaluation.findings.scores.filter(pl.col("rows") > 0)
    if scored.is_empty():
        return {}
    is_rare = 2 * pl.col("rows") < pl.col("rows").max()
    experts = scored.filter(kind="expert").sort(is_rare, pl.col("score") / pl.col("combined_score"), "name")
    shown = pl.concat([scored.filter(pl.col("kind") != "expert"), experts.head(most)])
    return {
        "rows": shown.select("name", "kind", "rows", "score", "combined_score").rows(),
        "hidden": len(experts) - most,
        "is_patchy": scored["rows"].n_unique() > 1,
    }


def _extremes(evaluation: Evaluation) -> Facts:
    """The series in which combining did best and worst."""
    ranked = ranked_series(evaluation)
    best = ranked.head(min(_EXTREMES, (len(ranked) + 1) // 2))
    return {
        "Best series": best.rows(),
        "Worst series": ranked.slice(len(best)).tail(_EXTREMES).reverse().rows(),
    }


def _galleries(result: Result) -> dict[str, list[Picture]]:
    plots = plots_of(Focus(result))
    shown = [picture(name, draw, name == "forecast" and len(plots) % 2 == 1) for name, draw in plots.items()]
    galleries = {"In pictures": shown}
    for kind in list(result.parts)[1:]:
        plots = plots_of(Focus(result.parts[kind]))
        shown = [picture(name, plots[name]) for name in ("forecast", "calibration") if name in plots]
        galleries[f"The {kind} forecasts"] = shown
    return galleries


def _details(summary: Summary) -> dict[str, list[str]]:
    return {
        "Table": [_size(summary)],
        "Columns": [f"{role}: {listing(names)}" for role, names in summary.roles.items() if names],
        "Rule": [f"{summary.rule}, under {summary.loss} loss"],
        "Judged on": summary.evidence.grounds,
        "Combined": summary.measure_lines[:1],
        "Certificate": summary.certificate_lines,
        "State": summary.state_lines,
    }
