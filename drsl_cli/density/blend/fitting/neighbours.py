"""What a component takes from its neighbours, where its own rows never show a column.

EM cannot move a parameter that no row informs. So without this, a column that is never recorded in some
region would get its overall mean or its commonest label there, and not that of the nearest rows.
"""

import numpy as np

_SEARCHED_ROWS = 1000
_NEAREST_ROWS = 5
_TOUCHING = 1e-3
"""A squared distance within which all neighbours are equally near."""
_MOST_BORROWED = 0.98
"""The marginal keeps a share of each prior, so that no state is impossible."""


def filled_from_nearest(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The points (k, d), with each gap set to the median of the nearest rows that have its column."""
    gaps, filled = np.isnan(points), np.nan_to_num(points)
    if not gaps.any():
        return filled
    rows = rows[:: -(-len(rows) // _SEARCHED_ROWS)]
    own, known, cells = (~gaps).astype(float), ~np.isnan(rows), np.nan_to_num(rows)
    squares = filled**2 @ known.T + own @ (cells**2).T - 2 * filled @ cells.T
    # Two standardised cells differ by a square of 2 on average, which stands in where a row has a gap.
    distances = squares + 2 * own @ ~known.T
    for column in np.flatnonzero(gaps.any(axis=0) & (known.sum(axis=0) >= _NEAREST_ROWS)):
        lacking, donors = np.flatnonzero(gaps[:, column]), np.flatnonzero(known[:, column])
        nearest = distances[lacking][:, donors].argpartition(_NEAREST_ROWS - 1)[:, :_NEAREST_ROWS]
        filled[lacking, column] = np.median(cells[donors[nearest], column], axis=1)
    return filled


def nearness(centres: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """For each member (k, k): weights that fall so fast with distance that the nearest components decide."""
    blocks = []
    for own in np.split(centres, sizes.cumsum()[:-1]):
        lengths = np.square(own).sum(axis=1)
        squares = np.abs(lengths[:, None] + lengths - 2 * own @ own.T) + _TOUCHING
        np.fill_diagonal(squares, np.inf)
        blocks.append(1 / np.square(np.square(squares)))
    return blocks


def label_priors(
    counts: np.ndarray, occupancy: np.ndarray, marginal: np.ndarray, near: list[np.ndarray]
) -> np.ndarray:
    """(states, C): the marginal, or the neighbours' `counts` as far as a component's rows lack the label."""
    lacking = (1 - counts.sum(axis=0) / occupancy).clip(0, 1) * _MOST_BORROWED
    borrowed, start = np.empty_like(counts), 0
    for block in near:
        own, start = slice(start, start + len(block)), start + len(block)
        borrowed[:, own] = counts[:, own] @ block
    borrowed += 1e-100 * marginal
    return lacking * borrowed / borrowed.sum(axis=0) + (1 - lacking) * marginal
