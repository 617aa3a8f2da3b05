import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import polars as pl
import pytest
from markupsafe import Markup
from matplotlib import pyplot

import hedgerow as hr
from hedgerow.report import notebook_html, pictures, write_report

pytestmark = pytest.mark.filterwarnings("error")
CHROMIUM = shutil.which("chromium")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# Loads each page in frames of two widths, and writes down what the browser made of it.
HARNESS = """<!DOCTYPE html><meta charset="utf-8"><body><script>
for (const [name, page] of Object.entries(PAGES)) for (const width of [1200, 360]) {
  const frame = Object.assign(document.createElement("iframe"), {name, width, srcdoc: page});
  document.body.append(frame);
}
const all = [...document.querySelectorAll("iframe")];
onload = () => document.body.textContent = JSON.stringify(all.map(frame => {
  const page = frame.contentDocument, boxes = [page.documentElement, ...page.querySelectorAll(".scroll")];
  return {
    name: frame.name, width: +frame.width, text: page.body.innerText,
    overflow: Math.max(...boxes.map(box => box.scrollWidth - box.clientWidth)),
    scales: [...page.images].map(image => image.naturalWidth && image.width / image.naturalWidth),
    injected: page.querySelectorAll("b, script").length,
  };
}));
</script>"""


def written(subject, folder, **options):
    write_report(subject, folder / "report.html", **options)
    return (folder / "report.html").read_text("utf-8")


def words(page):
    return html.unescape(re.sub(r"<[^>]+>", "\n", re.sub(r"<style>.*?</style>", "", page, flags=re.S)))


