"""Rules and losses as text, such as `hedge(rate=0.5)`: for the command line and for saved state."""

import ast
import dataclasses
import numbers
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from hedgerow.errors import InputError

Item = TypeVar("Item")


def plain(name: str) -> str:
    """A name without its letter case and separators, so that `ML-Poly` is `mlpoly`."""
    return re.sub(r"[-_ ]", "", name.lower())


def parse(text: str, what: str, choices: Mapping[str, type[Item]]) -> Item:
    """Build one of `choices` from its name and, in brackets, literal arguments."""
    name, _, rest = text.strip().partition("(")
    if plain(name) not in choices:
        raise InputError(f"unknown {what} {name!r}: choose from {', '.join(sorted(choices))}")
    try:
        call: Any = ast.parse(f"f({rest or ')'}", mode="eval").body
        keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        return choices[plain(name)](*map(ast.literal_eval, call.args), **keywords)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, AttributeError) as error:
        takes = ", ".join(field.name for field in dataclasses.fields(choices[plain(name)])) or "nothing"  # type: ignore[arg-type]
        raise InputError(f"cannot read the {what} {text!r}: {name} takes {takes}") from error


def spell(item: Any) -> str:
    """What `parse` reads back, leaving out defaults. A function shows as `...`, which it cannot read."""
    fields = [field for field in dataclasses.fields(item) if getattr(item, field.name) != field.default]
    arguments = ", ".join(f"{field.name}={_literal(getattr(item, field.name))}" for field in fields)
    return type(item).__name__ + (f"({arguments})" if arguments else "")


def _literal(value: Any) -> str:
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return repr(float(value)).removesuffix(".0")
    return "..." if callable(value) else repr(value)
