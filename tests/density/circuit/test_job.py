"""The circuit from the command line: its datasets, its tests, its files, and the fit of a wide table."""

import hashlib

import numpy as np
import pandas as pd
import pytest

from drsl_cli.commands.main import main
from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import load_rows
from drsl_cli.datasets.store import DataStore
from drsl_cli.evaluation.density.corruptions import Flips
from drsl_cli.evaluation.density.shifted_rows import corrupted
from drsl_cli.models.folder import load_model
from drsl_cli.tables.schema import Field, Schema
from drsl_cli.tables.table import UNSEEN
from tests.density.circuit.cases import FIELDS, mixed_frame, mixed_rows
from tests.density.circuit.test_fit import chain

SMALL = ("model.states=2", "model.trees=1", "rounds=2")


def means(folder):
    return pd.read_csv(folder / "results.csv").set_index(["method", "metric"])["mean"]


@pytest.fixture
def bits(tmp_path):
    """The settings of a stand-in for nltcs, and its test rows."""
    (tmp_path / "nltcs").mkdir()
    files = []
    for seed, (part, count) in enumerate({"train": 300, "valid": 50, "test": 200}.items()):
        np.savetxt(path := tmp_path / "nltcs" / f"{part}.data", rows := chain(count, 6, seed), "%d", ",")
        files.append(f"{{member:{path.name},sha256:'{hashlib.sha256(path.read_bytes()).hexdigest()}'}}")
    return ["dataset=nltcs", f"data_dir={tmp_path}", f"dataset.source.files=[{','.join(files)}]"], rows


def test_a_binary_set_keeps_its_own_split_and_takes_the_flip_test(tmp_path, bits, capsys):
    (settings, test), out = bits, tmp_path / "out"
    assert main(["run", "model=circuit", *SMALL, *settings, f"hydra.run.dir={out}"]) == 0
    assert "published HCLT" in capsys.readouterr().out
    found = means(out)
    for method in ("DRSL", "MLE"):
        expected = load_model(out / "models" / method).score(test).mean()
        assert found[method, "original"] == pytest.approx(expected)
        assert found[method, "flip"] < expected - 0.2
    assert list(pd.read_csv(out / "split.csv").part) == ["train"] * 300 + ["validation"] * 50
    assert (len(pd.read_csv(out / "tree.csv")), (out / "tree.png").is_file()) == (5, True)
    assert main(["report", str(out)]) == 0
    assert (out / "report-tree-1.png").read_bytes() == (out / "tree.png").read_bytes()
    assert "report-tree-1.png" in (out / "report.md").read_text(encoding="utf-8")

    assert main(["test", str(out), "--out", str(tmp_path / "again")]) == 0
    again = means(tmp_path / "again").dropna()
    np.testing.assert_allclose(again, found[again.index])


@pytest.mark.parametrize("model", ["mixmg", "skeleton"])
def test_other_models_refuse_a_binary_set(tmp_path, bits, model, capsys):
    assert main(["run", f"model={model}", *bits[0], f"hydra.run.dir={tmp_path / 'out'}"]) != 0
    assert "model=circuit" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "sizes"),
    {"nltcs": (2157, 3236), "plants": (2321, 3482), "jester": (1000, 4116), "dna": (400, 1186)}.items(),
)
def test_the_binary_sets_have_their_standard_sizes(real_data, tmp_path, name, sizes):
    dataset = find_dataset(name)
    rows = load_rows(dataset, DataStore(real_data, tmp_path))
    assert rows.values.shape == dataset.source.published_shape
    assert (rows.is_validation.sum(), rows.is_test.sum()) == sizes


def test_flips_change_their_share_of_the_labels_and_nothing_else():
    rows = np.column_stack([mixed_rows(4000, gaps=0.1), np.zeros(4000)])
    schema = Schema((*FIELDS, Field("constant", "label", ("only",))))
    flipped = corrupted(rows, schema, {"flip": Flips(0.2)}, np.random.RandomState(0))["flip"].rows
    np.testing.assert_array_equal(np.isnan(flipped), np.isnan(rows))
    shares = (np.abs(flipped - rows) > 0).sum(axis=0) / (~np.isnan(rows)).sum(axis=0)
    np.testing.assert_allclose(shares, [0.2, 0, 0.2, 0, 0.2], atol=0.025)
    assert (np.nanmax(flipped[:, 0]), np.nanmax(flipped[:, 2]), set(flipped[:, 4])) == (2, 1, {0, UNSEEN})


def test_an_automatic_radius_corrupts_only_the_numbers_of_a_mixed_file(tmp_path):
    mixed_frame(gaps=0.05).to_csv(file := tmp_path / "table.csv", index=False)
    auto = ("delta=auto", "auto_delta.test=gaussian", "auto_delta.radii=[0.3]", "tests.noise=0.001")
    assert main(["fit", str(file), "--out", str(tmp_path / "out"), "model=circuit", *SMALL, *auto]) == 0
    best = pd.read_csv(tmp_path / "out" / "radii.csv").validation.max()
    assert best == pytest.approx(means(tmp_path / "out")["DRSL", "validation"], abs=0.05)
    assert "tree.csv lists its edges" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("width", "model"), [(256, "blend"), (257, "circuit"), (1001, "circuit")])
def test_only_a_table_too_wide_for_blend_gets_the_circuit(tmp_path, width, model, capsys):
    np.save(file := tmp_path / "wide.npy", np.random.default_rng(0).normal(size=(40, width)))
    assert main(["fit", str(file), "--out", str(tmp_path / "out"), "--cfg", "job"]) == 0
    printed = capsys.readouterr()
    assert f"name: {model}" in printed.out
    assert ("too many columns for Blend" in printed.err) == (model == "circuit")