@pytest.fixture(scope="module")
def pages(odd_panel, comparison, screening, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    labels = [f"<b>row {row}</b> {'unbroken' * 20}" for row in range(600)]
    return {
        "result": written(odd_panel, folder),
        "comparison": written(comparison, folder),
        "screening": written(screening, folder, labels=labels),
    }


def test_a_page_leads_with_its_verdict_and_needs_nothing_else(pages, odd_panel, comparison, screening):
    verdicts = odd_panel.summary.verdict, comparison.verdict, screening.verdict
    for page, verdict in zip(pages.values(), verdicts, strict=True):
        assert words(page[page.index("<h1") : page.index("</h1>")]).strip() == verdict
        assert set(re.findall(r'(?:src|srcset|href)="(\w*)', page)) == {"data"}
        assert not re.search(r"<script|url\(|@import", page)


def test_names_stay_text_in_tables_and_pictures(pages, odd_names):
    assert set(odd_names) <= set(words(pages["result"]).split("\n"))
    weights = re.search(r'base64,([^"]+)" alt="Weights"', pages["result"])[1]
    assert set(odd_names) <= set(ElementTree.fromstring(base64.b64decode(weights)).itertext())


def test_a_panel_shows_its_best_and_worst_series(wide, tmp_path):
    result = hr.combine(wide(20, 3, [f"shop{i}" for i in range(30)]), "adahedge")
    order = result.main.rows.group_by("series").agg(ratio=pl.sum("loss") / pl.sum("mean_loss"))
    order = order.sort("ratio")["series"].to_list()
    assert re.findall(r"shop\d+", words(written(result, tmp_path))) == order[:5] + order[:-6:-1]


def test_suspects_are_listed_by_label(pages, screening):
    assert [
        int(row) for row in re.findall(r"<b>row (\d+)", words(pages["screening"]))
    ] == screening.suspects.tolist()


def test_further_kinds_of_forecast_get_their_own_pictures(tmp_path):
    header = "reference_date,horizon,target_end_date,output_type,output_type_id,value\n"
    for team, base in (("a", 1), ("b", 2)):
        kinds = f"quantile,0.1,{base}", f"quantile,0.9,{base + 5}", f"mean,NA,{base + 2}"
        folder = tmp_path / "hub" / "model-output" / team
        folder.mkdir(parents=True)
        rows = "".join(f"2024-01-06,1,2024-01-13,{kind}\n" for kind in kinds)
        (folder / f"2024-01-06-{team}.csv").write_text(header + rows)
    (tmp_path / "hub" / "target-data").mkdir()
    (tmp_path / "hub" / "target-data" / "time-series.csv").write_text("date,observation\n2024-01-13,4\n")
    page = written(hr.combine(tmp_path / "hub", "mlpoly"), tmp_path)
    assert re.findall('alt="([^"]+)"', page[page.index("The point forecasts") :]) == ["Forecast and outcome"]


def test_a_page_without_outcomes_says_so(wide, tmp_path):
    page = words(written(hr.combine(wide().with_columns(y=pl.lit(None, pl.Float64)), "adahedge"), tmp_path))
    assert "nothing to score" in page
    assert "3 experts alike" in page
    assert not re.search(r"\b(nan|none)\b", page, flags=re.I)


def test_the_users_style_neither_changes_nor_shows(pages, comparison, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = dict(matplotlib.rcParams)
        assert written(comparison, tmp_path) == pages["comparison"]
        assert dict(matplotlib.rcParams) == before
    assert not pyplot.get_fignums()


def test_a_page_needs_no_display(tmp_path):
    code = (
        "import sys, numpy, matplotlib, hedgerow as hr, hedgerow.report as report\n"
        "report.write_report(hr.screen(numpy.random.default_rng(0).random((50, 3))), 'page.html')\n"
        "print(matplotlib.get_backend(), 'matplotlib.pyplot' in sys.modules)"
    )
    environment = os.environ | {"MPLBACKEND": "qtagg", "DISPLAY": ""}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert output.split() == ["qtagg", "False"]
    assert "No sign of contamination" in (tmp_path / "page.html").read_text("utf-8")


def test_only_a_page_imports_jinja():
    code = (
        "import sys, numpy, hedgerow as hr, hedgerow.report as report\n"
        "found = hr.screen(numpy.random.default_rng(0).random((50, 3)))\n"
        "for make in (report.plot_scores, report.notebook_html):\n"
        "    make(found), print('jinja2' in sys.modules)"
    )
    environment = os.environ | {"MPLBACKEND": "agg"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).split() == [
        b"False",
        b"True",
    ]


def test_labels_stay_text_even_if_they_claim_to_be_markup(screening):
    view = notebook_html(screening, labels=[Markup("<b>{{ 1 + 1 }}\x1b")] * 600)
    assert r"&lt;b&gt;{{ 1 + 1 }}\x1b" in view


def test_an_interrupted_report_leaves_the_old_one(screening, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(pictures, "_svg", interrupt)
    with pytest.raises(KeyboardInterrupt):
        written(screening, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_bad_arguments_are_explained(screening, comparison, tmp_path):
    with pytest.raises(hr.InputError, match="2 labels for 600 rows"):
        written(screening, tmp_path, labels=["a", "b"])
    with pytest.raises(hr.InputError, match="rows of a screening"):
        written(comparison, tmp_path, labels=["a"])
    with pytest.raises(hr.InputError, match="not list"):
        written([], tmp_path)
    assert not list(tmp_path.iterdir())


def test_notebook_views_are_light_and_keep_to_themselves(odd_panel, comparison, screening):
    assert odd_panel._repr_html_() == notebook_html(odd_panel)
    for subject in (odd_panel, comparison, screening):
        view = notebook_html(subject)
        assert str(subject).split("\n")[0] in words(view)
        assert len(view) < 10_000
        assert not re.search("<img|<b>", view)
        rules = re.search("<style>(.*?)</style>", view, flags=re.S)[1].splitlines()
        assert all(rule.startswith(".hedgerow ") for rule in rules)


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_pages_fit_a_desktop_and_a_phone(pages, odd_names, tmp_path):
    harness = tmp_path / "harness.html"
    harness.write_text(HARNESS.replace("PAGES", json.dumps(pages).replace("<", r"\u003c")), "utf-8")
    command = [CHROMIUM, *FLAGS.split(), *["--no-sandbox"] * (os.geteuid() == 0)]
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120, encoding="utf-8").stdout
    frames = json.loads(words(dom))
    assert len(frames) == 6
    for frame in frames:
        where = frame["name"], frame["width"]
        assert (frame["overflow"], frame["injected"]) == (0, 0), where
        assert 0.65 < min(frame["scales"]) <= max(frame["scales"]) < 1.3, where
    assert all(name in frames[0]["text"] for name in odd_names)
