"""The continuous columns that add nothing to the ones before them."""

import numpy as np

from drsl_cli.tables.files.columns import Column
from drsl_cli.tables.spelling import quoted

MAX_CORRELATION = 0.98
COLLINEAR_RESIDUAL = 1e-8
"""The share of a column's variance left by the columns before it, below which they determine it."""
WILD_DISTANCE = 10
"""How far a wild value lies outside the middle 98% of its column, in widths of that range."""


def redundant_columns(columns: list[Column], rows: np.ndarray, *, keep_correlated: bool) -> dict[str, str]:
    """The reason for each name, judged on the `rows` that a mask marks."""
    reasons = {c.name: "constant in the complete rows" for c in columns if not np.ptp(c.numbers[rows])}
    varying = [column for column in columns if column.name not in reasons]
    if keep_correlated or not varying:
        return reasons
    return reasons | _determined(varying, _without_wild_rows(varying, rows))


def _without_wild_rows(columns: list[Column], rows: np.ndarray) -> np.ndarray:
    """A single row of 9999s would make every pair of columns look perfectly correlated."""
    tame = rows.copy()
    for column in columns:
        values = np.sort(column.numbers[rows])
        tail = max(len(values) // 100, 1)
        low, high = values[tail], values[-1 - tail]
        if reach := WILD_DISTANCE * (high - low):
            tame &= (low - reach <= column.numbers) & (column.numbers <= high + reach)
    return tame if 2 * tame.sum() > rows.sum() else rows


def _correlation(columns: list[Column], rows: np.ndarray) -> np.ndarray:
    """A column that is constant in these rows is correlated with no other."""
    scaled = np.empty((len(columns), rows.sum()))
    for values, column in zip(scaled, columns, strict=True):
        values[:] = column.numbers[rows]
        values -= values[0]  # Exact for a constant column, and takes a large offset out of the sums.
        values -= values.mean()
        values /= np.linalg.norm(values) or 1
    correlation = scaled @ scaled.T
    np.fill_diagonal(correlation, 1)
    return correlation


def _determined(columns: list[Column], rows: np.ndarray) -> dict[str, str]:
    correlation = _correlation(columns, rows)
    residual = correlation.copy()
    kept: list[int] = []
    reasons = {}
    for j, column in enumerate(columns):
        twin = max(kept, key=np.abs(correlation[j]).__getitem__, default=None)
        if twin is not None and abs(correlation[j, twin]) > MAX_CORRELATION:
            same = np.array_equal(column.numbers[rows], columns[twin].numbers[rows])
            relation = "a duplicate of" if same else f"correlated {correlation[j, twin]:.3f} with"
            reasons[column.name] = f"{relation} {quoted(columns[twin].name)}"
        elif residual[j, j] > COLLINEAR_RESIDUAL:
            kept.append(j)
            residual -= np.outer(residual[j], residual[j] / residual[j, j])
        elif rows.sum() > 2 * len(kept):  # With fewer rows, any column is such a combination.
            reasons[column.name] = "collinear: a linear combination of the columns before it"
    return reasons
