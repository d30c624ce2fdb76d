"""Weighted rows, and their split into training and validation rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from drsl_cli.dro.protocols import Sample
from drsl_cli.errors import UserError
from drsl_cli.tables.split import MIN_ROWS, hold_out

_HEAVY_SHARE = 0.05
_MEAN_COUNT_RANGE = (1.0, 1e6)
"""Counts on another scale are rescaled together, because k-means and the networks work in float32."""


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    """A new float64 array (rows,)."""
    if sample_weight is None:
        return np.ones(rows)
    weights = np.asarray(sample_weight).astype(np.float64)
    if weights.shape != (rows,):
        raise UserError(
            f"sample_weight has the shape {weights.shape}, for {rows} rows", "Give one weight for each row"
        )
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        raise UserError(
            f"sample_weight[{row}] is {weights[row]}", "Give finite weights, none of them negative"
        )
    if not weights.any():
        raise UserError("Every sample_weight is zero", "Give a positive weight to the rows that should count")
    if weights.max() > np.finfo(np.float64).max / rows:
        raise UserError("sample_weight is too large to add up", "Divide the weights by the largest")
    return weights


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """Equal rows merged into counts, and sorted.

    So a fit depends neither on the rows' order nor on whether a count came as a weight or as copies, and no
    validation row has a twin in training.
    """

    rows: np.ndarray
    counts: np.ndarray
    used: np.ndarray
    """Which of the given rows had a positive weight."""
    places: np.ndarray
    """The position in `rows` of each of those."""

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray) -> Self:
        used = weights > 0
        distinct, places = np.unique(rows[used], axis=0, return_inverse=True)
        if len(distinct) < MIN_ROWS:
            raise UserError(
                f"Too few distinct, complete rows have a positive weight (n_samples={len(distinct)})",
                f"Give at least {MIN_ROWS}",
            )
        counts = np.bincount(places.ravel(), weights[used])
        counts = counts / counts.mean() * counts.mean().clip(*_MEAN_COUNT_RANGE)
        return cls(distinct, counts, used, places.ravel())

    def split(self, seed: int, device: torch.device) -> tuple[Sample, Sample]:
        """A row that alone carries much of the weight always trains, since the model would miss it badly."""
        train, validation = hold_out(len(self.rows), np.random.RandomState(seed))
        order = np.concatenate([validation, train])
        heavy = self.counts[order] > max(_HEAVY_SHARE * self.counts.sum(), 2 * self.counts.mean())
        validation, train = np.split(order[np.argsort(heavy, kind="stable")], [len(validation)])
        return self._sample(train, device), self._sample(validation, device)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each distinct row, one for each given row; 0 for those left out."""
        spread = np.zeros(len(self.used))
        spread[self.used] = values[self.places]
        return spread

    def _sample(self, positions: np.ndarray, device: torch.device) -> Sample:
        counts = None if (self.counts == 1).all() else torch.from_numpy(self.counts[positions]).to(device)
        return Sample(torch.from_numpy(self.rows[positions]).to(device), counts)
