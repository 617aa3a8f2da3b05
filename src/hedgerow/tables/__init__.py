"""Tables: `combine`, `compare`, and the daily job's state."""

from hedgerow.tables.comparison import Comparison, compare
from hedgerow.tables.entry import combine
from hedgerow.tables.inspection import inspect
from hedgerow.tables.result import Result

__all__ = ["Comparison", "Result", "combine", "compare", "inspect"]
