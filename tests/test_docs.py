"""Every example in the manual runs, and every link in it leads somewhere."""

import inspect
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest

import hedgerow as hr
from hedgerow import report
from hedgerow.cli.arguments import parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = re.findall(r"^::: (\S+)", (ROOT / "docs" / "reference.md").read_text("utf-8"), re.MULTILINE)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def having(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, language)], ids=lambda page: page.name
    )


@having("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


def test_shell_examples_use_real_commands_and_options():
    text = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    commands = re.findall(r"(?:^|\| )hedgerow ([^|>#\n]+)", text, re.MULTILINE)
    used = {parser().parse_args(shlex.split(command)).command for command in commands}
    assert used == {"demo", "combine", "compare", "submit", "inspect", "undo", "screen"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("module", [hr, report], ids=lambda module: module.__name__)
def test_every_public_name_is_in_the_reference_with_a_docstring(module):
    for name in module.__all__:
        assert f"{module.__name__}.{name}" in REFERENCE
        text = getattr(module, name).__doc__
        assert text, name
        assert not text.startswith(f"{name}("), name  # what a dataclass makes up


def test_documented_arguments_exist():
    things = [pkgutil.resolve_name(path) for path in REFERENCE]
    things += [
        f for cls in things if inspect.isclass(cls) for f in vars(cls).values() if inspect.isfunction(f)
    ]
    for thing in things:
        for section in re.findall(r"^Args:\n((?:    .*\n?)+)", inspect.cleandoc(thing.__doc__ or ""), re.M):
            entries = re.findall(r"^    ([*\w][*\w, ]*): ", section, re.M)
            assert set(re.findall(r"\w+", " ".join(entries))) <= set(inspect.signature(thing).parameters), (
                thing
            )


def test_the_statsforecast_example_beats_the_mean_and_forecasts_ahead():
    made = runpy.run_path(str(ROOT / "examples" / "combine_statsforecast.py"))
    scores, ahead = made["result"].summary.scores, made["ahead"]
    assert scores["combined"] < scores["mean"]
    assert len(ahead) == 3
    assert ahead["combined"].between(ahead["combined-lo-80"], ahead["combined-hi-80"]).all()
