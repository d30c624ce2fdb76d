"""Every command that reads a table takes it from standard input."""

import io
import sys
from pathlib import Path

import pytest

from drsl_cli.commands.main import main
from drsl_cli.models.folder import load_model
from tests.tables.samples import measurements, with_cell

CSV = with_cell(measurements(), 3, "income", None).to_csv(index=False)
QUICK = ["model=mixmg", "rounds=1", "model.components=1", "device=cpu"]


@pytest.fixture
def drsl(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, piped=CSV):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        return main(list(words)), *capsys.readouterr()

    return run


def test_a_piped_table_gives_what_its_file_gives(drsl):
    Path("rows.csv").write_text(CSV)
    status, _, said = drsl("fit", "-", "--out", "fit", *QUICK)
    assert status == 0
    assert "drsl score fit/model FILE" in said
    for command in (["score"], ["impute"], ["outliers"], ["predict", "--target=income"]):
        from_file = drsl(*command, "fit", "rows.csv")[1]
        assert len(from_file.splitlines()) == 41
        assert drsl(*command, "fit", "-")[:2] == (0, from_file)

    assert "already holds these results" in drsl("fit", "-", "--out", "fit", *QUICK)[2]
    assert drsl("fit", "-", "--out", "fit", *QUICK, piped=CSV.replace("height", "size"))[0] == 0
    assert load_model(Path("fit")).schema.names[0] == "size"


def test_a_launcher_is_refused_a_pipe(drsl):
    status, _, said = drsl("run", "-m", "dataset=file", "dataset.path=-", "seed=0,1", "hydra/launcher=joblib")
    assert status
    assert "cannot read a pipe" in said
