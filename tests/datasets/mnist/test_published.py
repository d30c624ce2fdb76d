import dataclasses
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from drsl_cli.commands.composing.config import compose_values
from drsl_cli.commands.main import main
from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import data_digest
from drsl_cli.datasets.mnist.encoded import load_mnist
from drsl_cli.datasets.mnist.vae import new_vae
from drsl_cli.datasets.settings import PinnedFile, Source, VaeSettings
from drsl_cli.datasets.store import DataStore, DataUnavailable
from drsl_cli.errors import UserError
from drsl_cli.files import sha256
from drsl_cli.jobs.job import plan_job
from tests.datasets.samples import tiny_mnist

CPU = torch.device("cpu")


@pytest.fixture
def store(tmp_path):
    return DataStore(tmp_path / "data", tmp_path / "cache")


@pytest.fixture(scope="module")
def vae():
    return new_vae(VaeSettings(seed=1), CPU).eval()


def with_encoder(store, wrapper):
    """Few images, and a pickle of `wrapper` that is pinned as their published encoder."""
    dataset = tiny_mnist(store.data_dir)
    path = store.data_dir / "mnist" / "encoder.pkl"
    path.write_bytes(pickle.dumps(wrapper))
    encoder = Source(folder="mnist", files=[PinnedFile(member=path.name, sha256=sha256(path))])
    source = dataclasses.replace(dataset.source, encoder=encoder)
    return dataclasses.replace(dataset, vae=None, source=source), path


def test_a_pickle_gives_its_models_codes_and_is_read_only_once(store, vae):
    dataset, path = with_encoder(store, SimpleNamespace(model=vae))
    first = load_mnist(dataset, store, CPU)
    path.unlink()
    expected = vae.encode(torch.from_numpy(first.test_pixels))[0].detach()
    for mnist in (first, load_mnist(dataset, store, CPU)):
        np.testing.assert_allclose(mnist.encode(mnist.test_pixels), expected, atol=1e-6)
        assert mnist.note == "the authors' VAE"


def test_a_function_that_the_pickle_names_is_not_called(store, vae, tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    dataset, _ = with_encoder(store, SimpleNamespace(model=vae, extra=Touching()))
    load_mnist(dataset, store, CPU)
    assert not (tmp_path / "touched").exists()


def test_a_changed_absent_or_foreign_pickle_is_refused(store):
    dataset, path = with_encoder(store, SimpleNamespace(model=torch.nn.Linear(2, 2)))
    with pytest.raises(UserError, match="does not hold the VAE"):
        load_mnist(dataset, store, CPU)
    path.write_bytes(b"changed")
    with pytest.raises(UserError, match="its sha256 starts"):
        load_mnist(dataset, store, CPU)
    path.unlink()
    with pytest.raises(DataUnavailable, match=r"encoder\.pkl.*dataset\.vae\.epochs=N"):
        load_mnist(dataset, store, CPU)


@pytest.mark.parametrize(
    ("overrides", "trained"),
    [
        ([], None),
        (["experiment=table3"], None),
        (["experiment=table2", "experiment.vae_epochs=20"], VaeSettings(epochs=20)),
        (["dataset.vae.epochs=250"], VaeSettings()),
        (["dataset.vae.seed=7"], VaeSettings()),
        (["dataset.vae.kl_weight=0"], VaeSettings(kl_weight=0)),
    ],
)
def test_any_setting_of_the_vae_asks_for_a_training(overrides, trained):
    job = plan_job(compose_values(["dataset=mnist", *overrides]))
    assert job.settings.dataset.vae == trained
    assert bool(job.settings.dataset.published_encoder) == (trained is None)
    assert (job.data_digest == data_digest(find_dataset("mnist"))) == (trained is None)
    assert job.values["dataset"]["vae"]["batch_size"] == (trained and 1024)


def test_the_data_command_misses_the_encoder(real_data, tmp_path, capsys):
    (tmp_path / "mnist").mkdir()
    for images in (real_data / "mnist").glob("*images*"):
        (tmp_path / "mnist" / images.name).symlink_to(images)
    assert main(["data", "list", "mnist", f"data_dir={tmp_path}"]) == 0
    assert "without vae-mnist-e250-d20.pkl" in capsys.readouterr().out
    assert main(["data", "fetch", "mnist", f"data_dir={tmp_path}"]) == 2
    assert main(["data", "fetch", "mnist", f"data_dir={tmp_path}", "dataset.vae.epochs=1"]) == 0


def test_the_authors_encoder_reconstructs_and_has_four_dead_dimensions(real_data, tmp_path):
    mnist = load_mnist(find_dataset("mnist"), DataStore(real_data, tmp_path), CPU)
    pixels = mnist.test_pixels[:256]
    assert np.square(mnist.reconstruct(pixels) - pixels).mean() < 0.015
    spreads = np.sort(mnist.encode(pixels).std(axis=0))
    assert spreads[3] < 0.01 < 0.3 < spreads[4]
