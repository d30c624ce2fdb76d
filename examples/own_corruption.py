"""A test of your own: an instrument that has lost its precision.

cd examples
PYTHONPATH=. drsl run +tests.extra.rounded._target_=own_corruption.Rounding +tests.extra.rounded.step=0.5
"""

from dataclasses import dataclass

import numpy as np


@dataclass
class Rounding:
    step: float = 0.25
    """In standard deviations."""

    def __call__(self, rows: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        offsets = rng.uniform(0, self.step, rows.shape[1])
        return np.round((rows - offsets) / self.step) * self.step + offsets
