"""From a dataset's settings to the table that a density job fits, and the rows that it tests on."""

from dataclasses import dataclass, replace

import numpy as np

from drsl_cli.datasets.loaders import load_rows
from drsl_cli.datasets.settings import DatasetSettings, FileDataset, MnistDataset, RowsDataset
from drsl_cli.density.fitting import usable_rows
from drsl_cli.evaluation.corruption import add_gaussian_noise, jitter
from drsl_cli.jobs.context import JobContext
from drsl_cli.tables.reading import read_table
from drsl_cli.tables.split import Split, ValidationSettings, hold_out, paper_split, split_table
from drsl_cli.tables.table import Table


@dataclass(frozen=True)
class DensityData:
    table: Table
    split: Split | None
    """The papers' split. None leaves the split to the fit, as for any user's table."""
    tests: dict[str, np.ndarray]
    """By metric, in the split's standardised units. Empty if no test rows were set aside."""
    has_neighbours: bool = True
    note: str = ""


def prepare_data(
    dataset: DatasetSettings,
    validation: ValidationSettings,
    test_fraction: float,
    jitter_fraction: float,
    rng: np.random.RandomState,
    context: JobContext,
) -> DensityData:
    """The order of the draws from `rng` is the paper's, so that seed 7 gives its split."""
    if isinstance(dataset, MnistDataset):
        return _encode_images(dataset, jitter_fraction, rng, context)
    if isinstance(dataset, FileDataset):
        table = read_table(dataset.path, dataset, "numbers", group=validation.group, time=validation.time)
        note = "standardised units"  # `drsl score` gives the data's own.
        if not test_fraction:
            return DensityData(table, None, {}, note=note)
        table = usable_rows(table)
    else:
        assert isinstance(dataset, RowsDataset)  # The settings refuse a discrete one.
        rows = load_rows(dataset, context.store)
        table, note = Table.of_numbers(rows.values, rows.columns), ""
    split, test = set_aside(table, test_fraction, rng, merge=isinstance(dataset, FileDataset))
    tests = corrupt(split.scaling.apply(table.values[test]), jitter_fraction, rng) if len(test) else {}
    return DensityData(table, split, tests, note=note)


def set_aside(
    table: Table, test_fraction: float, rng: np.random.RandomState, *, merge: bool
) -> tuple[Split, np.ndarray]:
    """As `paper_split`, but groups or times decide which of the remaining rows validate."""
    split, test = paper_split(table, test_fraction, rng, merge=merge)
    if table.groups is not None or table.times is not None:
        split = split_table(replace(table, weights=(split.places >= 0).astype(float)), rng.randint(2**31))
    return split, test


def _encode_images(
    dataset: MnistDataset, jitter_fraction: float, rng: np.random.RandomState, context: JobContext
) -> DensityData:
    """MNIST keeps its own split, is corrupted as pixels, and is not standardised."""
    from drsl_cli.datasets.mnist.encoded import load_mnist

    mnist = load_mnist(dataset, context.store, context.device)
    mnist.save_reconstructions(context.folder / "reconstructions.png")
    codes = mnist.encode(mnist.train_pixels)
    train, validation = hold_out(len(codes), rng)
    images = corrupt(mnist.test_pixels, jitter_fraction, rng)
    return DensityData(
        Table.of_numbers(codes, mnist.columns),
        Split(codes, np.ones(len(codes)), train, validation, np.arange(len(codes)), standardised=True),
        {metric: mnist.encode(pixels.astype(np.float32)) for metric, pixels in images.items()},
        has_neighbours=False,
        note=mnist.note,
    )


def corrupt(rows: np.ndarray, jitter_fraction: float, rng: np.random.RandomState) -> dict[str, np.ndarray]:
    return {
        "original": rows,
        "gaussian": add_gaussian_noise(rows, rng),
        "jitter": jitter(rows, jitter_fraction, rng),
    }
