"""The built-in splits, and the step from any split's partition to the rows that a model learns from."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from drsl_cli.contracts import Partition, Splitter
from drsl_cli.errors import UserError
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.matching import read_like
from drsl_cli.tables.spelling import counted
from drsl_cli.tables.split import (
    VALIDATION_FRACTION,
    Split,
    distinct_rows,
    hold_out,
    latest,
    split_off_test,
    whole_groups,
)
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)


class RandomSplit:
    """The paper's split, which is its very own at seed 7.

    The paper lets copies of a row fall on both sides. In a user's file they all follow the first.
    """

    def __call__(self, table: Table, test_fraction: float, rng: np.random.RandomState) -> Partition:
        units = _by_first_place(distinct_rows(table.values)[1]) if table.origin else np.arange(len(table))
        learning, test = split_off_test(units.max() + 1, test_fraction, rng)
        train, validation = hold_out(len(learning), rng)

        def rows_of(chosen: np.ndarray) -> np.ndarray:
            ranks = pd.Index(chosen).get_indexer(units)
            return np.argsort(ranks, kind="stable")[(ranks < 0).sum() :]

        return Partition(*map(rows_of, (learning[train], learning[validation], test, learning)))


@dataclass(frozen=True, eq=False)
class FixedSplit:
    """For a dataset that has its own test rows, and its own validation rows among the others."""

    validates: np.ndarray

    def __call__(self, table: Table, test_fraction: float, rng: np.random.RandomState) -> Partition:
        rows = rng.permutation(len(table))
        return Partition(rows[~self.validates[rows]], rows[self.validates[rows]], rows[:0])


@dataclass(frozen=True)
class ColumnSplit:
    """Holds out the test rows by a column, and then the validation rows in the same way."""

    uses: ClassVar[str]
    column: str | None = None

    def __call__(self, table: Table, test_fraction: float, rng: np.random.RandomState) -> Partition:
        rows = rng.permutation(len(table))  # Batches and samples take the rows in this order.
        is_test = (
            self.held(table.take(rows), test_fraction, rng) if test_fraction else np.zeros(len(rows), bool)
        )
        learning = rows[~is_test]
        validates = self.held(table.take(learning), VALIDATION_FRACTION, rng)
        return Partition(learning[~validates], learning[validates], np.sort(rows[is_test]))

    def held(self, table: Table, fraction: float, rng: np.random.RandomState) -> np.ndarray:
        """A mask of about that fraction of the rows."""
        raise NotImplementedError


class TimeSplit(ColumnSplit):
    """The latest rows test, and those just before them validate. Rows of one time stay together."""

    uses = "times"

    def held(self, table: Table, fraction: float, rng: np.random.RandomState) -> np.ndarray:
        assert table.times is not None
        return latest(table.times, table.row_weights, fraction)


class GroupSplit(ColumnSplit):
    """Whole groups test, and other whole groups validate."""

    uses = "groups"

    def held(self, table: Table, fraction: float, rng: np.random.RandomState) -> np.ndarray:
        assert table.groups is not None
        return whole_groups(table.groups, distinct_rows(table.values)[1], table.row_weights, fraction, rng)


@dataclass(frozen=True)
class FileSplit:
    """The test rows are those of another file, which has the table's columns."""

    path: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    """Those of the table's own file."""

    def __post_init__(self) -> None:
        if not self.path:
            raise UserError("split=file needs the file of the test rows", "Give it with split.path=FILE")

    def __call__(self, table: Table, test_fraction: float, rng: np.random.RandomState) -> Partition:
        rows = read_like(Path(str(self.path)), self.options, table.schema, unseen_labels=True).table.values
        ranks = distinct_rows(np.vstack([rows, table.values]))[1]
        if copies := int(np.isin(ranks[: len(rows)], ranks[len(rows) :]).sum()):
            log.warning("The dataset has copies of %s in %s.", counted(copies, "test row"), self.path)
        return RandomSplit()(table, 0, rng)._replace(test=rows)


class Parts(NamedTuple):
    split: Split
    test: np.ndarray
    """Rows in the table's own units, as are the `unshifted` ones, which were kept back from training."""
    unshifted: np.ndarray
    table: Table
    """As any screen left it."""


def split_by(
    splitter: Splitter,
    table: Table,
    test_fraction: float,
    rng: np.random.RandomState,
    unshifted: float = 0.0,
    screen: Callable[[Table], Table] | None = None,
) -> Parts:
    """Rows with no weight are in no part. A `screen` takes the weight off rows that would spoil a fit."""
    if screen and isinstance(splitter, RandomSplit):
        table, screen = screen(table), None
    used = np.flatnonzero(table.row_weights > 0)
    usable = table.take(used)
    train, validation, test, learning = _checked(splitter(usable, test_fraction, rng), usable)
    if screen:  # Test rows that have shifted may well lie far out, so it must not see them.
        table = screen(replace(table, weights=np.isin(np.arange(len(table)), used[learning]).astype(float)))
        kept = table.row_weights[used] > 0
        train, validation, learning = (part[kept[part]] for part in (train, validation, learning))
    kept_back = train[RandomSplit()(usable.take(train), unshifted, rng).test] if unshifted else train[:0]
    train, learning = (part[~np.isin(part, kept_back)] for part in (train, learning))
    if len(train) < 2 or not len(validation):
        raise UserError(
            f"The split leaves {len(train)} rows to train on and {len(validation)} to validate",
            "Give more rows, or hold out fewer: a fit needs at least 2 and 1",
        )
    keys = np.arange(len(learning))
    if table.origin:  # A user's equal rows are merged within each part.
        parts = [usable.values[learning], np.isin(learning, validation)]
        parts += [] if table.strata is None else [table.strata[used[learning]]]
        keys = _by_first_place(distinct_rows(np.column_stack(parts))[1])
    places = np.full(len(table), -1)
    places[used[learning]] = keys
    firsts = used[learning[np.unique(keys, return_index=True)[1]]]
    train, validation = (pd.unique(places[used[part]]) for part in (train, validation))
    split = Split.of(table, firsts, np.bincount(keys).astype(float), train, validation, places)
    return Parts(split, test if test.ndim == 2 else usable.values[test], usable.values[kept_back], table)


def _by_first_place(keys: np.ndarray) -> np.ndarray:
    """The keys, numbered from 0 in the order in which they first occur."""
    return pd.factorize(keys)[0]


def _checked(partition: Partition, table: Table) -> tuple[np.ndarray, ...]:
    """Positions in place of any masks, and with the order filled in."""
    remedy = (
        "Make it return drsl_cli.contracts.Partition(train, validation, test), with positions in the table"
    )
    try:
        train, validation, test, order = Partition(*partition)
        everywhere = np.arange(len(table))
        train, validation = everywhere[train], everywhere[validation]
        test = np.asarray(test, np.float64) if np.ndim(test) == 2 else everywhere[test]
    except (IndexError, TypeError) as error:
        raise UserError(f"The split gave no partition of the {len(table):,} rows ({error})", remedy) from None
    if test.ndim == 2 and test.shape[1] != table.values.shape[1]:
        raise UserError(f"The split gave test rows of {test.shape[1]} columns, unlike the table's", remedy)
    taken = np.concatenate([train, validation, test if test.ndim == 1 else train[:0]])
    if repeated := len(taken) - len(np.unique(taken)):
        raise UserError(f"The split uses {repeated:,} of the rows twice", "Give each row to one part at most")
    return train, validation, test, np.concatenate([train, validation]) if order is None else order
