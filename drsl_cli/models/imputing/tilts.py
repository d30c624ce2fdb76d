"""Fitting the tilts: conditional logistic regressions that tell known cells from the model's draws of them.

A *trial* is a row in which some known cells were hidden and drawn a few times. If the truth is the model
times exp(tilt), then the chance that a given one of the true row and its draws is the true one is the softmax
of their tilts, however few the draws (McFadden, 1978).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_ITERATIONS = 40


class Evidence(NamedTuple):
    """What the trials say about one column."""

    trials: np.ndarray
    """(n,): those in which a known cell of it was hidden."""
    design: np.ndarray
    """(n, features)."""
    statistics: np.ndarray
    """(n, 1 + draws, statistics): of the true value, and then of each draw."""
    precisions: np.ndarray
    """(features, statistics): of each coefficient's normal prior, or infinity for one that is 0."""
    repeats: float
    """The mean number of trials of a known cell. Together they count as one row."""


def tilts_of(design: np.ndarray, statistics: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """(n, k, M) for k values of each cell, under M sets of coefficients (features, statistics, M)."""
    return statistics @ np.tensordot(design, coefficients.astype(np.float32), 1)


def draw_coefficients(
    columns: Sequence[Evidence], weights: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Each column's (features, statistics, M), fitted under M sets of the trials' `weights` (trials, M).

    With the weights of a Bayesian bootstrap, and a prior that is centred on a draw from itself, each fit is
    nearly a draw from the posterior (Newton, Polson and Xu, 2021). The columns are fitted together, since a
    row's gaps are drawn together, and a tilt of one moves the others.
    """
    from scipy.optimize import minimize  # Late, since single fills need no optimiser.

    shapes = [(*column.precisions.shape, weights.shape[1]) for column in columns]
    centres = [
        rng.standard_normal(shape) / np.sqrt(column.precisions[..., None])
        for shape, column in zip(shapes, columns, strict=True)
    ]
    penalties = [np.nan_to_num(column.precisions, posinf=1.0) * column.repeats for column in columns]
    whiteners = list(map(_whiteners, columns, penalties))
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def unpacked(point: np.ndarray) -> list[np.ndarray]:
        parts = zip(whiteners, np.split(point, ends[:-1]), shapes, strict=True)
        return [_times(whitener, part.reshape(shape)) for whitener, part, shape in parts]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = unpacked(point)
        loss, gradients = _log_loss(columns, coefficients, weights)
        for penalty, own, centre, gradient in zip(penalties, coefficients, centres, gradients, strict=True):
            slopes = penalty[..., None] * (own - centre)
            loss += (slopes * (own - centre)).sum() / 2
            gradient += slopes
        return loss, np.concatenate(
            [_times(*pair).ravel() for pair in zip(whiteners, gradients, strict=True)]
        )

    weights = weights.astype(np.float32)
    options = {"maxiter": _ITERATIONS, "gtol": 0.03}
    return unpacked(minimize(objective, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options).x)


def _log_loss(
    columns: Sequence[Evidence], coefficients: Sequence[np.ndarray], weights: np.ndarray
) -> tuple[float, list[np.ndarray]]:
    """Of picking out the true rows, and its gradient in each column's coefficients."""
    tilts = np.zeros((len(weights), columns[0].statistics.shape[1], weights.shape[1]), np.float32)
    for column, own in zip(columns, coefficients, strict=True):
        tilts[column.trials] += tilts_of(column.design, column.statistics, own)
    tilts -= tilts.max(axis=1, keepdims=True)
    errors = np.exp(tilts)
    totals = errors.sum(axis=1)
    loss = float((weights * (np.log(totals) - tilts[:, 0])).sum(dtype=float))
    errors *= (weights / totals)[:, None]
    errors[:, 0] -= weights
    return loss, [
        np.tensordot(own.design.T, own.statistics.swapaxes(1, 2) @ errors[own.trials], 1) for own in columns
    ]


def _whiteners(column: Evidence, penalties: np.ndarray) -> np.ndarray:
    """(statistics, features, features): inverse square roots of the Hessian at 0, as a preconditioner."""
    free, design = np.isfinite(column.precisions).T[:, :, None], column.design.astype(float)
    hessians = np.array([(design.T * own) @ design for own in column.statistics.var(axis=1).T])
    hessians = hessians * free * free.swapaxes(1, 2) + penalties.T[:, :, None] * np.eye(len(penalties))
    values, vectors = np.linalg.eigh(hessians)
    return (vectors / np.sqrt(values)[:, None]) @ vectors.swapaxes(1, 2) * free


def _times(matrices: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return (matrices @ coefficients.swapaxes(0, 1)).swapaxes(0, 1)
