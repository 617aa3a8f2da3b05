"""Not every column of numbers is a model. These checks apply where the user did not name the experts.

Names and the forecasts themselves may leave a column out. Outcomes may only stop the run, since choosing
columns by them would look ahead. An expert that an earlier schema knows is never questioned.
"""

import re
import shlex
from collections.abc import Sequence

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed, quoted
from hedgerow.panel.columns import Columns, Roles, fold
from hedgerow.panel.table import Table
from hedgerow.panel.vetting import bounds, bystanders, copies, horizons, mixes, strangers
from hedgerow.panel.vetting.sample import Sample

_REASONS_SHOWN = 4
_EXPERTS_SHOWN = 40


def leave_out(table: Table, roles: Roles, columns: Columns) -> tuple[list[str], list[str]]:
    """Ignore the experts in `roles` that are plainly no forecasts. Gives them, and a note on them."""
    names, new = roles.get("experts", []), _new(roles, columns)
    if not new:
        return [], []
    earlier = set(map(fold, columns.left_out))
    reasons = {name: "as before" for name in new if fold(name) in earlier}
    reasons |= {name: "a quantile or bound" for name in bounds.among(names) if name in new}
    reasons |= bystanders.among(table, [name for name in names if name not in reasons], new)
    kept = [name for name in names if name not in reasons]
    horizons.refuse(table, [name for name in kept if name in new])
    if not reasons:
        return [], []
    if not kept and "intervals" not in roles:
        raise InputError(
            f"{table.name} has no forecasts, only {_explained(reasons)}. To combine these, {_keep(names)}"
        )
    roles["ignored"] = [*roles.get("ignored", []), *reasons]
    roles["experts"] = kept
    if not kept:
        del roles["experts"]
    return list(reasons), [f"Not taken as forecasts: {_explained(reasons)}. --experts overrules this."]


def question(table: Table, roles: Roles, columns: Columns, outcome: pl.Series | None) -> list[str]:
    """Refuse doubtful experts, given the outcomes of the table's first rows. Gives notes on the others."""
    names, new = roles.get("experts", []), _new(roles, columns)
    if not new:
        return []
    called = "".join(roles.get("outcome", []))
    doubts, notes = copies.by_name([name for name in names if name in new], called), []
    if outcome is not None and not roles.keys() & {"quantile", "category"}:
        sample = Sample.of(table, [name for name in names if name not in doubts], outcome)
        doubts |= copies.by_value(sample, new, called)
        doubts |= copies.errors(sample.without(doubts), new)
        doubts |= strangers.among(sample.without(doubts), new)
        notes = mixes.notes(sample) + copies.notes(sample)
    if doubts:
        said = [f"{quoted(name)} {why}" for name, why in doubts.items()]
        more = f"; and {len(said) - _REASONS_SHOWN} more" * (len(said) > _REASONS_SHOWN)
        raise InputError(
            f"not every column of {table.name} may be a forecast: {'; '.join(said[:_REASONS_SHOWN])}{more}. "
            f"To leave {'them' if len(said) > 1 else 'it'} out, add --ignore {_pasted(list(doubts))} "
            f"(ignore={[*columns.named('ignore'), *doubts]}). To combine all, {_keep(names)}"
        )
    return notes


def _new(roles: Roles, columns: Columns) -> set[str]:
    """The columns that were only guessed to be experts."""
    if "expert" in roles or columns.named("experts"):
        return set()
    familiar = set(map(fold, columns.familiar))
    return {name for name in roles.get("experts", []) if fold(name) not in familiar}


def _explained(reasons: dict[str, str]) -> str:
    kinds = dict.fromkeys(reasons.values())
    return "; ".join(f"{listed(n for n in reasons if reasons[n] == why)} ({why})" for why in kinds)


def _keep(names: list[str]) -> str:
    return f"add --experts {_pasted(names if len(names) <= _EXPERTS_SHOWN else ['*'])}"


def _pasted(names: Sequence[str]) -> str:
    """Names as one word for a shell. The command would split at a comma, so a wildcard stands for it."""
    return shlex.quote(",".join(re.sub(r",|^-", "?", " ".join(name.split())) for name in names))
