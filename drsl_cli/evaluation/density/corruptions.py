"""Corruptions of standardised test rows: the paper's two, three further shifts, and one of labels."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

_JITTER_RANGE = 0.2


@dataclass(frozen=True)
class GaussianNoise:
    """N(0, 1) noise, clipped to `amplitude` either way."""

    amplitude: float = 0.2

    def __call__(self, rows: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        return rows + rng.standard_normal(rows.shape).clip(-self.amplitude, self.amplitude)


@dataclass(frozen=True)
class Jitter:
    """In each row, a fraction of the columns (at least one) is set to U(-0.2, 0.2)."""

    fraction: float = 0.25

    def __call__(self, rows: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        width = rows.shape[1]
        changed = max(int(self.fraction * width), 1)
        columns = np.array([rng.choice(width, changed, replace=False) for _ in rows])
        jittered = rows.copy()
        np.put_along_axis(
            jittered, columns, rng.uniform(-_JITTER_RANGE, _JITTER_RANGE, columns.shape), axis=1
        )
        return jittered


class Subpopulation:
    """The tenth of the rows that lie furthest in a random direction count ten times."""

    def __call__(self, rows: np.ndarray, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
        reach = np.nan_to_num(rows) @ rng.standard_normal(rows.shape[1])
        counts = np.ones(len(rows))
        counts[np.argsort(reach)[-max(len(rows) // 10, 1) :]] = 10
        return rows, counts


class HeavyTails:
    """0.1 times Student's t with 3 degrees of freedom is added to every cell."""

    def __call__(self, rows: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        return rows + 0.1 * rng.standard_t(3, rows.shape)


class Drift:
    """One column reads half a standard deviation high. The columns take turns, row by row."""

    def __call__(self, rows: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        count, width = rows.shape
        return rows + 0.5 * np.eye(width)[np.arange(count) % width]


@dataclass(frozen=True)
class Flips:
    """Each label becomes another with the probability `fraction`, so a bit is turned over."""

    changes: ClassVar[str] = "labels"
    fraction: float = 0.05

    def __call__(self, rows: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        states = np.nan_to_num(rows).max(axis=0).clip(min=1).astype(int) + 1
        others = (rows + rng.randint(1, states, rows.shape)) % states
        return np.where(rng.random_sample(rows.shape) < self.fraction, others, rows)
