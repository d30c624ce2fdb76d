"""The code in the manual runs, from top to bottom."""

import inspect
import re
import shlex
from pathlib import Path

import pandas as pd

from drsl_cli import api
from drsl_cli.commands.main import main

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), flags=re.DOTALL | re.MULTILINE
    )


def test_the_api_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("api.md", "python")), names)
    assert names["filled"].notna().all(axis=None)
    assert set(map(frozenset, names["network"].edges_)) == {
        frozenset(("rain", "wet")),
        frozenset(("wet", "slip")),
    }


def test_the_api_page_names_every_public_name_and_parameter():
    page = (DOCS / "api.md").read_text()
    estimators = (api.MixMG, api.NNGBN, api.BayesianNetwork)
    parameters = [name for estimator in estimators for name in inspect.signature(estimator).parameters]
    assert [name for name in [*api.__all__, *parameters] if f"`{name}" not in page] == []


def test_the_models_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tables, pooling), names = blocks("models.md", "python"), {}
    exec(tables, names)
    for line in "".join(blocks("models.md", "sh")).splitlines():
        assert main(shlex.split(line, comments=True)[1:]) == 0
    assert "5%: 1 of 30 rows" in capsys.readouterr().err
    assert pd.read_csv("outliers.csv").loc[0, ["column", "value"]].tolist() == ["petal", "14"]
    assert pd.read_csv("filled.csv").notna().all(axis=None)
    exec(pooling, names)
    assert names["low"] < names["flowers"].petal.mean() < names["high"]
    assert 0 < names["between"] < names["within"]
