import dataclasses

import pytest

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.datasets.catalog import dataset_names, find_dataset
from drsl_cli.datasets.settings import FileDataset, VaeSettings, require_continuous, require_discrete
from drsl_cli.errors import UserError
from drsl_cli.settings import parse


def test_each_dataset_is_named_after_its_file():
    assert {"wdbc", "hepmass", "mnist", "asia", "link", "backache"} <= set(dataset_names())
    assert [find_dataset(name).name for name in dataset_names()] == dataset_names()


def test_an_unknown_dataset_is_refused_with_the_choices():
    with pytest.raises(UserError, match=r"no dataset 'enrgy'.*energy"):
        find_dataset("enrgy")


def test_the_five_small_networks_default_to_their_own_states():
    own = [name for name in dataset_names() if getattr(find_dataset(name), "noise_states", None) == "own"]
    assert own == ["asia", "cancer", "earthquake", "sachs", "survey"]


def test_the_yaml_files_spell_out_every_default():
    vae = compose_values(["dataset=mnist"])["dataset"]["vae"]
    assert set(vae) == {field.name for field in dataclasses.fields(VaeSettings)}
    values = compose_values(["dataset=file", "dataset.path=a.csv"])["dataset"]
    assert set(values) == {field.name for field in dataclasses.fields(FileDataset)}
    assert parse(FileDataset, values) == FileDataset(path="a.csv")


def test_a_file_needs_a_path():
    with pytest.raises(UserError, match="needs the path of a table"):
        parse(FileDataset, compose_values(["dataset=file"])["dataset"])


@pytest.mark.parametrize(
    ("dataset", "refused_by"),
    [
        (find_dataset("energy"), require_discrete),
        (find_dataset("wdbc"), require_discrete),
        (find_dataset("mnist"), require_discrete),
        (find_dataset("asia"), require_continuous),
        (find_dataset("voting"), require_continuous),
        (FileDataset(path="Net.BIF.gz"), require_continuous),
        (FileDataset(path="table.csv"), None),
    ],
)
def test_only_the_wrong_kind_of_dataset_is_refused(dataset, refused_by):
    for require in {require_continuous, require_discrete} - {refused_by}:
        require(dataset)
    if refused_by:
        with pytest.raises(UserError, match="this model needs"):
            refused_by(dataset)
