"""A report as one offline page, and its lighter form for notebooks."""

from collections.abc import Iterable
from functools import partial
from importlib.resources import files
from typing import Any

from hedgerow.errors import InputError
from hedgerow.report import findings
from hedgerow.report.comparison import height_for, plot_comparison
from hedgerow.report.figure import is_panel, plots_of
from hedgerow.report.focus import Focus
from hedgerow.report.markup import Html, aside, bullets, columns, join, section, tag
from hedgerow.report.pictures import picture
from hedgerow.report.screening import plot_scores, plot_spectrum
from hedgerow.robust import Screening
from hedgerow.storage import FilePath, replacing
from hedgerow.tables.comparison import Comparison
from hedgerow.tables.result import Result

Subject = Result | Comparison | Screening
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(subject: Subject, path: FilePath, *, labels: Iterable[Any] | None = None) -> None:
    """Write, whole or not at all, one HTML page that needs no other file, no network and no script.

    Args:
        subject: What `combine`, `compare` or `screen` returned.
        path: Where to write.
        labels: For a screening, a name or text for each row.
    """
    with replacing(path) as scratch:
        title, body = _content(subject, labels, is_page=True)
        head = tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            tag("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
            tag("title", f"{title} · hedgerow"),
            _style("shared.css", "page.css"),
        )
        main = tag("main", aside(f"hedgerow · {title}"), body, class_="hedgerow")
        scratch.write_text(f"<!DOCTYPE html>\n{tag('html', head, tag('body', main), lang='en')}\n", "utf-8")


def notebook_html(subject: Subject, *, labels: Iterable[Any] | None = None) -> str:
    """The verdict and main tables as an HTML fragment, without plots. Arguments are `write_report`'s."""
    body = _content(subject, labels, is_page=False)[1]
    # The last two classes keep notebooks from reading dollar signs in names as mathematics.
    return str(tag("div", _style("shared.css"), body, class_="hedgerow tex2jax_ignore mathjax_ignore"))


def _style(*names: str) -> Html:
    return tag("style", *(Html(files(__package__).joinpath(name).read_text("utf-8")) for name in names))


def _content(subject: Subject, labels: Iterable[Any] | None, is_page: bool) -> tuple[str, Html]:
    if isinstance(subject, Screening):
        title, verdict, parts = "Screening", subject.verdict, _screening(subject, labels, is_page)
    elif not isinstance(subject, Result | Comparison):
        raise InputError(f"expected the result of combine, compare or screen, not {type(subject).__name__}")
    elif labels is not None:
        raise InputError("labels name the rows of a screening, and this is not one")
    elif isinstance(subject, Result):
        title, verdict, parts = "Combined forecasts", subject.summary.verdict, _result(subject, is_page)
    else:
        title, verdict, parts = "Rules compared", subject.verdict, _comparison(subject, is_page)
    return title, join(tag("h1" if is_page else "p", " ".join(verdict.split("\n")), class_="verdict"), *parts)


def _result(result: Result, is_page: bool) -> list[Html]:
    summary, view, most = result.summary, result.main, 8 if is_page else 5
    tables = columns(findings.trust(result, most + 2), findings.scores(result, most))
    notes = bullets("Notes", summary.notes)
    if not is_page:
        return [aside(findings.size(summary)), tables, notes]
    plots = plots_of(Focus(view))
    parts = [findings.headline(summary), tables]
    if is_panel(view):
        parts.append(findings.extremes(view))
    shown = [picture(name, draw, name == "forecast" and len(plots) % 2 == 1) for name, draw in plots.items()]
    parts.append(section("In pictures", columns(*shown)))
    for kind, other in list(result.parts.items())[1:]:
        plots = plots_of(Focus(other))
        shown = [picture(name, plots[name]) for name in ("forecast", "calibration") if name in plots]
        parts.append(section(f"The {kind} forecasts", columns(*shown)))
    return [*parts, notes, findings.details(summary)]


def _comparison(comparison: Comparison, is_page: bool) -> list[Html]:
    parts = [findings.ranking(comparison)]
    if is_page:
        parts.insert(
            0, picture("comparison", partial(plot_comparison, comparison), height=height_for(comparison))
        )
    return [columns(*parts), bullets("Notes", comparison.notes)]


def _screening(screening: Screening, labels: Iterable[Any] | None, is_page: bool) -> list[Html]:
    if isinstance(labels, str):
        raise InputError(f"labels must hold one entry for each row, not the single text {labels!r}")
    names = None if labels is None else list(labels)
    if names is not None and len(names) != len(screening.scores):
        raise InputError(f"there are {len(names):,} labels for {len(screening.scores):,} rows")
    if not is_page:
        return [findings.suspects(screening, names, 10)]
    plots = {"scores": plot_scores, "spectrum": plot_spectrum}
    pictures = columns(*(picture(name, partial(plot, screening)) for name, plot in plots.items()))
    return [findings.screening_headline(screening), pictures, findings.suspects(screening, names, 100)]
