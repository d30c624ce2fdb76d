"""Contingency tables of two columns of codes, for the detectors of dependent columns."""

import numpy as np


def contingency_table(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """The weight of the rows that have each pair of codes. A row with a negative code, a gap, is left out.

    Examples
    --------
    >>> contingency_table(np.array([0, 0, 1, -1]), np.array([1, 1, 0, 0]), np.ones(4), (2, 2)).tolist()
    [[0.0, 2.0], [1.0, 0.0]]
    """
    both = (first >= 0) & (second >= 0)
    pairs = np.ravel_multi_index((first[both], second[both]), shape)
    return np.bincount(pairs, weights[both], shape[0] * shape[1]).reshape(shape)


def function_of_first(table: np.ndarray) -> np.ndarray | None:
    """The second column's code for each of the first's, or None if some code occurs beside several.

    A code of the first column that occurs beside none gets -1.
    """
    partners = np.count_nonzero(table, axis=1)
    return None if (partners > 1).any() else np.where(partners > 0, table.argmax(axis=1), -1)
