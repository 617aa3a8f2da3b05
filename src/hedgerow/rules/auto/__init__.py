"""The default rule: a stack of the other rules, guarded against typing errors and certified on top."""

from hedgerow.rules.auto.rule import Auto

__all__ = ["Auto"]
