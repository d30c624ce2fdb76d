"""The main job, from the command line to its files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_breast_cancer

from drsl_cli.commands.main import main
from drsl_cli.datasets.loaders import load_rows
from drsl_cli.datasets.mnist import encoded
from drsl_cli.datasets.store import DataStore
from drsl_cli.density.mixture.fit import fit_mixmg
from drsl_cli.density.settings import MixMGSettings
from drsl_cli.dro.protocols import Sample
from drsl_cli.dro.settings import GameSettings
from drsl_cli.models.folder import load_model
from drsl_cli.reports import published
from drsl_cli.tables.scaling import Scaling
from drsl_cli.tables.split import split_off_test
from tests.datasets.samples import EXCERPTS, excerpt_dataset, tiny_mnist
from tests.density.mixture.test_fit import RECIPES

PAPER_METRICS = ["original", "gaussian", "jitter", "worst_nb", "average_nb"]
OTHER_METRICS = ["worst_case", "validation", "validation_worst_case"]
SMALL = ("rounds=3", "model.components=[2,3]", "tests.neighbours=20")


def run(folder, *overrides):
    assert main(["run", *overrides, f"hydra.run.dir={folder}"]) == 0
    results = pd.read_csv(folder / "results.csv").set_index(["method", "metric"])
    assert results.index.is_unique
    return results


@pytest.mark.pictures
def test_a_run_leaves_its_history_weights_and_models(tmp_path):
    results = run(tmp_path, *SMALL)

    assert set(results.index) == {(m, t) for m in ("DRSL", "MLE") for t in (*PAPER_METRICS, *OTHER_METRICS)}
    history = pd.read_csv(tmp_path / "history.csv").query("method == 'DRSL'")
    assert history.groupby("candidate")["round"].agg(list).to_dict() == {"K=2": [1, 2, 3], "K=3": [1, 2, 3]}
    assert history.kl.between(0.01, 0.5).all()
    assert (tmp_path / "history.png").read_bytes().startswith(b"\x89PNG")

    values = load_breast_cancer().data
    learning, test = split_off_test(len(values), 0.15, np.random.RandomState(7))
    weights = pd.read_csv(tmp_path / "weights.csv")
    assert set(weights.row - 1) < set(learning)
    assert weights.weight.mean() == pytest.approx(1)
    scores = load_model(tmp_path).score(values[weights.row - 1])
    assert (np.diff(weights.weight[np.argsort(scores)]) <= 1e-9).all()
    for method in ("DRSL", "MLE"):
        in_own_units = load_model(tmp_path / "models" / method).score(values[test]).mean()
        standardised = in_own_units + np.log(values[learning].std(0)).sum()
        assert standardised == pytest.approx(results.loc[(method, "original"), "mean"])


def test_the_seed_decides_the_numbers_and_a_guard_only_adds_rows(tmp_path):
    plain, guarded = run(tmp_path / "a", *SMALL), run(tmp_path / "b", *SMALL, "guard=0.05")
    other = run(tmp_path / "c", *SMALL, "seed=8")

    assert guarded["mean"][plain.index].equals(plain["mean"])
    assert (other["mean"] != plain["mean"]).all()
    table = guarded["mean"].unstack()
    assert set(table.index) == {"DRSL", "MLE", "DRSL+guard", "MLE+guard", "MLE+floor"}
    assert {"heavy_tails", "drift", "subpopulation"} < set(table.columns)
    assert (table.loc["MLE+guard"] >= table.loc["MLE"] + np.log(0.95)).all()


def test_mnist_is_corrupted_as_pixels_and_has_no_neighbours(tmp_path, monkeypatch):
    tiny, load = tiny_mnist(tmp_path / "data"), encoded.load_mnist
    monkeypatch.setattr(encoded, "load_mnist", lambda _, store, device: load(tiny, store, device))

    results = run(tmp_path / "run", *SMALL, "dataset=mnist", f"data_dir={tmp_path / 'data'}").loc["MLE"]

    assert set(results.status[["worst_nb", "average_nb"]]) == {"not applicable"}
    assert results["mean"][["original", "gaussian", "jitter"]].nunique() == 3
    assert (tmp_path / "run" / "reconstructions.png").exists()


def test_parkinson_is_near_the_papers_row(tmp_path, real_data):
    # Validation picks round 1 of the 150 on this dataset, so a few rounds give the whole run's row.
    found = run(tmp_path, "dataset=parkinson", f"data_dir={real_data}", "rounds=3")["mean"].unstack()[
        PAPER_METRICS
    ]
    cells = pd.read_csv(Path(published.__file__).with_name("density.csv"), skiprows=1)
    paper = cells.query("model == 'mixmg' and dataset == 'parkinson'").pivot(
        index="method", columns="metric", values="mean"
    )

    assert (found - paper).original.abs().max() < 0.5
    assert (found / paper - 1).drop(columns="original").abs().max(axis=None) < 0.2
    assert (found.loc["DRSL"] > found.loc["MLE"])[["gaussian", "jitter", "worst_nb"]].all()


@RECIPES
@pytest.mark.parametrize("name", EXCERPTS)
def test_nearly_singular_data_trains_without_nan(name, recipe, real_data, tmp_path):
    values = load_rows(excerpt_dataset(real_data, name), DataStore(real_data, tmp_path)).values
    rows = torch.from_numpy(Scaling.of(values).apply(values))
    model, game = MixMGSettings(components=[9], mle_iterations=30), GameSettings(rounds=4, rules=recipe.game)

    outcome = fit_mixmg(Sample(rows[1::2]), Sample(rows[::2]), model, recipe, game, seed=7)

    assert np.isfinite([figures[3:] for figures in outcome.history]).all()
