"""Settings and files that stand in for the papers' datasets in tests."""

import dataclasses
import struct

import numpy as np

from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.settings import PinnedFile, VaeSettings
from drsl_cli.files import sha256

EXCERPTS = {
    "superconduct": "superconduct.csv",
    "onlinenews": "onlinenews.csv",
    "sdd": "sdd.txt",
    "miniboone": "miniboone.npy",
}


def with_files(name, *paths):
    """The dataset's settings, pinned to other files. They lie in one subfolder of the offline folder."""
    dataset = find_dataset(name)
    files = tuple(PinnedFile(member=path.name, sha256=sha256(path)) for path in paths)
    source = dataclasses.replace(dataset.source, folder=paths[0].parent.name, files=files, urls=())
    return dataclasses.replace(dataset, source=source)


def excerpt_dataset(real_data, name):
    return with_files(name, real_data / "excerpts" / EXCERPTS[name])


def idx_bytes(images):
    return struct.pack(">4i", 0x0803, *images.shape) + images.astype(np.uint8).tobytes()


def tiny_mnist(data_dir, train=48, test=32, **vae):
    """Writes images of one bright blob each, in MNIST's format."""
    rng = np.random.default_rng(0)
    paths = [data_dir / "mnist" / f"{part}-images-idx3-ubyte" for part in ("train", "t10k")]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for path, count in zip(paths, (train, test), strict=True):
        down, across = np.exp(-((np.arange(28) - rng.uniform(6, 22, (2, count, 1))) ** 2) / 20)
        path.write_bytes(idx_bytes(255 * down[:, :, None] * across[:, None, :]))
    settings = VaeSettings(**{"epochs": 1, "batch_size": 32} | vae)
    return dataclasses.replace(with_files("mnist", *paths), vae=settings)
