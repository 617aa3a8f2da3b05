"""Write docs/reference.md from the docstrings. With --check, fail if it is out of date.

Either way, fail on a public name that has no docstring, or whose docstring lists arguments or attributes
that do not exist.
"""

import dataclasses
import functools
import importlib
import inspect
import re
import sys
from pathlib import Path

import hedgerow as hr

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
OTHER_MODULES = {
    "hedgerow.report": None,
    "hedgerow.testing": ["check_rule"],
    "hedgerow.integrations.sktime": ["CombiningForecaster", "EnsembleAlgorithm"],
    "hedgerow.integrations.river": ["CombiningRegressor"],
    "hedgerow.integrations.sklearn": ["QuantumEntropyDetector", "RobustLocation"],
}
ENTRY = re.compile(r"^    (\*{0,2}\w+(?:, \*{0,2}\w+)*): ", re.MULTILINE)
faults = []


def signature(thing):
    parameters = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def check_entries(name, thing, text):
    known = set(inspect.signature(thing).parameters) | set(dir(thing))
    source = "".join(
        map(
            inspect.getsource,
            [c for c in getattr(thing, "__mro__", []) if c.__module__.startswith("hedgerow")],
        )
    )
    for section in re.findall(r"^(?:Args|Attributes):\n((?:    .*\n?)+)", text, re.MULTILINE):
        for word in re.findall(r"\w+", " ".join(ENTRY.findall(section))):
            if word not in known and not re.search(rf"self\.{word}\b", source):
                faults.append(f"{name} documents {word}, which does not exist")


def markdown(name, thing):
    text = inspect.cleandoc(thing.__doc__ or "")
    if not text or text.startswith(f"{name.rpartition('.')[2]}("):
        faults.append(f"{name} has no docstring")
    if callable(thing) and not (inspect.isclass(thing) and issubclass(thing, Exception)):
        check_entries(name, thing, text)
    text = re.sub(
        r"((?:^>>>.*\n?)(?:^.+\n?)*)", lambda m: f"```pycon\n{m[1].rstrip()}\n```\n", text, flags=re.MULTILINE
    )
    text = re.sub(r"^(Args|Attributes|Returns|Raises):$", r"**\1**\n", text, flags=re.MULTILINE)
    return re.sub(r"^ {8}(?=\S)", "  ", ENTRY.sub(r"- `\1`: ", text), flags=re.MULTILINE).rstrip()


def members(cls):
    """What users call. Methods of rules, losses and integrations serve the engine or another library."""
    if issubclass(cls, hr.Rule | hr.Loss | hr.Weigher) or "integrations" in cls.__module__:
        return
    for name, member in vars(cls).items():
        is_value = isinstance(member, property | functools.cached_property)
        if not name.startswith("_") and (is_value or inspect.isroutine(member)):
            yield name, member if is_value else getattr(cls, name), is_value


def describe(name, thing):
    is_made_by_users = inspect.isfunction(thing) or not (
        issubclass(thing, Exception | hr.Weigher | hr.Result)
        or (dataclasses.is_dataclass(thing) and not issubclass(thing, hr.Rule | hr.Loss | hr.LowRank))
    )
    yield f"### {name}"
    if is_made_by_users:
        yield f"`{name}{signature(thing)}`"
    yield markdown(name, thing)
    for member_name, member, is_value in members(thing) if inspect.isclass(thing) else ():
        yield f"#### `{name}.{member_name}{'' if is_value else signature(member)}`"
        yield markdown(f"{name}.{member_name}", member)


def page():
    yield "# API reference\n\nWritten from the docstrings by `scripts/write_reference.py`."
    for module_name, names in {"hedgerow": None, **OTHER_MODULES}.items():
        module = importlib.import_module(module_name)
        yield f"## {module_name}"
        for name in names or module.__all__:
            yield from describe(name, getattr(module, name))


if __name__ == "__main__":
    text = "\n\n".join(page()) + "\n"
    if "--check" not in sys.argv:
        PAGE.write_text(text, encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != text:
        faults.append("docs/reference.md is out of date: run python scripts/write_reference.py")
    sys.exit("\n".join(faults) or None)
