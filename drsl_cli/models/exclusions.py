"""Pairs of values that rule each other out, such as alive=yes and survived=0.

A model is smoothed, so it gives such a pair a small probability. Only the rows can say that it never occurs.
"""

import numpy as np

from drsl_cli.tables.table import Table

_LEAST_BY_CHANCE = 30
"""So many rows would have both values if their columns were independent."""
_MOST_VALUES = 50
"""Of a column of numbers."""
_MOST_PRODUCTS, _MOST_INDICATORS = 10**10, 2000
_BLOCK_CELLS = 2**21


def find_exclusions(table: Table, sample: np.ndarray, worth: float) -> np.ndarray:
    """(pairs, 4): a column and its value, and a later column and its value.

    The table counts as `worth` independent rows.
    Only the values that are commonest in a `sample` of each column are tried, which bounds the time.
    """
    columns, values = _commonest(table, sample)
    weights = table.row_weights * (worth / table.row_weights.sum())
    together, step = np.zeros((len(values),) * 2), _BLOCK_CELLS // max(len(values), 1)
    for start in range(0, len(table), step):
        has = (table.values[start : start + step, columns] == values).astype(np.float32)
        has *= np.sqrt(weights[start : start + step, None])
        together += has.T @ has
    # Gaps can hide a pair, so chance is reckoned among the rows that have both columns.
    members = (columns[:, None] == np.unique(columns)).astype(float)
    places, margins = members.nonzero()[1], together @ members
    totals = (members.T @ margins)[np.ix_(places, places)]
    by_chance = margins[:, places] * margins[:, places].T / np.maximum(totals, 1)
    first, second = np.nonzero(
        (together == 0) & (by_chance >= _LEAST_BY_CHANCE) & (columns[:, None] < columns)
    )
    return np.column_stack([columns[first], values[first], columns[second], values[second]])


def _commonest(table: Table, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values, in order."""
    found = [np.empty((0, 3))]
    for column, (field, cells) in enumerate(zip(table.schema.fields, sample.T, strict=True)):
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if field.has_states or len(values) <= _MOST_VALUES:
            found.append(np.column_stack([np.full(len(values), column), values, counts]))
    columns, values, counts = np.vstack(found).T
    most = min(int(np.sqrt(_MOST_PRODUCTS / len(table))), _MOST_INDICATORS)
    kept = np.sort(np.argsort(-counts, kind="stable")[:most])
    return columns[kept].astype(int), values[kept]
