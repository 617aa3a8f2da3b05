"""From a `Panel` to a `Combination`, without looking ahead. Nothing here knows a rule by name."""

from hedgerow.method.combination import Combination, Learned
from hedgerow.method.method import Method, Tasks
from hedgerow.method.progress import Wanted
from hedgerow.method.settings import Settings

__all__ = ["Combination", "Learned", "Method", "Settings", "Tasks", "Wanted"]
