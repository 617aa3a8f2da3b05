"""From a user's table to panels: `guessing` settles a `Schema`, and `layouts` reads with it."""

from hedgerow.panel.clock import Clock
from hedgerow.panel.entry import read
from hedgerow.panel.intake import Answers, Intake
from hedgerow.panel.panel import Panel
from hedgerow.panel.schema import Schema
from hedgerow.panel.table import NativeTable
from hedgerow.panel.vectors import read_vectors

__all__ = ["Answers", "Clock", "Intake", "NativeTable", "Panel", "Schema", "read", "read_vectors"]
