import io
import subprocess
import sys
from importlib.metadata import version

import pytest

from drsl_cli.commands.main import COMMANDS, main
from tests.reports.runs import pair, write_run


@pytest.mark.parametrize("words", [[], ["--help"], *([name, "--help"] for name in COMMANDS)])
def test_help(words, capsys):
    with pytest.raises(SystemExit) as stop:
        main(words)

    assert stop.value.code == 0
    assert capsys.readouterr().out.startswith(" ".join(["usage: drsl", *words[:-1]]))


def test_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])

    assert capsys.readouterr().out == f"drsl {version('drsl')}\n"


@pytest.mark.parametrize("words", [["walk"], ["model=mixmg"], ["run", "--fast"], ["fit", "table.csv"]])
def test_a_mistake_in_the_arguments_is_one_line(words, capsys):
    assert main(words) == 2

    (line,) = capsys.readouterr().err.splitlines()
    assert "--help" in line


def test_help_and_the_config_need_no_heavy_import():
    script = """
import contextlib, sys
from drsl_cli.commands.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert not {"hydra", "pydantic", "rich", "numpy"} & set(sys.modules)
assert main(["run", "--cfg", "job"]) == 0
assert not {"torch", "pandas", "matplotlib", "sklearn", "numba"} & set(sys.modules)
"""
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert outcome.returncode == 0, outcome.stderr


def test_a_table_is_printed_whatever_the_locale(tmp_path, monkeypatch):
    write_run(tmp_path, pair(-1.0, -2.0))
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stdout)

    assert main(["report", str(tmp_path)]) == 0
    assert "±1.5".encode() in stdout.buffer.getvalue()
