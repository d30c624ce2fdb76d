"""From a dataset's settings to the table that a density is fitted to, and the rows that it is tested on."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drsl_cli.datasets.loaders import load_column, load_rows
from drsl_cli.datasets.settings import (
    BinaryDataset,
    FileDataset,
    MnistDataset,
    RowsDataset,
    has_test_rows,
)
from drsl_cli.density.fits.game import usable_rows
from drsl_cli.density.methods import STANDARDISED
from drsl_cli.errors import UserError
from drsl_cli.evaluation.density.corruptions import Flips
from drsl_cli.evaluation.density.shifted_rows import Shifted, corrupted, further_tests
from drsl_cli.evaluation.density.splits import FixedSplit, RandomSplit, split_by
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.density_settings import DensitySettings
from drsl_cli.models.families import FAMILIES
from drsl_cli.tables.choice.rules import Wants
from drsl_cli.tables.reading import read_table
from drsl_cli.tables.schema import Field, Schema, numbered
from drsl_cli.tables.spelling import counted
from drsl_cli.tables.split import Split, hold_out
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExperimentData:
    table: Table
    split: Split
    tests: dict[str, Shifted]
    """By metric, in the split's standardised units. Empty if no test rows were set aside."""
    has_neighbours: bool = True
    note: str = ""


def read(settings: DensitySettings, context: JobContext) -> Table:
    """With the groups or the times that the split asks for, and any groups that the adversary does."""
    dataset = settings.dataset
    role, column = _need(settings.splitter())
    needs_strata, strata_column = _need(settings.family()[1].adversary().ambiguity)
    strata_column = strata_column or (column if role == "groups" else None)
    if not isinstance(dataset, FileDataset):
        assert isinstance(dataset, RowsDataset)  # The settings refuse a discrete one.
        rows, store = load_rows(dataset, context.store), context.store
        known: dict[str, Any] = {role: load_column(dataset, store, role, column)} if role else {}
        strata = load_column(dataset, store, "groups", strata_column) if needs_strata else None
        if rows.states and _wants(settings) == "numbers":
            raise UserError(
                f"dataset={dataset.name} is discrete, and this model needs continuous data",
                "Use model=circuit or model=blend",
            )
        fields = (Field(name, "label" if rows.states else "number", rows.states) for name in rows.columns)
        return Table(Schema(tuple(fields)), rows.values, strata=strata, **known)
    for key, needs, name in (("split", role, column), ("ambiguity", needs_strata, strata_column)):
        if needs and not name:
            raise UserError(f"The {key} needs the file's {needs}", f"Name their column with {key}.column=COL")
    if role == "groups" and strata_column != column:
        raise UserError(
            "split.column and ambiguity.column name different groups", "Give both the same column"
        )
    time = column if role == "times" else None
    family, _ = settings.family()
    any_width = family is not None and FAMILIES[family].takes_any_width
    table = read_table(
        dataset.path, dataset, _wants(settings), group=strata_column, time=time, any_width=any_width
    )
    return replace(
        table,
        groups=table.groups if role == "groups" else None,
        strata=table.groups if needs_strata else None,
    )


def _need(part: object) -> tuple[str | None, str | None]:
    """What a split or an ambiguity set says that it uses, and the column that holds it."""
    uses = getattr(part, "uses", None)
    if uses not in (None, "groups", "times"):
        raise UserError(f"{type(part).__name__}.uses is {uses!r}", "Make it 'groups' or 'times'")
    return uses, getattr(part, "column", None) if uses else None


def prepare(settings: DensitySettings, context: JobContext) -> ExperimentData:
    """The order of the random draws is the paper's, so that seed 7 gives its split and its noise."""
    dataset, rng = settings.dataset, np.random.RandomState(settings.seed)
    if isinstance(dataset, MnistDataset):
        return _encode_images(dataset, settings, rng, context)
    table, needs_whole_rows = read(settings, context), _wants(settings) == "numbers"
    screen = usable_rows if table.origin and needs_whole_rows else None
    splitter, is_test = settings.splitter(), None
    if isinstance(dataset, RowsDataset) and has_test_rows(dataset):
        own = load_rows(dataset, context.store)
        is_test = np.asarray(own.is_test)
        if own.is_validation is not None and isinstance(splitter, RandomSplit):
            splitter = FixedSplit(own.is_validation[~is_test])
    learnable = table if is_test is None else table.leaving_out(is_test, "test rows")
    split, rows, unshifted, learnable = split_by(
        splitter, learnable, settings.test_fraction, rng, settings.tests.unshifted, screen
    )
    rows = rows if is_test is None else table.values[is_test]
    if needs_whole_rows and (incomplete := np.isnan(rows).any(axis=1)).any():
        if incomplete.all():
            raise UserError("Every test row has a missing cell", "Give whole rows, or use model=blend")
        log.warning("Left out %s with missing cells.", counted(int(incomplete.sum()), "test row"))
        rows = rows[~incomplete]
    tests, corruptions = {}, dict(settings.tests.built("corruptions"))
    if isinstance(dataset, BinaryDataset):
        corruptions["flip"] = Flips(dataset.flips)
    if len(rows := split.scaling.apply(rows)):
        tests = {"original": Shifted(rows)} | corrupted(rows, table.schema, corruptions, rng)
        tests |= further_tests(rows, table.schema, settings.tests, settings.seed, rng)
        tests |= {"unshifted": Shifted(split.scaling.apply(unshifted))} if len(unshifted) else {}
    return ExperimentData(
        learnable, split, tests, bool(split.numeric.all()), STANDARDISED if table.origin else ""
    )


def _wants(settings: DensitySettings) -> Wants:
    family, _ = settings.family()
    return "numbers" if family is None else FAMILIES[family].wants


def _encode_images(
    dataset: MnistDataset, settings: DensitySettings, rng: np.random.RandomState, context: JobContext
) -> ExperimentData:
    """MNIST keeps its own split, takes the paper's corruptions as pixels, and is not standardised."""
    from drsl_cli.datasets.mnist.encoded import load_mnist

    mnist = load_mnist(dataset, context.store, context.device)
    mnist.save_reconstructions(context.folder / "reconstructions.png")
    table = Table.of_numbers(mnist.encode(mnist.train_pixels), mnist.columns)
    every = np.arange(len(table))
    split = Split.of(table, every, np.ones(len(table)), *hold_out(len(table), rng), every)
    pixels, corruptions = mnist.test_pixels, settings.tests.built("corruptions")
    images = {"original": Shifted(pixels)} | corrupted(
        pixels, Table.of_numbers(pixels, numbered(pixels.shape[1])).schema, corruptions, rng
    )
    tests = {
        name: Shifted(mnist.encode(own.rows.astype(np.float32)), own.counts) for name, own in images.items()
    }
    tests |= further_tests(tests["original"].rows, table.schema, settings.tests, settings.seed, rng)
    return ExperimentData(
        table, replace(split, standardised=True), tests, has_neighbours=False, note=mnist.note
    )
