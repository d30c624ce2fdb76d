"""The trained VAE, kept in the cache under its settings."""

import dataclasses
import hashlib
import json
import logging
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from drsl_cli.checkpoints import FolderCheckpoints
from drsl_cli.datasets.mnist.training import train_vae
from drsl_cli.datasets.mnist.vae import Vae, new_vae
from drsl_cli.datasets.settings import MnistDataset
from drsl_cli.datasets.store import DataStore
from drsl_cli.files import atomic_path
from drsl_cli.monitor import Monitor

log = logging.getLogger(__name__)

VERSION = 1
"""Raise it when the same settings would give other weights. Older files are then not used."""

CHECKPOINT_SECONDS = 10.0


def weights_path(dataset: MnistDataset, store: DataStore) -> Path:
    key = hashlib.sha256(_recipe(dataset).encode()).hexdigest()[:12]
    return store.cache_dir / dataset.source.folder / f"vae-{dataset.vae.epochs}-epochs-{key}.safetensors"


def cached_vae(dataset: MnistDataset, pixels: np.ndarray, store: DataStore, device: torch.device) -> Vae:
    """Load the VAE of these settings, or else train it on `pixels` and keep it."""
    path = weights_path(dataset, store)
    vae = new_vae(dataset.vae, device).eval()
    if _load(vae, path):
        return vae
    with store.locked(path.stem):
        if _load(vae, path):  # Another process trained it meanwhile.
            return vae
        if path.exists():
            log.warning("%s is damaged; the VAE is trained again.", path)
        recipe = _recipe(dataset)
        checkpoints = FolderCheckpoints(path.with_suffix(".unfinished"), recipe, CHECKPOINT_SECONDS)
        vae = train_vae(pixels, dataset.vae, device, Monitor(store.progress, checkpoints))
        weights = {name: tensor.cpu().contiguous() for name, tensor in vae.state_dict().items()}
        with atomic_path(path) as scratch:
            # safetensors' own writer makes a file that others who share the cache cannot read.
            scratch.write_bytes(save(weights, metadata={"recipe": recipe}))
        checkpoints.clear()
    return vae


def _recipe(dataset: MnistDataset) -> str:
    """All that decides the weights."""
    facts = {"version": VERSION, "training_images": dataset.source.files[0].sha256}
    return json.dumps(facts | dataclasses.asdict(dataset.vae), sort_keys=True)


def _load(vae: Vae, path: Path) -> bool:
    try:
        vae.load_state_dict(load_file(path))
    except (FileNotFoundError, NotADirectoryError, SafetensorError):
        return False
    return True
