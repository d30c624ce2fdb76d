"""From a number of a smooth density to a value that its column can hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

_SLACK = 0.25
"""A draw may always lie this share of the column's range from its row's best guess."""


@dataclass(frozen=True, eq=False)
class PossibleValues:
    low: float
    high: float
    """Round numbers around the training rows' values."""
    floor: float = -np.inf
    ceiling: float = np.inf
    """No answer passes these."""
    decimals: int | None = None
    step: float = 0.0
    offset: float = 0.0
    """With `decimals`: in units of the last decimal, each value is `offset` plus a multiple of `step`."""
    knots: np.ndarray | None = None
    """(2, k), for a column with common values: a piecewise linear quantile map from the density's numbers to
    the column's values. Each common value gets a flat piece, whose probability is that value's frequency."""
    point_mass: float | None = None
    """A value, such as zero, that far more rows share than its neighbours."""
    snap_radius: float = 0.0
    """A fill within this distance of the point mass becomes it, so that fills have it as often as rows do."""
    gain: float = 1.0
    """Any other fill has its distance from the point mass multiplied by this."""
    is_warped_beyond: bool | None = None
    """Whether the warped view or the scaled one answers for a row in which this column is out of range."""

    @property
    def smooth(self) -> "PossibleValues":
        """With the same bounds, and any number between them."""
        return replace(self, decimals=None, knots=None, snap_radius=0.0)

    @property
    def span(self) -> tuple[float, float]:
        """Beyond this, every number of the density gives the same value."""
        if self.knots is None:
            return self.floor, self.ceiling
        first, last = self.knots[0, [0, -1]] - self.knots[1, [0, -1]]
        return self.floor + min(first, 0), self.ceiling + max(last, 0)

    @property
    def sign_bounds(self) -> tuple[float, float]:
        """The floor or the ceiling that only keeps a column from zero. The other is infinite."""
        return (
            self.floor if 0 < self.floor < self.low else -np.inf,
            self.ceiling if self.high < self.ceiling < 0 else np.inf,
        )

    def window(self, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The plausible values in rows with these best guesses, which are NaN for an empty row.

        That is the column's range, and more for a row whose guess lies near an end or beyond it.
        """
        guesses = guesses.clip(self.floor, self.ceiling)
        slack = _SLACK * self.high - _SLACK * self.low + np.abs(guesses - guesses.clip(self.low, self.high))
        # A column of one sign nears zero by ratios.
        below = np.maximum(guesses - slack, guesses / 2) if self.low > 0 else guesses - slack
        above = np.minimum(guesses + slack, guesses / 2) if self.high < 0 else guesses + slack
        return np.fmin(self.low, below).clip(min=self.floor), np.fmax(self.high, above).clip(max=self.ceiling)

    def fill(self, numbers: np.ndarray) -> np.ndarray:
        if self.point_mass is not None:
            near = np.abs(numbers.clip(self.floor, self.ceiling) - self.point_mass) <= self.snap_radius
            numbers = np.where(near, self.point_mass, numbers + (self.gain - 1) * (numbers - self.point_mass))
        return self._rounded(numbers, self.floor, self.ceiling)

    def mapped(self, numbers: np.ndarray) -> np.ndarray:
        """Through the knots. Beyond the last one, a number keeps its distance from it."""
        if self.knots is None:
            return numbers
        return np.interp(numbers, *self.knots) + (numbers - numbers.clip(*self.knots[0, [0, -1]]))

    def percentile(self, numbers: np.ndarray) -> np.ndarray:
        """From quantiles of the density, those of the column's values."""
        return self._rounded(self.mapped(numbers), self.floor, self.ceiling)

    def quantile(self, numbers: np.ndarray) -> np.ndarray:
        """Not rounded, since an interval between whole numbers covers more than its level."""
        if self.point_mass is not None:
            start, end = self._on_mass
            numbers = np.where((numbers >= start) & (numbers <= end), self.point_mass, numbers)
        return numbers.clip(self.floor, self.ceiling)

    def sources(self, values: np.ndarray) -> np.ndarray:
        """(2, n): the least and the greatest number whose `quantile` is each value."""
        least, greatest = np.where(values == self.point_mass, self._on_mass[:, None], values)
        least[values <= self.floor], greatest[values >= self.ceiling] = -np.inf, np.inf
        return np.array([least, greatest])

    @property
    def _on_mass(self) -> np.ndarray:
        """The interval of the density's numbers that the knots map to the point mass."""
        knots = () if self.knots is None else self.knots[0, self.knots[1] == self.point_mass]
        return np.sort([self.point_mass or 0.0, *knots])[[0, -1]]

    def draw(self, numbers: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """For draws that are `mapped`. Long tails keep a fit robust, but would give absurd values, so a
        draw that leaves its row's window is folded back into it. Clipping would pile them up on its ends."""
        low, high = self.window(guesses)
        first, last = (np.nan, np.nan) if self.knots is None else self.knots[1, [0, -1]]
        # A bound that is also a knot is a value on which real rows pile up.
        numbers = numbers.clip(
            first if first == self.floor else -np.finfo(float).max,
            last if last == self.ceiling else np.finfo(float).max,
        )
        ends = numbers.clip(low, high)
        if len(out := np.flatnonzero(numbers != ends)):
            excess, depth = numbers[out] - ends[out], _SLACK * high[out] - _SLACK * low[out]
            if self.low > 0 or self.high < 0:
                depth = np.minimum(depth, np.abs(ends[out]))
            ends[out] -= excess / (np.abs(excess) + depth) * depth
        return self._rounded(ends, low, high)

    def _rounded(self, numbers: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
        if self.decimals is None:
            return numbers.clip(low, high)
        scale = 10.0**self.decimals
        steps, first, last = (
            (np.asarray(part) * scale - self.offset) / self.step
            for part in (numbers.clip(low, high), low, high)
        )
        steps = np.rint(steps).clip(np.ceil(first - 1e-6), np.floor(last + 1e-6))
        return (self.offset + self.step * steps) / scale + 0.0


def drawn_cells(
    columns: Mapping[int, PossibleValues],
    rows: np.ndarray,
    drawn: np.ndarray,
    guess: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """`drawn`, with possible values in the gaps of `rows`. `guess` fills rows, and is asked only about those
    whose draws leave a column's range."""
    gaps, strays = np.isnan(rows), np.zeros(len(rows), bool)
    for position, possible in columns.items():
        cells = drawn[gaps[:, position], position] = possible.mapped(drawn[gaps[:, position], position])
        cells = cells.clip(possible.floor, possible.ceiling)
        strays[gaps[:, position]] |= (cells < possible.low) | (cells > possible.high)
    guesses = rows.copy()
    if (strays := strays & ~gaps.all(axis=1)).any():
        guesses[strays] = guess(rows[strays])
    for position, possible in columns.items():
        own = gaps[:, position]
        drawn[own, position] = possible.draw(drawn[own, position], guesses[own, position])
    return drawn
