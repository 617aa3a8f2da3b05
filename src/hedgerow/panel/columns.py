"""Which column takes which role, going by names."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed, quoted
from hedgerow.panel.table import Table

Names = str | Sequence[str] | None
Roles = dict[str, list[str]]  # the columns that take each role

DEFAULT_NAMES = {
    "outcome": ("y", "target", "actual", "observation", "actuals", "observed", "outcome"),
    "time": ("time", "ds", "date", "timestamp", "datetime", "target_end_date", "target_date"),
    "origin": ("origin", "cutoff", "origin_date", "reference_date"),
    "series": ("series", "unique_id", "series_id"),
    "expert": ("expert", "model", "model_id"),
    "forecast": ("forecast", "prediction", "probability", "value"),
    "quantile": ("quantile",),
    "category": ("class", "category"),
    "as_of": ("as_of",),
}
ROW_FACTS = ("scale", "weight", "context")
NAMED_ROLES = (*DEFAULT_NAMES, "ignore", *ROW_FACTS)


@dataclass(frozen=True)
class Columns:
    """The columns that take each role, where their names do not say. Case and stray spaces do not matter.

    Attributes:
        given: Names by role: `NAMED_ROLES`, `by`, and `experts` (columns, or in a long table those to keep).
            Those of `experts` and `ignore` may be patterns.
        optional: Roles whose columns a table may lack, because an earlier schema remembers their names.
        familiar: An earlier schema's experts, whose columns are forecasts whatever they hold today.
        left_out: The columns that an earlier schema judged to be no forecasts.
    """

    given: Roles
    optional: Sequence[str] = ()
    familiar: Sequence[str] = ()
    left_out: Sequence[str] = ()

    def named(self, role: str) -> list[str]:
        """The names given for a role."""
        return self.given.get(role, [])

    def is_id(self, name: str) -> bool:
        """Whether a file's column holds labels, which must keep their spelling even if they look numeric."""
        return fold(name) in self._ids

    @cached_property
    def _ids(self) -> set[str]:
        roles = ("series", "expert", "category", "by")
        return {fold(name) for role in roles for name in self.named(role) or DEFAULT_NAMES.get(role, ())}


def as_names(names: Names) -> list[str]:
    """One name or several, as a list."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]


def having(roles: Roles, *wanted: str) -> dict[str, str]:
    """The column of each of these roles that has one."""
    return {role: roles[role][0] for role in wanted if role in roles}


def fold(name: str) -> str:
    """A name without the differences that do not matter."""
    return "_".join(name.casefold().replace("\ufeff", "").split())


def is_pattern(name: str) -> bool:
    """Whether a name holds a wildcard."""
    return "*" in name or "?" in name


def option(role: str) -> str:
    """How to name a role's column, in Python and on the command line."""
    return f"{role}= (--{role.replace('_', '-')})"


class Finder:
    """Looks names up as a user writes them."""

    def __init__(self, names: Iterable[str]) -> None:
        self.folded: dict[str, list[str]] = {}
        for name in names:
            self.folded.setdefault(fold(name), []).append(name)

    def matches(self, name: str) -> list[str]:
        """Exactly this name, or else all that differ only by case and spaces."""
        alike = self.folded.get(fold(name), [])
        return [name] if name in alike else alike

    def fitting(self, pattern: str) -> list[str]:
        """`matches`, or else the names that fit if `*` stands for any text and `?` for any character."""
        if (found := self.matches(pattern)) or not is_pattern(pattern):
            return found
        shape = re.compile(fnmatch.translate(fold(pattern).replace("[", "[[]")))
        return [name for folded, alike in self.folded.items() if shape.match(folded) for name in alike]


def matching(patterns: Sequence[str], names: Iterable[str], option: str) -> list[str]:
    """The `names` that any of the patterns fits, pattern by pattern. One that fits nothing is refused.

    `option` is the keyword that the patterns came by: "experts" or "ignore".
    """
    names = list(names)
    finder, found = Finder(names), list[str]()
    for pattern in patterns:
        if not (fitting := finder.fitting(pattern)):
            raise InputError(
                f"{quoted(pattern)} in {option}= (--{option}) matches nothing; the names are {listed(names)}"
            )
        found += fitting
    return list(dict.fromkeys(found))


class Picker(Finder):
    """Hands out a table's columns to roles, each column once."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.frame.columns)
        self.table = table
        self.roles: Roles = {}
        self._taken: dict[str, str] = {}

    def one(self, role: str) -> str | None:
        """The column that has a role, if any."""
        return self.roles[role][0] if role in self.roles else None

    def free(self) -> list[str]:
        """Columns with no role yet, in the table's order."""
        return [name for name in self.table.frame.columns if name not in self._taken]

    def resolve(self, role: str, name: str) -> str:
        """The one column that a user's name for it means."""
        found = self.matches(name)
        if not found:
            raise InputError(
                f"{self.table.name} has no column {quoted(name)} for {option(role)}; "
                f"its columns are {listed(self.table.frame.columns)}"
            )
        return self._only(role, found)

    def give(self, role: str, names: Sequence[str]) -> None:
        """Record that these columns take a role."""
        for name in dict.fromkeys(names):
            if self._taken.setdefault(name, role) != role:
                raise InputError(f"column {quoted(name)} cannot be both {self._taken[name]} and {role}")
            self.roles.setdefault(role, []).append(name)

    def share(self, role: str, names: Sequence[str]) -> None:
        """Record a role that a column may take beside another, such as the series."""
        for name in dict.fromkeys(names):
            self._taken.setdefault(name, role)
            self.roles.setdefault(role, []).append(name)

    def candidates(self, role: str) -> list[str]:
        """Free columns that have one of a role's default names."""
        alike = (name for default in DEFAULT_NAMES[role] for name in self.folded.get(default, []))
        return [name for name in alike if name not in self._taken]

    def choose(self, role: str, found: Sequence[str]) -> None:
        """Give a role that is still open to the only candidate, if there is one."""
        if found and role not in self.roles:
            self.give(role, [self._only(role, found)])

    def missing(self, role: str, why: str = "") -> InputError:
        """The error for a role that no column takes."""
        return InputError(
            f"{self.table.name} has no {role} column{why}: call it {DEFAULT_NAMES[role][0]!r} or name it "
            f"with {option(role)}; its columns are {listed(self.table.frame.columns)}"
        )

    def _only(self, role: str, found: Sequence[str]) -> str:
        if len(found) > 1:
            raise InputError(
                f"columns {listed(found)} of {self.table.name} could each be the {role}: "
                f"choose one with {option(role)}"
            )
        return found[0]
