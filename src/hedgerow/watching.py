"""Listeners for slow work, which the command line sets."""

from collections.abc import Callable

on_compile: list[Callable[[], None]] = []  # told before each compilation, which takes seconds
on_progress: list[Callable[[int, int], None]] = []  # told the rounds done, and of how many
