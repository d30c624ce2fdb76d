"""From a number of the smooth density to a value that its column can hold."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class PossibleValues:
    low: float
    high: float
    decimals: int | None = None
    step: float = 0.0
    """With `decimals`: the values lie so many units of the last decimal apart."""
    knots: np.ndarray | None = None
    """(2, k), for a column in which many rows share a value: a rising map from the density's numbers to the
    column's values. It is flat over an interval that has each shared value's probability."""
    spike: float | None = None
    """A value, such as zero, that far more rows share than its neighbours."""
    pull: float = 0.0
    """A fill this near to the spike is the spike, which makes that as common in fills as in the column."""

    @property
    def span(self) -> tuple[float, float]:
        """Beyond this, every number of the density gives the same value."""
        if self.knots is None:
            return self.low, self.high
        margin = (self.high - self.low) / 100
        return min(self.low, self.knots[0, 1] - margin), max(self.high, self.knots[0, -2] + margin)

    def fill(self, numbers: np.ndarray) -> np.ndarray:
        numbers = numbers.clip(self.low, self.high)
        if self.spike is not None:
            numbers = np.where(np.abs(numbers - self.spike) <= self.pull, self.spike, numbers)
        return self._rounded(numbers)

    def draw(self, numbers: np.ndarray) -> np.ndarray:
        return self._rounded(numbers if self.knots is None else np.interp(numbers, *self.knots))

    def quantile(self, numbers: np.ndarray) -> np.ndarray:
        """Not rounded, since an interval between whole numbers covers more than its level."""
        if self.spike is not None and self.knots is not None:
            start, end = self.knots[0, self.knots[1] == self.spike][[0, -1]]
            on_spike = (numbers >= min(start, self.spike)) & (numbers <= max(end, self.spike))
            numbers = np.where(on_spike, self.spike, numbers)
        return numbers.clip(self.low, self.high)

    def _rounded(self, numbers: np.ndarray) -> np.ndarray:
        numbers = numbers.clip(self.low, self.high)
        if self.decimals is None:
            return numbers
        units, origin = numbers * 10.0**self.decimals, np.rint(self.low * 10.0**self.decimals)
        return (origin + self.step * np.rint((units - origin) / self.step)) / 10.0**self.decimals + 0.0
