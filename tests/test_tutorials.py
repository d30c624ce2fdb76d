"""The tutorials and the README show what their commands print."""

import io
import math
import shlex
import shutil
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from drsl_cli.commands.main import main
from tests.transcripts import REWRITE, agree, check_page, excerpt_like

ROOT = Path(__file__).parent.parent
# The README comes last, since it uses the tutorials' table and resumes their longest run.
PAGES = ["docs/tutorial-paper.md", "docs/tutorial-table.md", "README.md"]
PICTURES = {"gain.png": "outputs/row/report-gain.png", "network.png": "network/network.png"}


@pytest.mark.pictures
def test_the_commands_print_what_the_pages_show(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRSL_DATA", str(real_data))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("drsl_cli.commands.terminal.SECONDS_BETWEEN_LINES", math.inf)

    def run(_, command):
        program, *words = shlex.split(command, comments=True)
        if program == "curl":
            shutil.copy(real_data / "tables" / Path(words[-1]).name, tmp_path)
            return ""
        if program != "drsl":
            return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout
        with redirect_stdout(io.StringIO()) as screen, redirect_stderr(screen):
            assert main(words) == 0, screen.getvalue()
        return screen.getvalue()

    for page in PAGES:
        check_page(ROOT / page, run, ["console"])
    for name, source in PICTURES.items():
        assert Path(source).is_file()
        if REWRITE:
            shutil.copy(source, ROOT / "docs" / "figures" / name)


@pytest.mark.parametrize(
    ("line", "agrees"),
    [
        ("row 34:   -5.35, +0.01", True),
        ("row 35: -5.33, -0.00", False),
        ("row 34: -5.53, -0.00", False),
        ("row 34: 5.33, -0.00", False),
        ("line 34: -5.33, -0.00", False),
    ],
)
def test_only_rounding_is_forgiven(line, agrees):
    assert agree(["row 34: -5.33, -0.00"], [line]) == agrees


def test_only_marked_lines_may_be_left_out():
    output = ["a", "b 2", "c", "d"]
    assert excerpt_like(["...", "b 1", "x", "..."], output) == ["...", "b 2", "c", "..."]
    assert excerpt_like(["...", "c"], output) == ["...", "c", "d"]
    assert excerpt_like(["b 2", "..."], output) is None
    assert excerpt_like(["...", "c", "...", "a"], output) is None
