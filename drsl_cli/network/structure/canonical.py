"""An order of a table's columns that does not depend on the order in which they, or the rows, came."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drsl_cli.network.data import DiscreteData
from drsl_cli.tables.schema import numbered


def canonical_order(data: DiscreteData, weights: np.ndarray) -> np.ndarray:
    """By name, or by content if the columns are only numbered."""
    if data.names != numbered(len(data.names)):
        return np.argsort(_ranks(data.names))
    used = weights > 0
    columns, proportions = data.codes[used].T.astype(np.int64) + 1, weights[used] / weights.sum()
    ranks = _refined(_ranks(data.states), columns, proportions)
    # Columns that still tie are interchangeable. Putting one first may break the ties among others.
    while (tied := np.bincount(ranks) > 1).any():
        first = np.flatnonzero(ranks == tied.argmax())[0]
        ranks = _refined(
            _ranks((2 * ranks - (np.arange(len(ranks)) == first)).tolist()), columns, proportions
        )
    return np.argsort(ranks)


def _refined(ranks: np.ndarray, columns: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Colour refinement: tell columns apart by their counts, and by the rows in which their states occur."""
    marks = np.random.default_rng(0).integers(2**20, size=(len(columns), columns.max() + 1))
    while True:
        # A sum of integers, which is the same in any order.
        row_marks = np.sin(sum(marks[rank, column] for rank, column in zip(ranks, columns, strict=True)))
        sums = (
            [np.bincount(column, each) for each in (proportions, proportions * row_marks)]
            for column in columns
        )
        finer = _ranks([(rank, *np.ravel(own).round(10)) for rank, own in zip(ranks, sums, strict=True)])
        if finer.max() == ranks.max():
            return ranks
        ranks = finer


def _ranks(keys: Sequence[Any]) -> np.ndarray:
    rank_of = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return np.array([rank_of[key] for key in keys])
