import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from drsl_cli.errors import UserError
from drsl_cli.models.folder import FORMAT_VERSION, load_model, save_model
from drsl_cli.models.layout import kind_of
from tests.models.samples import KINDS, fixture, probe


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(fixture("mixmg"), tmp_path / "my model"))


def edit_manifest(folder, **changes):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | changes))


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_exactly(kind, tmp_path):
    extras = {"missing": ("-200", "n/a"), "file_columns": ("é", 'a "b"'), "provenance": {"note": [1, None]}}
    model = replace(load_model(fixture(kind)), **extras)
    save_model(model, tmp_path / "new" / "folder")
    loaded = load_model(tmp_path / "new" / "folder")

    assert {name: getattr(loaded, name) for name in extras} == extras
    assert loaded.columns == model.columns
    np.testing.assert_array_equal(loaded.score(probe(kind)), model.score(probe(kind)))
    np.testing.assert_array_equal(loaded.sample(5), model.sample(5))
    assert sorted(path.suffix for path in (tmp_path / "new" / "folder").iterdir()) == [
        ".json",
        ".safetensors",
    ]


def test_tensors_that_lie_transposed_in_memory_are_saved_by_value(tmp_path):
    model = load_model(fixture("mixmg"))
    save_model(
        replace(model, density=replace(model.density, means=model.density.means.T.contiguous().T)), tmp_path
    )
    assert torch.equal(load_model(tmp_path).density.means, model.density.means)


def test_the_run_folder_and_the_manifest_lead_to_the_model(tmp_path):
    shutil.copytree(fixture("network"), tmp_path / "model")
    assert (
        kind_of(load_model(tmp_path)) == kind_of(load_model(tmp_path / "model" / "model.json")) == "network"
    )


def test_saving_again_replaces_the_model_and_nothing_else(folder):
    (old,) = folder.glob("*.safetensors")
    others = [folder / name for name in ("notes.txt", "tensors-mine.safetensors", "weights.safetensors")]
    for path in others:
        path.write_text("mine")
    save_model(load_model(fixture("network")), folder)
    assert kind_of(load_model(folder)) == "network"
    assert not old.exists()
    assert [path.read_text() for path in others] == ["mine"] * 3


@pytest.mark.parametrize(("renames", "survivor"), [(0, "mixmg"), (1, "mixmg"), (2, "network")])
def test_a_write_that_dies_leaves_a_whole_model(folder, monkeypatch, renames, survivor):
    done, rename = [], Path.replace

    def dying(source, target):
        if len(done) < renames:
            done.append(rename(source, target))
        if len(done) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", dying)
    monkeypatch.setattr(Path, "unlink", lambda *_, **__: None)  # A killed process tidies nothing up.
    with pytest.raises(KeyboardInterrupt):
        save_model(load_model(fixture("network")), folder)
    assert kind_of(load_model(folder)) == survivor


def test_another_programs_files_are_neither_read_nor_overwritten(tmp_path):
    (tmp_path / "model.json").write_text('{"layers": 3}')
    with pytest.raises(UserError, match="describes no drsl model"):
        load_model(tmp_path)
    with pytest.raises(UserError, match="another program"):
        save_model(load_model(fixture("mixmg")), tmp_path)
    with pytest.raises(UserError, match="is a file"):
        save_model(load_model(fixture("mixmg")), tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"layers": 3}']


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
@pytest.mark.parametrize("harm", ["delete", "empty", "truncate", "zero"])
def test_a_damaged_file_is_refused_by_name_and_can_be_replaced(folder, pattern, harm):
    (path,) = folder.glob(pattern)
    content = path.read_bytes()
    path.unlink()
    if harm != "delete":
        path.write_bytes({"empty": b"", "truncate": content[:-9], "zero": bytes(len(content))}[harm])
    with pytest.raises(UserError, match=f"my model' is damaged: {path.name}"):
        load_model(folder)
    save_model(load_model(fixture("nngbn")), folder)
    assert kind_of(load_model(folder)) == "nngbn"


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
def test_every_flipped_bit_is_noticed(folder, pattern):
    (path,) = folder.glob(pattern)
    content = path.read_bytes()
    for position in range(0, len(content), 3):
        path.write_bytes(content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :])
        with pytest.raises(UserError, match="my model"):
            load_model(folder)


def test_swapped_columns_are_damage_but_another_layout_of_the_text_is_not(folder):
    edit_manifest(folder)
    assert load_model(folder).columns == ("pressure", "flow", "heat")
    edit_manifest(folder, columns=["flow", "pressure", "heat"])
    with pytest.raises(UserError, match="does not match its checksum"):
        load_model(folder)


def test_a_newer_format_is_named_as_such(folder):
    edit_manifest(folder, version=FORMAT_VERSION + 1)
    with pytest.raises(
        UserError, match=f"my model' has the newer format version {FORMAT_VERSION + 1}.*Upgrade"
    ):
        load_model(folder)


def test_tensors_that_make_no_density_are_refused(tmp_path):
    model = load_model(fixture("mixmg"))
    save_model(
        replace(model, density=replace(model.density, covariances=-model.density.covariances)), tmp_path
    )
    with pytest.raises(UserError, match=r"damaged.*positive definite"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("name", "reason"), [("absent", "does not exist"), ("a.csv", "is a file"), ("", "no model.json")]
)
def test_a_wrong_path_is_refused_by_name(tmp_path, name, reason):
    (tmp_path / "a.csv").touch()
    with pytest.raises(UserError, match=f"no model at '.*{name}' .*{reason}"):
        load_model(tmp_path / name)
