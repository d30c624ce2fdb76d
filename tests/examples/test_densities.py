"""The examples of docs/extending.md that concern densities."""

import ast
import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_breast_cancer

from tests.commands.test_retest import retest
from tests.jobs.test_experiment import NORMAL, parts_of
from tests.jobs.test_mixmg import run

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def importable_examples(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_imports_nothing_private(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}

    assert {name for name in modules if name.startswith("drsl_cli")} <= {"drsl_cli.api", "drsl_cli.contracts"}


def test_the_flow_learns_is_reproducible_and_can_be_tested_again(tmp_path):
    words = "model=custom", "model._target_=flow.Flow", "+model.width=8", "rounds=6", "tests.neighbours=2"
    first, second = (run(tmp_path / name, *words)["mean"] for name in "ab")

    assert first.equals(second)
    history = pd.read_csv(tmp_path / "a/history.csv").query("method == 'MLE'").validation
    assert history.iloc[-1] > history.iloc[0] + 1
    found = retest(tmp_path / "a", tmp_path / "again")["mean"]
    np.testing.assert_allclose(found, first[found.index], rtol=1e-6)


def test_the_flow_is_a_density():
    torch.manual_seed(0)
    rng, model = np.random.default_rng(0), importlib.import_module("flow").Flow(width=8, rate=0.02)
    rows = rng.normal(size=(500, 1)) * [1, 0.5] + 0.3 * rng.normal(size=(500, 2))
    for _ in range(3):
        model.fit(rows, np.ones(500))

    axis = np.linspace(-8, 8, 321)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    assert np.exp(model.score_samples(grid)).sum() * 0.05**2 == pytest.approx(1, abs=1e-3)


def test_the_corruption_and_the_split_take_their_arguments(tmp_path):
    rounding = "+tests.extra.rounded._target_=own_corruption.Rounding", "+tests.extra.rounded.step=1e-9"
    split = "split=custom", "split._target_=own_split.Highest", "+split.position=3"
    results = run(tmp_path, *NORMAL, *rounding, *split)["mean"]["MLE"]

    assert results["rounded"] == pytest.approx(results["original"])
    data = load_breast_cancer(as_frame=True).data
    is_test = parts_of(data, tmp_path) == "test"
    assert data["mean area"][is_test].min() > data["mean area"][~is_test].max()
