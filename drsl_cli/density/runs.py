"""Runs of equal rows. Many draws of one row are asked for as such a run, and can share their costly part."""

import numpy as np


def starts_a_run(rows: np.ndarray) -> np.ndarray:
    """A mask (n,) of the rows that differ from the one before. A gap equals a gap."""
    is_new, gaps = np.ones(len(rows), bool), np.isnan(rows)
    is_new[1:] = ((rows[1:] != rows[:-1]) & ~(gaps[1:] & gaps[:-1])).any(axis=1)
    return is_new
