"""HTML in which all text is escaped unless it was built here."""

import html
import math
from collections.abc import Iterable, Sequence

from hedgerow.tables.summary import printable


class Html(str):
    """Text that is already markup."""


def join(*parts: object) -> Html:
    return Html(
        "".join(part if isinstance(part, Html) else html.escape(printable(str(part))) for part in parts)
    )


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. Write `class_` for the attribute `class`; empty attributes are left out."""
    written = "".join(f' {key.rstrip("_")}="{join(value)}"' for key, value in attributes.items() if value)
    closing = "" if name in ("img", "meta", "source") else f"</{name}>"
    return Html(f"<{name}{written}>{join(*children)}{closing}")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], text: int = 0, strong: int = -1) -> Html:
    """Column `text` holds names, and the others numbers. Row `strong` stands out."""

    def cells(name: str, values: Sequence[object]) -> list[Html]:
        return [tag(name, value, class_="name" * (at == text)) for at, value in enumerate(values)]

    body = [tag("tr", *cells("td", row), class_="strong" * (at == strong)) for at, row in enumerate(rows)]
    head = tag("thead", tag("tr", *cells("th", headings)))
    return tag("div", tag("table", head, tag("tbody", *body)), class_="scroll")


def section(title: str, *children: object) -> Html:
    return tag("section", tag("h2", title), *children)


def columns(*children: object) -> Html:
    """Side by side where there is room."""
    return tag("div", *children, class_="columns")


def aside(text: str) -> Html:
    return tag("p", text, class_="aside") if text else Html()


def bullets(title: str, items: Sequence[str]) -> Html:
    return section(title, tag("ul", *(tag("li", item) for item in items))) if items else Html()


def cards(facts: Iterable[tuple[str, str, str]]) -> Html:
    """Headline figures, each a label, a value and a remark."""
    boxes = [
        tag(
            "div",
            tag("small", label),
            tag("strong", value),
            tag("small", note),
            class_="long" * (len(value) > 10),
        )
        for label, value, note in facts
    ]
    return tag("div", *boxes, class_="cards")


def percent(change: float | None) -> str:
    """A relative change with its sign, such as −4.0%."""
    if change is None or math.isnan(change):
        return ""
    if change >= 10:
        return f"×{change + 1:.3g}".replace("inf", "∞")
    return "0.0%" if abs(change) < 0.0005 else f"{change:+.1%}".replace("-", "−")
