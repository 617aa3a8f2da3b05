"""Understands users' tables: their columns, dates and layouts."""

from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import Columns
from hedgerow.panel.entry import prepare
from hedgerow.panel.intake import Answers, Intake
from hedgerow.panel.panel import Panel
from hedgerow.panel.vectors import read_vectors

__all__ = ["Answers", "Clock", "Columns", "Intake", "Panel", "prepare", "read_vectors"]
