import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from drsl_cli.errors import UserError
from drsl_cli.models.folder import FORMAT_VERSION, load_model, save_model, write_model
from tests.models.samples import KINDS, fixture, probe


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(fixture("mixmg"), tmp_path / "my model"))


def with_array(model, name, change):
    stored = model.distribution.stored()
    source = stored._replace(arrays=stored.arrays | {name: change(stored.arrays[name])})
    return replace(model, distribution=replace(model.distribution, source=source))


def edit_manifest(folder, **changes):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | changes))


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_exactly(kind, tmp_path):
    model = load_model(fixture(kind, FORMAT_VERSION))
    schema = replace(model.schema, missing=("-200", "n/a"), file_columns=("é", 'a "b"'))
    model = replace(model, schema=schema, provenance={"note": [1, None]})
    write_model(model, tmp_path / "new" / "folder")
    loaded = load_model(tmp_path / "new" / "folder")

    assert (loaded.schema, loaded.provenance) == (schema, {"note": [1, None]})
    np.testing.assert_array_equal(loaded.score(probe(kind)), model.score(probe(kind)))
    np.testing.assert_array_equal(loaded.sample(5), model.sample(5))
    assert sorted(path.suffix for path in (tmp_path / "new" / "folder").iterdir()) == [
        ".json",
        ".safetensors",
    ]


def test_tensors_that_lie_transposed_in_memory_are_saved_by_value(tmp_path):
    model = load_model(fixture("mixmg"))
    save_model(with_array(model, "density.means", np.asfortranarray), tmp_path)
    np.testing.assert_array_equal(load_model(tmp_path).score(probe("mixmg")), model.score(probe("mixmg")))


def test_the_run_folder_and_the_manifest_lead_to_the_model(tmp_path):
    shutil.copytree(fixture("network"), tmp_path / "model")
    assert load_model(tmp_path).kind == load_model(tmp_path / "model" / "model.json").kind == "network"


def test_saving_again_replaces_the_model_and_nothing_else(folder):
    (old,) = folder.glob("*.safetensors")
    others = [folder / name for name in ("notes.txt", "tensors-mine.safetensors", "weights.safetensors")]
    for path in others:
        path.write_text("mine")
    save_model(load_model(fixture("network")), folder)
    assert load_model(folder).kind == "network"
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
    assert load_model(folder).kind == survivor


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
    assert load_model(folder).kind == "nngbn"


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
    assert load_model(folder).schema.names == ("pressure", "flow", "heat")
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
    save_model(with_array(load_model(fixture("mixmg")), "density.covariances", np.negative), tmp_path)
    with pytest.raises(UserError, match=r"damaged.*positive definite"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("name", "reason"), [("absent", "does not exist"), ("a.csv", "is a file"), ("", "no model.json")]
)
def test_a_wrong_path_is_refused_by_name(tmp_path, name, reason):
    (tmp_path / "a.csv").touch()
    with pytest.raises(UserError, match=f"no model at '.*{name}' .*{reason}"):
        load_model(tmp_path / name)


def test_saves_and_loads_at_once_always_meet_a_whole_model(folder):
    models = [load_model(fixture(kind)) for kind in ("mixmg", "network")]

    def save_and_load(turn):
        save_model(models[turn % 2], folder)
        return load_model(folder).kind

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, range(60))) <= {"mixmg", "network"}
    assert len(list(folder.glob("*.safetensors"))) == 1


@pytest.mark.parametrize("kind", ["flow", "mixmg+shield"])
def test_a_whole_model_of_an_unknown_kind_asks_for_an_upgrade(folder, kind):
    content = json.loads((folder / "model.json").read_text()) | {"kind": kind}
    del content["sha256"]
    edit_manifest(
        folder, kind=kind, sha256=hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    )
    with pytest.raises(UserError, match="Upgrade") as refusal:
        load_model(folder)
    assert kind in refusal.value.cause
