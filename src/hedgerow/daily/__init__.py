"""The daily job: a journal of facts, and checkpoints of what was learned from them.

A run sets its table against the journal (`arrivals`), goes back to the latest checkpoint that the news leaves
valid, and plays on from there (`replay`). On an ordinary day that is yesterday's.
"""

from hedgerow.daily.inspection import Inspection, inspect
from hedgerow.daily.job import undo

__all__ = ["Inspection", "inspect", "undo"]
