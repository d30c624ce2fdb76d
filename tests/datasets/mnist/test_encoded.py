import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from matplotlib.image import imread

from drsl_cli.datasets.mnist import cache
from drsl_cli.datasets.mnist.encoded import load_mnist
from drsl_cli.datasets.settings import VaeSettings
from drsl_cli.datasets.store import DataStore
from tests.datasets.samples import tiny_mnist

CPU = torch.device("cpu")


@pytest.fixture
def steps():
    return []


@pytest.fixture
def store(tmp_path, steps):
    return DataStore(tmp_path / "data", tmp_path / "cache", lambda stage, done, total: steps.append(done))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mnist")
    dataset = tiny_mnist(folder, train=128, epochs=2, latent_dimensions=4)
    return load_mnist(dataset, DataStore(folder, folder), CPU)


def test_the_errors_are_those_on_unseen_images(trained):
    centre = trained.train_pixels.mean(0)
    axes = np.linalg.svd(trained.train_pixels - centre, full_matrices=False)[2][:4]
    centred = trained.test_pixels - centre
    by_vae, by_pca = trained.reconstruction_errors()
    assert by_pca == pytest.approx(np.square(centred - centred @ axes.T @ axes).mean(), rel=1e-3)
    images = torch.from_numpy(trained.test_pixels)
    assert by_vae == pytest.approx(trained.vae.loss(images, torch.zeros(32, 4), kl_weight=0).item(), rel=1e-4)


def test_a_code_does_not_depend_on_the_other_images(trained):
    codes = trained.encode(np.vstack([trained.train_pixels, trained.test_pixels]).astype(np.float64))
    assert (codes.shape, codes.dtype) == ((160, len(trained.columns)), np.float64)
    np.testing.assert_allclose(trained.encode(trained.test_pixels[-1:]), codes[-1:], atol=1e-4)


def test_the_picture_is_written(trained, tmp_path):
    trained.save_reconstructions(tmp_path / "picture.png")
    assert 0.2 < imread(tmp_path / "picture.png")[..., 0].mean() < 0.8


def test_users_of_one_cache_share_one_training(store, steps):
    dataset = tiny_mnist(store.data_dir)
    with ThreadPoolExecutor() as pool:
        loaded = list(pool.map(lambda _: load_mnist(dataset, store, CPU), range(2)))
    loaded.append(load_mnist(dataset, store, CPU))
    assert steps == [1, 2, 3]
    assert len({mnist.encode(mnist.test_pixels).tobytes() for mnist in loaded}) == 1


def test_every_setting_the_images_and_the_version_are_in_the_key(store, monkeypatch):
    dataset = tiny_mnist(store.data_dir)
    datasets = [dataset, tiny_mnist(store.data_dir, train=8)]
    for field in dataclasses.fields(VaeSettings):
        changed = dataclasses.replace(dataset.vae, **{field.name: 2 * getattr(dataset.vae, field.name)})
        datasets.append(dataclasses.replace(dataset, vae=changed))
    paths = [cache.weights_path(each, store) for each in datasets]
    monkeypatch.setattr(cache, "VAE_VERSION", cache.VAE_VERSION + 1)
    assert len({*paths, cache.weights_path(dataset, store)}) == len(paths) + 1


def test_an_interruption_keeps_finished_epochs_and_no_weights(store, steps, monkeypatch):
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 0)
    dataset = tiny_mnist(store.data_dir, epochs=2)
    path = cache.weights_path(dataset, store)

    def interrupt(stage, done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load_mnist(dataset, dataclasses.replace(store, progress=interrupt), CPU)
    assert not path.exists()
    load_mnist(dataset, store, CPU)
    assert steps == [4, 5, 6]
    assert list(path.parent.iterdir()) == [path]


def test_damaged_weights_are_trained_again(store, caplog):
    dataset = tiny_mnist(store.data_dir)
    first = load_mnist(dataset, store, CPU)
    path = cache.weights_path(dataset, store)
    path.write_bytes(path.read_bytes()[:5000])
    second = load_mnist(dataset, store, CPU)
    assert "is damaged, and is made again" in caplog.text
    np.testing.assert_array_equal(second.encode(second.test_pixels), first.encode(first.test_pixels))


@pytest.mark.cuda
def test_weights_trained_on_cuda_encode_alike_on_the_cpu(store):
    dataset = tiny_mnist(store.data_dir)
    on_cuda, on_cpu = (load_mnist(dataset, store, torch.device(name)) for name in ("cuda", "cpu"))
    np.testing.assert_allclose(
        on_cuda.encode(on_cpu.test_pixels), on_cpu.encode(on_cpu.test_pixels), atol=1e-4
    )
