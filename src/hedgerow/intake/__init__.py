"""Understands users' tables: their columns, dates and layouts."""

from hedgerow.intake.clock import Clock
from hedgerow.intake.columns import Columns
from hedgerow.intake.entry import prepare
from hedgerow.intake.parts import Answers, Intake, Part
from hedgerow.intake.vectors import read_vectors

__all__ = ["Answers", "Clock", "Columns", "Intake", "Part", "prepare", "read_vectors"]
