"""What is learnt from one numeric column alone: its distribution, its bounds and its precision."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.privacy import COMMON_SHARE, copies
from drsl_cli.tables.ranges import SHARED_ROWS, outer_range

_SPIKE_SHARE = 0.1
"""The share of the rows from which a value may be a spike."""
BLURRED = 4
"""A model keeps the mean of so many values in place of one that a single row has."""
_SPIKE_HEIGHT = 3.0
_TAIL = 0.02
_FENCE = 3.0
"""Values further beyond the tails than so many times the span between them do not set a column's scale."""
_MOST_DECIMALS = 6
_RATING_VALUES = 12
_REACH = 1e6
"""With no bound, answers stop so many times the column's range beyond it, or so many times nearer to zero
in a column of one sign. That only keeps them finite."""
_PILED_ROWS = 10
_PERCENTAGE = re.compile(r"%|percent(?!ile)|(?<![a-z])pct(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Marginal:
    """A column's distinct values, ascending, and the weight of the rows with each."""

    values: np.ndarray
    masses: np.ndarray
    rows: np.ndarray
    """How many rows have each."""

    @classmethod
    def of(cls, cells: np.ndarray, counts: np.ndarray) -> "Marginal":
        seen = ~np.isnan(cells)
        values, places = np.unique(cells[seen], return_inverse=True)
        return cls(values, np.bincount(places, counts[seen]), np.bincount(places, copies(counts)[seen]))

    @property
    def cumulative(self) -> np.ndarray:
        return self.masses.cumsum() / self.masses.sum()

    @property
    def is_whole(self) -> bool:
        return not (self.values % 1).any()

    @cached_property
    def shared(self) -> np.ndarray:
        """The values that belong to no single row."""
        return self.rows >= SHARED_ROWS

    def blurred_quantile(self, level: float) -> float:
        """The quantile if it is a shared value, and else the mean of a few values around it."""
        place = min(int(np.searchsorted(self.cumulative, level)), len(self.values) - 1)
        start = max(min(place - BLURRED // 2, len(self.values) - BLURRED), 0)
        return self.values[place] if self.shared[place] else self.values[start : start + BLURRED].mean()

    def quantiles(self, levels: np.ndarray | tuple[float, ...]) -> np.ndarray:
        return self.values[np.searchsorted(self.cumulative, levels).clip(max=len(self.values) - 1)]

    @cached_property
    def tame(self) -> "Marginal":
        """Without its wild values. Each tail loses at least one value, or a short column would have none."""
        low, high = self.quantiles((_TAIL, 1 - _TAIL))
        if len(self.values) > 4:
            low, high = np.clip([low, high], self.values[1], self.values[-2])
        if low == high:
            low, high = np.quantile(self.values, (_TAIL, 1 - _TAIL), method="nearest")
        kept = np.abs(self.values - self.values.clip(low, high)) <= _FENCE * (high - low)
        span = slice(kept.argmax(), len(kept) - kept[::-1].argmax())  # A view, which takes no memory.
        return Marginal(self.values[span], self.masses[span], self.rows[span])

    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation, which is 1 for a constant."""
        low, width = self.values[0], np.ptp(self.values)
        if not width:
            return low, 1.0
        unit = (self.values - low) / width
        mean = np.average(unit, weights=self.masses)
        return low + mean * width, np.sqrt(np.average((unit - mean) ** 2, weights=self.masses)) * width


def possible_values(marginal: Marginal, name: str) -> PossibleValues:
    """Its range, its bounds, its precision and its spike. The rest depends on the fitted model."""
    values, masses = marginal.values, np.pad(marginal.masses, 1)
    low, high = outer_range(values, marginal.shared * SHARED_ROWS)
    mirrored = Marginal(-values[::-1], marginal.masses[::-1], marginal.rows[::-1])
    floor, ceiling = -_ceiling(mirrored, -high, -low) + 0.0, _ceiling(marginal, low, high)
    if _is_rating(marginal):
        floor, ceiling = low, high
    if values[0] >= 0 and (full := _full_scale(marginal, name)):
        ceiling = min(ceiling, full)
    possible = PossibleValues(max(low, floor), min(high, ceiling), floor, ceiling)
    top = int(marginal.masses.argmax())
    stands_out = values[top] == 0 or masses[top + 1] >= _SPIKE_HEIGHT * max(masses[top], masses[top + 2])
    if stands_out and marginal.shared[top] and masses[top + 1] >= _SPIKE_SHARE * masses.sum():
        possible = replace(possible, spike=float(values[top]))
    for decimals in range(_MOST_DECIMALS + 1):
        units = np.rint(values * 10.0**decimals)
        if np.abs(units).max() < 2**53 and (units / 10.0**decimals == values).all():
            # The step between a few values that single rows have would give them away.
            telling = len(values) <= BLURRED and not marginal.shared.all()
            step = 1 if telling else max(np.gcd.reduce(np.diff(units.astype(np.int64))), 1)
            return replace(possible, decimals=decimals, step=float(step), offset=float(units[0] % step))
    return possible


def _is_rating(marginal: Marginal) -> bool:
    """Its few values start or end where scales do, so even a rare end is a bound."""
    first, last = marginal.values[[0, -1]]
    is_scale = first in (0, 1, -last) or (first > 0 and last in (5, 7, 10))
    return is_scale and len(marginal.values) <= _RATING_VALUES and marginal.shared.mean() > 0.5


def _ceiling(marginal: Marginal, low: float, high: float) -> float:
    """A value on which rows pile up, zero for negative numbers, or else a far limit."""
    rows = marginal.rows
    is_common = rows[-1] >= max(COMMON_SHARE * rows.sum(), _PILED_ROWS)
    if is_common or rows[-1] >= _SPIKE_HEIGHT * (rows[-BLURRED - 1 : -1].max(initial=0) + 1):
        return high
    return high / _REACH if high <= 0 else min(high + _REACH * (high - low), np.finfo(float).max)


def _full_scale(marginal: Marginal, name: str) -> float | None:
    """1 for a proportion and 100 for a percentage: its name says so, or its values crowd up to that."""
    top, near = marginal.values[-1], marginal.quantiles((0.95,))[0]
    for full in (1.0, 100.0):
        if top <= full and (full - top <= (top - near) / 2 or (full == 100 and _PERCENTAGE.search(name))):
            return full
    return None
