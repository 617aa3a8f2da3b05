"""What `combine` returns."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from hedgerow.certificate import Certificate
from hedgerow.panel import Intake
from hedgerow.storage import FilePath
from hedgerow.tables.plan import Combined
from hedgerow.tables.settings import Settings
from hedgerow.tables.summary import Summary, summarise
from hedgerow.tables.view import View


class Result:
    """A combined table. Its tables are of the input's kind: pandas, Polars or Arrow.

    Attributes:
        table: The input's rows in their order, plus `combined` and the ends of any intervals. For long
            input, one row for each series, origin, time and quantile.
        parts: A `View` of each kind of forecast in the table, such as "point" and "quantile". The
            attributes below describe the first.
    """

    def __init__(
        self,
        intake: Intake,
        settings: Settings,
        parts: Mapping[str, Combined],
        answers: Mapping[str, dict[str, Any]],
        apply: Callable[[Any, Mapping[str, Any]], "Result"],
    ) -> None:
        self._intake, self._settings, self._apply = intake, settings, apply
        self.table = intake.finish(answers)
        self.parts = {name: View(parts[name], columns, intake.clock) for name, columns in answers.items()}
        self.main = next(iter(self.parts.values()))

    @cached_property
    def weights(self) -> Any:
        """Who was trusted, when: each row's keys, and a column per expert.

        For long input and for classes there is a row for each `expert`, with its `weight`. Where a rule
        adds a `correction`, the weighted sum of the forecasts plus that is `combined`.
        """
        return self._intake.native(self.main.weights)

    @cached_property
    def current_weights(self) -> Any:
        """For each series and horizon, the `weight` that each `expert` of its latest round would get now."""
        return self._intake.native(self.main.current_weights)

    @cached_property
    def scores(self) -> Any:
        """The `score` (RMSE, for square loss) of the combination, the mean, the median and each expert.

        An expert is scored on the `rows` in which it gave a forecast, and `combined_score` is the
        combination's on those same rows. With intervals, `coverage-90` and so on give the share of
        outcomes inside them.
        """
        return self._intake.native(self.main.scores)

    @cached_property
    def discounted(self) -> Any:
        """Up to 10,000 presumed typing errors: keys, `row`, `expert` (null for the outcome) and `value`."""
        return self._intake.native(self.main.discounted)

    @property
    def certificate(self) -> Certificate:
        """The regret and its bound, summed over series and horizons, each against its own best expert."""
        return self.main.certificate

    @cached_property
    def summary(self) -> Summary:
        """The findings in brief. Print it, or call its `to_dict`."""
        return summarise(self.main, self._intake, self._settings, len(self.table), list(self.parts))

    def apply(self, table: Any, **reading: Any) -> "Result":
        """Combine a later table, such as Nixtla's `forecast`, with what was learned here."""
        return self._apply(table, reading)

    def plot(self, **which: Any) -> Any:
        """A Matplotlib figure of the main plots. `series=`, `horizon=` and `quantile=` choose a stream."""
        from hedgerow.report import overview

        return overview(self, **which)

    def report(self, path: FilePath) -> None:
        """Write a self-contained HTML page."""
        from hedgerow.report import write_report

        write_report(self, path)

    def __str__(self) -> str:
        return str(self.summary)

    def __repr__(self) -> str:
        return f"<Result: {self.summary.verdict}>"

    def _repr_html_(self) -> str:
        from hedgerow.report import notebook_html

        return notebook_html(self)
