"""The continuous columns that add nothing to the ones before them."""

from collections.abc import Collection, Mapping

import numpy as np

from drsl_cli.tables.spelling import quoted
from drsl_cli.tables.wild import wild_cells

MAX_CORRELATION = 0.98
COLLINEAR_RESIDUAL = 1e-8
"""The share of a column's variance left by the columns before it, below which they determine it."""
FAR_DISTANCE = 10
"""A value sways a correlation from this far outside the middle 98% of its column, in widths of that."""


def redundant_columns(
    columns: Mapping[str, np.ndarray], rows: np.ndarray, spared: Collection[str]
) -> dict[str, str]:
    """The reason for each name, judged on the `rows` that a mask marks."""
    reasons = {
        name: "constant in the complete rows" for name, own in columns.items() if not np.ptp(own[rows])
    }
    varying = {name: own for name, own in columns.items() if name not in reasons}
    if varying.keys() <= set(spared):
        return reasons
    return reasons | _determined(varying, _without_far_rows(varying, rows), spared)


def _without_far_rows(columns: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """A few rows of 9999s would make every pair of columns look perfectly correlated."""
    tame = rows.copy()
    for column in columns.values():
        values = column[rows]
        near = ~wild_cells(values[:, None])[:, 0]
        ranked = np.sort(values[near])
        tail = max(len(ranked) // 100, 1)
        low, high = ranked[tail], ranked[-1 - tail]
        if reach := FAR_DISTANCE * (high - low):
            near &= (low - reach <= values) & (values <= high + reach)
        tame[rows] &= near
    return tame if 2 * tame.sum() > rows.sum() else rows


def _correlation(columns: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    """A column that is constant in these rows is correlated with no other."""
    scaled = np.empty((len(columns), rows.sum()))
    for values, column in zip(scaled, columns.values(), strict=True):
        values[:] = column[rows]
        values -= values[0]  # Exact for a constant column, and takes a large offset out of the sums.
        values -= values.mean()
        values /= np.linalg.norm(values) or 1
    correlation = scaled @ scaled.T
    np.fill_diagonal(correlation, 1)
    return correlation


def _determined(
    columns: Mapping[str, np.ndarray], rows: np.ndarray, spared: Collection[str]
) -> dict[str, str]:
    names, correlation = list(columns), _correlation(columns, rows)
    residual = correlation.copy()
    kept: list[int] = []
    reasons = {}
    for j, name in enumerate(names):
        twin = max(kept, key=np.abs(correlation[j]).__getitem__, default=None)
        if twin is not None and abs(correlation[j, twin]) > MAX_CORRELATION:
            same = np.array_equal(columns[name][rows], columns[names[twin]][rows])
            relation = "a duplicate of" if same else f"correlated {correlation[j, twin]:.3f} with"
            reasons[name] = f"{relation} {quoted(names[twin])}"
        elif residual[j, j] > COLLINEAR_RESIDUAL:
            kept.append(j)
            residual -= np.outer(residual[j], residual[j] / residual[j, j])
        elif rows.sum() > 2 * len(kept):  # With fewer rows, any column is such a combination.
            reasons[name] = "collinear: a linear combination of the columns before it"
    return {name: reason for name, reason in reasons.items() if name not in spared}
