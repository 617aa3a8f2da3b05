"""Columns that are one model's horizons, such as oak_h1 and oak_h4, which must not compete."""

import re

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed
from hedgerow.panel.table import Table

_UNIT = r"(?:[dwmqh]|wk|day|week|month|quarter|hour|step)s?"
_HORIZON = re.compile(
    r"(?<![a-z0-9])(?:(?:h|horizon|lead|step|ahead|[td]_?(?:\+|plus))[ _=-]?(\d+)"
    rf"|(\d+)[ _-]?(?:(?:{_UNIT}[ _-]?)?ahead|steps?))(?![a-z0-9])"
)
_NEAR = 3  # a family that starts later may be sizes of a layer, as in mlp_h32 and mlp_h64


def refuse(table: Table, names: list[str]) -> None:
    """Refuse columns whose names differ only by a horizon."""
    families: dict[str, dict[int, str]] = {}
    for name in names:
        if match := _HORIZON.search(folded := name.casefold()):
            stem = f"{folded[: match.start()]}*{folded[match.end() :]}"
            families.setdefault(stem, {})[int(match[1] or match[2])] = name
    found = [family for family in families.values() if len(family) > 1]
    if len(found) > 1 or (found and min(found[0]) <= _NEAR):
        raise InputError(
            f"columns {listed(found[0].values())} of {table.name} look like one model's horizons, which are "
            "not rivals: give each horizon its own rows, with one column for each model and a column "
            "'horizon' beside the time forecast for. If they are rival models, name them with experts= "
            "(--experts)"
        )
