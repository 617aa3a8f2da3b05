"""The errors that hedgerow raises on purpose."""

import importlib
from types import ModuleType


class HedgerowError(Exception):
    """Base of every error whose message is written for the user."""


class InputError(HedgerowError, ValueError):
    """Data or a parameter cannot be used. The message names the cause and the place."""


class StateError(HedgerowError, ValueError):
    """A saved state is damaged, newer than this version, or made for other settings."""


class MissingExtraError(HedgerowError, ImportError):
    """An optional feature needs a package that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that holds it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this feature needs {module}: in hedgerow's folder, run pip install '.[{extra}]'"
        ) from error
