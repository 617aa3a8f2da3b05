"""Slow, obvious versions of the rules, written from the formulas. They share no code with the engine."""
