"""Round numbers that a model keeps in place of one person's value, such as a maximum, a cut or a median."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

SHARED_ROWS = 3
"""A number that at least so many rows have belongs to none of them, and may be stored as it is."""
_DIGITS = 17
_STEPS_ASIDE = 3


def outer_range(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Round numbers around the distinct, ascending `values`. An end that is shared, or zero, stays."""
    low, high = float(values[0]), float(values[-1])
    width = high / 10 - low / 10
    return (
        low if counts[0] >= SHARED_ROWS else _beyond(low, width, -1),
        high if counts[-1] >= SHARED_ROWS else _beyond(high, width, 1),
    )


def _beyond(end: float, width: float, direction: int) -> float:
    """The next round number strictly past `end`, which keeps its sign."""
    if end == 0:
        return 0.0
    step = Decimal(1).scaleb(math.floor(math.log10(min(abs(end) / 2, width or math.inf))))
    steps = (Decimal(repr(end)) / step).to_integral_value(ROUND_FLOOR if direction > 0 else ROUND_CEILING)
    largest = np.finfo(float).max
    return float(np.clip(float((steps + direction) * step), -largest, largest))


def between(low: float, high: float) -> float:
    """The roundest number strictly between the two, or `low` if they are neighbouring floats."""
    for step in _steps(max(abs(low), abs(high))):
        if low < (candidate := _multiple(low / 2 + high / 2, step, 0)) < high:
            return candidate
    return float(low)


def near_median(values: np.ndarray, counts: np.ndarray, bounds: tuple[float, float], *, whole: bool) -> float:
    """The median of the distinct, ascending `values` if it is shared, or else a round number near it.

    That is no value which few rows have. It lies above the first bound and up to the second, and is `whole`
    where such a number is near.
    """
    total = np.cumsum(counts)
    first, middle, third = np.searchsorted(total, total[-1] * np.array([0.25, 0.5, 0.75]))
    median, unshared = float(values[middle]), set(values[counts < SHARED_ROWS].tolist())
    if median not in unshared:
        return median
    precision = (values[third] / 10 - values[first] / 10) or abs(median) / 10 or 1.0
    for step in _steps(max(precision, 1) if whole else precision):
        nearby = (_multiple(median, step, aside) for aside in range(-_STEPS_ASIDE, _STEPS_ASIDE + 1))
        if free := [own for own in nearby if bounds[0] < own <= bounds[1] and own not in unshared]:
            return min(free, key=lambda own: abs(own - median))
    return median


def _steps(largest: float) -> Iterator[Decimal]:
    """Falling powers of ten."""
    first = math.floor(math.log10(largest))
    return (Decimal(1).scaleb(first - digit) for digit in range(_DIGITS))


def _multiple(number: float, step: Decimal, aside: int) -> float:
    return float((round(Decimal(number) / step) + aside) * step)
