"""The page that every fit writes."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

from drsl_cli.commands.main import main
from drsl_cli.reports.render.canvas import distinct_colours
from tests.models.samples import measurements, survey

pytestmark = pytest.mark.pictures

HOSTILE = ["<script>document.title='ran'</script>", '"><img src=x onerror=alert(1)>', "</svg></table>&amp;"]
QUICK = {"mixmg": ["rounds=2", "model.components=[2]"], "blend": [], "skeleton": []}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def fit(model, folder, *more):
    frame = survey(300).drop(columns="coin") if model == "skeleton" else measurements(300)
    if model != "skeleton":
        frame.loc[41, "heat"] = 55.5
    frame = frame.set_axis(HOSTILE, axis="columns").assign(
        remark=[f"<b>note {row}</b>" for row in range(300)]
    )
    frame.to_csv(folder / "<i>rows.csv", index=False)
    words = [f"model={model}", "dataset.header=1", *QUICK[model], *more]
    assert main(["fit", str(folder / "<i>rows.csv"), "--out", str(folder / "fit"), *words]) == 0
    return folder / "fit" / "report.html"


@pytest.mark.parametrize("model", QUICK)
def test_the_page_tells_of_the_fit_needs_no_other_file_and_keeps_names_as_text(model, tmp_path, capsys):
    page = Page(fit(model, tmp_path).read_text(encoding="utf-8"))

    assert {*HOSTILE, "column remark", "The fit of <i>rows.csv", "The most unusual training rows"} <= set(
        page.texts
    )
    assert not {"script", "i", "link"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert [source[:15] for source in sources] == ["data:image/png;"] * (model == "skeleton")
    assert [tag for tag, _ in page.tags].count("section") == 3
    if model != "skeleton":
        cells = [text for text in page.texts[page.texts.index("expected") + 1 :] if text.strip()]
        assert cells[:2] + cells[4:6] == ["42", "43", HOSTILE[2], "55.5"]
    notes = capsys.readouterr().err
    assert "to 300 rows and 3 columns of <i>rows.csv." in notes
    assert "drsl outliers " in notes


def test_a_fit_with_no_model_still_says_what_was_read(tmp_path):
    assert (
        "column remark" in Page(fit("skeleton", tmp_path, "methods=[MMPC]").read_text(encoding="utf-8")).texts
    )


def test_a_later_report_leaves_the_page_alone(tmp_path):
    path = fit("skeleton", tmp_path)
    before = path.read_bytes()
    assert main(["report", str(path.parent)]) == 0
    assert path.read_bytes() == before
    assert "drsl report" in path.with_name("report-tables.html").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_the_names_and_runs_nothing(tmp_path):
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    command = ["chromium", "--headless", "--disable-gpu", *quiet, f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run(
        [*command, "--dump-dom", fit("blend", tmp_path).as_uri()], capture_output=True, timeout=120
    )
    page = Page(shown.stdout.decode())
    assert {*HOSTILE, "The fit of <i>rows.csv"} <= set(page.texts)
    assert "ran" not in page.texts


@pytest.mark.parametrize("count", [1, 7, 9, 40])
def test_no_colour_repeats(count):
    assert len(np.unique(distinct_colours(count))) == count
