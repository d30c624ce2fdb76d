"""The rows that the density benchmarks run on."""

import os
from pathlib import Path

import numpy as np
import torch

from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import load_rows
from drsl_cli.datasets.store import DataStore
from drsl_cli.dro.protocols import Sample
from drsl_cli.tables.scaling import Scaling
from drsl_cli.tables.split import hold_out, split_off_test


def data_store(data_dir: Path | None) -> DataStore:
    return DataStore(data_dir, Path(os.environ.get("DRSL_CACHE", "data")))


def training_rows(name: str, data_dir: Path | None) -> Sample:
    values = load_rows(find_dataset(name), data_store(data_dir)).values
    rng = np.random.RandomState(7)
    learning = values[split_off_test(len(values), 0.15, rng)[0]]
    return Sample(torch.from_numpy(Scaling.of(learning).apply(learning[hold_out(len(learning), rng)[0]])))


def clustered_rows(count: int, width: int) -> Sample:
    """Standardised, heavy-tailed clusters. They overlap, so that drsl can skip few responsibilities."""
    rng = np.random.default_rng(0)
    rows = rng.standard_t(8, (count, width))
    for part in np.array_split(rows, 12):
        part += 0.2 * part @ rng.normal(size=(width, width)) / np.sqrt(width) + 0.2 * rng.normal(size=width)
    return Sample(torch.from_numpy(Scaling.of(rows).apply(rng.permutation(rows))))
