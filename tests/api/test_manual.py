"""The code in the manual runs, from top to bottom."""

import io
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

from drsl_cli import api
from drsl_cli.api.questions import Questions
from drsl_cli.commands.main import main
from tests.transcripts import check_page

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), flags=re.DOTALL | re.MULTILINE
    )


def test_the_api_page_shows_what_its_code_prints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}

    def run(language, source):
        with redirect_stdout(io.StringIO()) as screen:
            exec(compile(source, "api.md", "single" if language == "pycon" else "exec"), names)
        return screen.getvalue()

    check_page(DOCS / "api.md", run, ["python", "pycon"])


def test_the_api_page_names_every_public_name_and_question():
    page = (DOCS / "api.md").read_text()
    questions = [name for name in vars(Questions) if not name.startswith("_")]
    assert [name for name in [*api.__all__, *questions] if f"`{name}`" not in page] == []


def test_the_models_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tables,) = blocks("models.md", "python")
    exec(tables, {})
    for line in "".join(blocks("models.md", "sh")).splitlines():
        assert main(shlex.split(line, comments=True)[1:]) == 0
    assert "5%: 1 of 30 rows" in capsys.readouterr().err
    assert pd.read_csv("outliers.csv").loc[0, ["column", "value"]].tolist() == ["petal", "14"]
    assert pd.read_csv("filled.csv").notna().all(axis=None)
