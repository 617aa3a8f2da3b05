"""The bare game, one round at a time."""

import threading
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hedgerow import checks
from hedgerow.catalogue import RuleLike
from hedgerow.certificate import Certificate
from hedgerow.engine.recipe import Recipe
from hedgerow.engine.stepper import Stepper
from hedgerow.errors import InputError
from hedgerow.losses.formulas import Linear
from hedgerow.online.arguments import game_recipe, prior_weights, real_array
from hedgerow.online.saving import flatten, resumed, unflatten
from hedgerow.rules import Hedge
from hedgerow.storage import FilePath, opened_archive, save_archive


class Learner:
    """Multiplicative weights over `n` experts: read `weights`, then `update` with what happened.

    >>> learner = Learner(2, rule=Hedge(rate=1.0))
    >>> learner.update(gains=[1.0, 0.0])
    0.5
    >>> learner.weights.round(2)
    array([0.73, 0.27])
    """

    def __init__(self, n: int, rule: RuleLike = Hedge(), prior: ArrayLike | None = None) -> None:  # noqa: B008
        recipe = game_recipe(rule)
        recipe.check_width(checks.whole("n", n, 1))
        self.n, self.rule, self._lock = int(n), recipe.rule, threading.Lock()
        self._stepper = Stepper.new(recipe, prior_weights(prior, n), everyone=True)

    @property
    def weights(self) -> NDArray[np.float64]:
        """The distribution for the coming round, if every expert is awake."""
        return self.weights_among(None)

    def weights_among(self, awake: ArrayLike | None) -> NDArray[np.float64]:
        """The distribution for the coming round, given each expert's awake level."""
        with self._lock:
            self._stepper.x.fill(0.0)
            self._issue("awake", awake)
            return self._stepper.state.weights.copy()

    def update(
        self,
        gains: ArrayLike | None = None,
        *,
        losses: ArrayLike | None = None,
        awake: ArrayLike | None = None,
    ) -> float:
        """Learn from one round, and return the learner's own gain or loss in it. NaN is a sleeping expert."""
        name, values, sign = checks.one_of(gains, losses)
        with self._lock:
            stepper = self._stepper
            stepper.x[:] = self._vector(name, values)
            self._issue(name, awake)
            stepper.outcome[0] = sign
            if fault := stepper.learn():
                raise stepper.error("learn", fault, lambda _, k: name if k is None else f"{name}, expert {k}")
            return float(stepper.forecast[0])

    def _vector(self, name: str, values: Any) -> NDArray[Any]:
        vector = values if type(values) is np.ndarray and values.dtype == float else real_array(name, values)
        if vector.shape != (self.n,):
            raise InputError(f"{name} must have shape ({self.n},), not {vector.shape}")
        return vector

    def _issue(self, name: str, awake: Any) -> None:
        stepper, step = self._stepper, "issue" if awake is None else "issue_with_levels"
        if awake is not None:
            stepper.awake[:] = self._vector("awake", awake)
        if fault := getattr(stepper, step)():
            raise stepper.error(step, fault, lambda _, k: f"{name}, expert {k}")

    def certificate(self) -> Certificate:
        """The regret so far, and its bound."""
        with self._lock:
            return self._stepper.tally().certificate([str(k) for k in range(self.n)])

    def save(self, path: FilePath) -> None:
        """Write the state atomically, without pickle."""
        with self._lock:
            layout, arrays = flatten(self._stepper.state.take(None), "stream")
        save_archive(
            path, "learner", self._stepper.recipe.settings() | layout, arrays | {"prior": self._stepper.prior}
        )

    @classmethod
    def load(cls, path: FilePath, rule: RuleLike | None = None) -> Self:
        """Resume a saved learner. `rule` is needed only if it holds a schedule."""
        with opened_archive(path, "learner") as (settings, arrays):
            recipe, prior = Recipe.resumed(settings, rule, Linear()), arrays["prior"]
            (state,) = resumed(recipe, len(prior), unflatten("stream", settings, arrays), True).data
            learner = cls(len(prior), recipe.rule, prior)
            learner._stepper.state.data[...] = state
        return learner

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.n, self.rule, self._stepper.prior), self._stepper.state.data.copy()

    def __setstate__(self, state: NDArray[np.float64]) -> None:
        self._stepper.state.data[...] = state

    def __repr__(self) -> str:
        return f"Learner({self.n}, rule={self.rule}) after {self._stepper.state.rounds:,} rounds"
