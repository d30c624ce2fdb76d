"""Inverse Cholesky factors. On matrices this small, LAPACK spends most of its time around the arithmetic."""

import math

import numpy as np

from drsl_cli.compute.simd import cell, load, multiply_add, store
from drsl_cli.density.mixture.cpu.tiles import LANES, kernel


@kernel
def whiten(
    means: np.ndarray,
    covariances: np.ndarray,
    work: np.ndarray,
    log_scales: np.ndarray,
    whiteners: np.ndarray,
    centres: np.ndarray,
) -> None:
    """Fill in a `Stack`, by Gaussian elimination of [covariance | identity] in `work` (d, 2 * padded d)."""
    width, pitch = work.shape
    side = pitch // 2
    for component in range(len(means)):
        log_scale = -width / 2 * math.log(2 * math.pi)
        for row in range(width):
            for column in range(pitch):
                work[row, column] = 0.0
            for column in range(width):
                work[row, column] = covariances[component, row, column]
            work[row, side + row] = 1.0
        for pivot in range(width):
            variance = work[pivot, pivot]
            precision, here = 1 / variance if variance > 0 else np.nan, pivot * pitch
            for row in range(pivot + 1, width):
                factor, there = -precision * cell(work, here + row), row * pitch
                for at in range(row // LANES * LANES, side + pivot + 1, LANES):
                    line = multiply_add(factor, load(work, here + at, LANES), load(work, there + at, LANES))
                    store(work, there + at, line)
            root, centre = math.sqrt(precision), 0.0
            for column in range(width):
                whiteners[component, pivot, column] = root * cell(work, here + side + column)
            for column in range(pivot + 1):
                centre += whiteners[component, pivot, column] * means[component, column]
            centres[component, pivot] = centre
            log_scale += math.log(root)
        log_scales[component] = log_scale
