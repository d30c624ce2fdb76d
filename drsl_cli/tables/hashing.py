"""Hashes of rows. Saved models rely on them, so they are the same on any machine and in any release."""

import hashlib

import numpy as np


def row_hashes(rows: np.ndarray) -> np.ndarray:
    """uint64 (n,). They see single precision, so a round trip through a text file changes none."""
    hashes = np.zeros(len(rows), np.uint64)
    for cells in rows.T:
        with np.errstate(over="ignore"):
            bits = (cells.astype(np.float32) + np.float32(0)).view(np.uint32)  # The sum turns -0 into 0.
        hashes += np.where(np.isnan(cells), np.uint32(2**32 - 1), bits)
        # One step of SplitMix64.
        hashes += np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return hashes


def table_digest(rows: np.ndarray) -> str:
    """Of all the rows together, in whatever order. It tells nothing of any one of them."""
    return hashlib.sha256(np.sort(row_hashes(rows)).astype("<u8").tobytes()).hexdigest()
