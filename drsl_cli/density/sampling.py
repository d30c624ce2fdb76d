"""Choosing rows and components by their weights."""

import numpy as np


def starts_a_run(rows: np.ndarray) -> np.ndarray:
    """A mask (n,) of the rows that differ from the one before. A gap equals a gap.

    Many draws of one row are asked for as a run of equal rows, which can share their costly part.
    """
    is_new, gaps = np.ones(len(rows), bool), np.isnan(rows)
    is_new[1:] = ((rows[1:] != rows[:-1]) & ~(gaps[1:] & gaps[:-1])).any(axis=1)
    return is_new


def systematic(weights: np.ndarray, count: int) -> np.ndarray:
    """A systematic sample: `count` ascending indices, each as often as its weight says, to within one."""
    return np.searchsorted(weights.cumsum()[:-1] / weights.sum(), (np.arange(count) + 0.5) / count)


def categorical(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One index for each row of `weights`, which need not sum to 1."""
    totals = weights.cumsum(axis=1)
    return (totals[:, :-1] <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)
