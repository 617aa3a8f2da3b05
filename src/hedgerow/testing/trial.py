"""A rule on trial: the data that the checks use, and the ways in which they run it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hedgerow.losses import Square
from hedgerow.losses.formulas import Mistakes
from hedgerow.online import Combiner, Run, replay
from hedgerow.rules import Rule

Array = NDArray[np.float64]
Reference = Callable[[Array, Array], ArrayLike]
EXPERTS = 5


@dataclass(frozen=True)
class Trial:
    """What each check receives. The arguments are those of `check_rule`."""

    rule: Rule
    reference: Reference | None = None
    gradient: bool | None = None

    @property
    def votes(self) -> bool:
        """Whether the rule takes only 0 and 1."""
        return isinstance(self.rule.adapt(Square()), Mistakes)

    def data(self, *shape: int, gaps: bool = True) -> tuple[Array, Array]:
        """Forecasts of unequal skill and bias, and outcomes. The first round has no gaps."""
        rng, shape = np.random.default_rng(0), shape or (60,)
        y = rng.normal(10, 1, shape)
        noise = rng.normal(size=(*shape, EXPERTS)) * np.linspace(0.3, 1.5, EXPERTS)
        x = y[..., None] + noise + np.linspace(-0.2, 0.6, EXPERTS)
        if self.votes:
            x, y = (x > 10).astype(float), (y > 10).astype(float)
        if gaps:
            x[..., 1:, :][rng.random(x[..., 1:, :].shape) < 0.15] = np.nan
            y[rng.random(shape) < 0.1] = np.nan
        return x, y

    def replay(self, x: Any, y: Any, **options: Any) -> Run:
        return replay(x, y, self.rule, gradient=self.gradient, **options)

    def predictions(self, x: Any, y: Any, **options: Any) -> Array:
        return self.replay(x, y, **options).predictions

    def combiner(self) -> Combiner:
        return Combiner(self.rule, gradient=self.gradient)


def stream(combiner: Combiner, x: Array, y: Array, rows: range | None = None, delay: int = 0) -> Array:
    """Play some rows one at a time. The outcomes of the last `delay` are left waiting."""
    predictions = []
    for t in range(len(x)) if rows is None else rows:
        predictions.append(combiner.predict(dict(enumerate(x[t].tolist())), key=t))
        if t >= delay:
            combiner.update(y[t - delay], key=t - delay)
    return np.array(predictions)


def require(condition: Any, complaint: str) -> None:
    if not np.all(condition):
        raise AssertionError(complaint)


def require_same(found: Any, wanted: Any, what: str, tolerance: float = 0.0) -> None:
    """NaN equals NaN. The tolerance is both relative and absolute."""
    found, wanted = np.broadcast_arrays(found, wanted)
    for index in np.argwhere(~np.isclose(found, wanted, tolerance, tolerance, equal_nan=True))[:1]:
        at = tuple(index.tolist())
        raise AssertionError(f"{what}: {found[at]:.17g} in place of {wanted[at]:.17g}, at index {at}")
