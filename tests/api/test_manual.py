"""The code in the manual runs, from top to bottom."""

import inspect
import re
import shlex
from pathlib import Path

import pandas as pd

from drsl_cli import api
from drsl_cli.commands.main import main
from tests.models.samples import measurements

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


def test_the_models_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    measurements(100).to_csv("plant.csv", index=False)
    new = measurements(5, seed=1)
    new.iloc[0, 0] = None
    new.to_csv("today.csv", index=False)
    for line in blocks("models.md", "sh")[0].splitlines():
        words = shlex.split(line, comments=True)[1:]
        assert main([*words, "rounds=2"] if words[0] == "fit" else words) == 0
    assert pd.read_csv("filled.csv").notna().all(axis=None)
    assert pd.read_csv("scores.csv").shape == (5, 1)
