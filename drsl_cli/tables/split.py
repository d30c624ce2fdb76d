"""Splitting and standardising rows, with the draws that give the paper's own split at seed 7."""

from dataclasses import dataclass

import numpy as np

from drsl_cli.errors import UserError

VALIDATION_FRACTION = 0.2
MIN_ROWS = 3


@dataclass(frozen=True)
class Scaling:
    """The map between the data's own units and the standardised ones that a model sees."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, counts: np.ndarray | None = None) -> "Scaling":
        """Each column's mean and standard deviation (ddof 0). A constant column keeps a scale of 1."""
        # Powers of two divide exactly, and keep the squares of very large or small units in range.
        unit = np.ldexp(1.0, np.frexp(np.abs(rows).max(axis=0))[1] - 1)
        offsets = rows / unit
        origin = offsets[0].copy()
        offsets -= origin
        mean = np.average(offsets, axis=0, weights=counts)
        offsets -= mean
        deviation = np.sqrt(np.average(np.square(offsets, out=offsets), axis=0, weights=counts)) * unit
        return cls((origin + mean) * unit, np.where(deviation > 0, deviation, 1.0))

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) / self.scale

    def invert(self, rows: np.ndarray) -> np.ndarray:
        return rows * self.scale + self.mean


def split_off_test(count: int, fraction: float, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows to learn from, and of the test rows."""
    order = rng.permutation(count)
    kept = int((1 - fraction) * count)
    return order[:kept], order[kept:]


def hold_out(count: int, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the training rows and of the validation rows."""
    if count < MIN_ROWS:
        raise UserError(
            f"There {'is 1 sample' if count == 1 else f'are {count} samples'} to learn from",
            f"Give at least {MIN_ROWS} rows: two to train on and one to validate",
        )
    order = rng.permutation(count)
    held = max(int(VALIDATION_FRACTION * count), 1)
    return order[held:], order[:held]
