"""The choices that a table is combined under, and that a saved state must be resumed with."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from hedgerow import checks
from hedgerow.engine.method import Method
from hedgerow.errors import InputError, StateError
from hedgerow.losses import Brier, Log, LossLike, Pinball, as_loss
from hedgerow.online.arguments import named_prior
from hedgerow.panel import Panel
from hedgerow.rules import Auto, RuleLike, as_rule

_DEFAULTS = {"levels": [], "lag": 0, "by": "series", "prior": {}, "window": 100, "patience": 400}
_BY_ALL = ("all", "pooled")


@dataclass(frozen=True)
class Settings:
    """See `combine` for each. None stands for the state's choice, or failing that the default."""

    rule: RuleLike | None = None
    loss: LossLike | None = None
    gradient: bool | None = None
    levels: Any = None
    lag: Any = None
    by: Any = None
    prior: Any = None
    window: Any = None
    patience: Any = None

    def resolved(self, saved: Mapping[str, Any] | None) -> "Settings":
        """Checked, and with nothing but the method left open."""
        given = {
            name: _CHECKS[name](value) for name in _DEFAULTS if (value := getattr(self, name)) is not None
        }
        for name in ("lag", "by", "prior"):
            if saved and given.get(name, saved[name]) != saved[name]:
                raise StateError(f"the state was made with {name}={saved[name]!r}, not {given[name]!r}")
        inherited = {name: _CHECKS[name](saved[name]) for name in _DEFAULTS} if saved else _DEFAULTS
        rule = None if self.rule is None else as_rule(self.rule)
        loss = None if self.loss is None else as_loss(self.loss)
        return replace(self, rule=rule, loss=loss, **inherited | given)

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    @property
    def group_column(self) -> str | None:
        return None if self.by in ("series", "all") else str(self.by)

    def shares_streams(self, part: Panel) -> bool:
        """Whether one set of weights serves several rows at each time."""
        return part.kind == "classes" or self.by != "series"

    def method(self, part: Panel, is_main: bool, saved: dict[str, Any] | None) -> Method:
        """The method for a part. `loss` applies to the main part; the others keep their kind's."""
        rule, loss = self.rule or (None if saved else Auto()), self.loss if is_main else None
        if isinstance(rule, Auto) and self.shares_streams(part):
            rule = replace(rule, correct=False, pool=False)  # one row's errors say nothing of the next row's
        if saved:
            return Method.resumed(saved, rule, loss, self.gradient)
        method = Method.of(rule or Auto(), loss or part.loss, self.gradient)
        if part.kind == "quantile" and method.loss != Pinball():
            raise InputError(
                f"quantiles are combined under the pinball loss of each level, not {method.loss}"
            )
        if part.kind == "classes" and not isinstance(method.loss, Log | Brier):
            raise InputError(f"class probabilities are combined under log or brier loss, not {method.loss}")
        return method


def _levels(levels: Any) -> list[float]:
    listed = levels if isinstance(levels, Iterable) and not isinstance(levels, str) else [levels]
    return sorted(
        {checks.number("an interval's level, in percent,", level, 1, 100, "[)") for level in listed}
    )


def _by(by: Any) -> str:
    if not isinstance(by, str):
        raise InputError(f"by must be 'series', 'all' or a column's name, not {by!r}")
    return "all" if by in _BY_ALL else by


def _prior(prior: Any) -> dict[str, float]:
    if not isinstance(prior, Mapping):
        raise InputError(f"for a table, prior maps experts' names to weights; it cannot be {prior!r}")
    return {str(name): weight for name, weight in named_prior(prior).items()}


_CHECKS: dict[str, Any] = {
    "levels": _levels,
    "lag": lambda lag: checks.whole("lag", lag, 0, 100_000),
    "by": _by,
    "prior": _prior,
    "window": lambda window: checks.whole("window", window, 1),
    "patience": lambda patience: checks.whole("patience", patience, 1),
}
