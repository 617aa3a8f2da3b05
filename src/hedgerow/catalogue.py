"""Every rule by its name, the default among them."""

from hedgerow.default import Auto
from hedgerow.errors import InputError
from hedgerow.named import parse
from hedgerow.rules import RULES, Rule

RuleLike = str | Rule
DEFAULT_RULE = Auto()


def as_rule(rule: RuleLike) -> Rule:
    if isinstance(rule, str):
        return parse(rule, "rule", RULES)
    if not isinstance(rule, Rule):
        raise InputError(f"rule must be a name or an object such as MLPoly(), not {rule!r}")
    return rule
