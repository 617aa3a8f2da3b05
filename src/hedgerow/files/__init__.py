"""Reads and writes tables as files."""
