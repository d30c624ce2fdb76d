"""Standardising columns of numbers."""

from dataclasses import dataclass

import numpy as np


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

    @classmethod
    def identity(cls, columns: int) -> "Scaling":
        return cls(np.zeros(columns), np.ones(columns))

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) / self.scale

    def invert(self, rows: np.ndarray) -> np.ndarray:
        return rows * self.scale + self.mean
