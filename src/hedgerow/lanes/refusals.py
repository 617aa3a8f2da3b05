"""The error for code that cannot be compiled, or that fails a check as it runs."""

import linecache
from typing import NamedTuple

from hedgerow.errors import HedgerowError


class RuleError(HedgerowError):
    """Compiled code cannot do what a line of a rule or a loss says. The message shows the line."""


class Line(NamedTuple):
    file: str
    number: int
    function: str

    @property
    def source(self) -> str:
        linecache.checkcache(self.file)
        return linecache.getline(self.file, self.number).strip() or "(the source is not in a file)"

    def error(self, reason: str) -> RuleError:
        return RuleError(f"{self.file}, line {self.number}, in {self.function}\n    {self.source}\n{reason}")
