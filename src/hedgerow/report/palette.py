"""Colours, from Paul Tol's "muted" scheme for colour-blind readers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hedgerow.results.evaluation import Evaluation

COMBINED = "#332288"
EXPERTS = ("#44AA99", "#CC6677", "#DDCC77", "#88CCEE", "#117733", "#882255", "#999933", "#AA4499")
OTHERS = "#D5D5D5"
NEUTRAL = "#777777"
ALERT = "#CC3311"

_HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "||||", "----", "oo")
_DASHES = ((), (4, 1.5), (1, 1), (4, 1, 1, 1), (8, 2), (2, 3), (8, 1, 1, 1, 1, 1), (1, 3))


@dataclass(frozen=True)
class Look:
    colour: str
    hatch: str
    dashes: tuple[float, ...]


def expert_colours(evaluation: Evaluation) -> dict[str, str]:
    """Each expert's colour in every picture of a result. If colours must repeat, the most trusted differ."""
    names = list(evaluation.experts)
    if len(names) > len(EXPERTS):
        names = list(dict.fromkeys([*evaluation.average_weights, *names]))
    return {name: EXPERTS[rank % len(EXPERTS)] for rank, name in enumerate(names)}


def looks(names: Iterable[str], colours: Mapping[str, str]) -> list[Look]:
    """For experts shown together. Those who share a colour differ in pattern."""
    uses, found = Counter[str](), []
    for colour in (colours[name] for name in names):
        found.append(Look(colour, _HATCHES[uses[colour]], _DASHES[uses[colour]]))
        uses[colour] += 1
    return found
