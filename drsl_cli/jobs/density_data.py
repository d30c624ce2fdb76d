"""From a dataset's settings to the rows that a density job trains, validates and tests on."""

import logging
from dataclasses import dataclass

import numpy as np

from drsl_cli.datasets.loaders import load_rows
from drsl_cli.datasets.settings import DatasetSettings, FileDataset, MnistDataset, RowsDataset
from drsl_cli.evaluation.corruption import add_gaussian_noise, jitter
from drsl_cli.files import write_json
from drsl_cli.jobs.context import JobContext
from drsl_cli.tables.choice.continuous import read_continuous
from drsl_cli.tables.split import Scaling, hold_out, split_off_test

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DensityData:
    """Rows as the models see them: standardised, or encoded."""

    train: np.ndarray
    validation: np.ndarray
    tests: dict[str, np.ndarray]
    """By metric. Empty if no test rows were set aside."""
    train_places: dict[str, np.ndarray]
    """Each training row's `row` in the dataset and, for a user's file, its `line`. Both count from 1."""
    columns: tuple[str, ...]
    scaling: Scaling
    has_neighbours: bool = True
    missing: tuple[str, ...] = ()
    file_columns: tuple[str, ...] = ()
    note: str = ""


def prepare_data(
    dataset: DatasetSettings,
    test_fraction: float,
    jitter_fraction: float,
    rng: np.random.RandomState,
    context: JobContext,
) -> DensityData:
    """The order of the draws from `rng` is the paper's, so that seed 7 gives its split."""
    if isinstance(dataset, MnistDataset):
        return _encode_images(dataset, jitter_fraction, rng, context)
    if isinstance(dataset, FileDataset):
        table = read_continuous(dataset.path, dataset)
        write_json(context.folder / "selection.json", table.selection.as_json())
        values, columns = table.values, table.names
        places = {"row": table.selection.rows, "line": table.selection.lines}
        missing, file_columns = table.selection.missing, table.selection.file_columns
        note = "standardised units"  # `drsl score` gives the data's own.
    else:
        assert isinstance(dataset, RowsDataset)  # The settings refuse a discrete one.
        rows = load_rows(dataset, context.store)
        values, columns = rows.values, rows.columns
        places = {"row": np.arange(1, len(values) + 1)}
        missing = file_columns = ()
        note = ""

    learning, test = split_off_test(len(values), test_fraction, rng)
    train, validation = (learning[part] for part in hold_out(len(learning), rng))
    scaling = Scaling.of(values[learning])
    sizes = len(train), len(validation), len(test), len(columns)
    log.info("Rows: %d training, %d validation, %d test. Columns: %d.", *sizes)
    if len(train) <= len(columns):
        log.warning("With no more training rows than columns, the model rests on its covariance floor.")
    return DensityData(
        scaling.apply(values[train]),
        scaling.apply(values[validation]),
        _corrupt(scaling.apply(values[test]), jitter_fraction, rng) if len(test) else {},
        {name: numbers[train] for name, numbers in places.items()},
        columns,
        scaling,
        missing=missing,
        file_columns=file_columns,
        note=note,
    )


def _encode_images(
    dataset: MnistDataset, jitter_fraction: float, rng: np.random.RandomState, context: JobContext
) -> DensityData:
    """MNIST keeps its own split, is corrupted as pixels, and is not standardised."""
    from drsl_cli.datasets.mnist.encoded import load_mnist

    mnist = load_mnist(dataset, context.store, context.device)
    mnist.save_reconstructions(context.folder / "reconstructions.png")
    codes = mnist.encode(mnist.train_pixels)
    train, validation = hold_out(len(codes), rng)
    images = _corrupt(mnist.test_pixels, jitter_fraction, rng)
    width = codes.shape[1]
    return DensityData(
        codes[train],
        codes[validation],
        {metric: mnist.encode(pixels.astype(np.float32)) for metric, pixels in images.items()},
        {"row": train + 1},
        mnist.columns,
        Scaling(np.zeros(width), np.ones(width)),
        has_neighbours=False,
        note=mnist.note,
    )


def _corrupt(rows: np.ndarray, jitter_fraction: float, rng: np.random.RandomState) -> dict[str, np.ndarray]:
    return {
        "original": rows,
        "gaussian": add_gaussian_noise(rows, rng),
        "jitter": jitter(rows, jitter_fraction, rng),
    }
