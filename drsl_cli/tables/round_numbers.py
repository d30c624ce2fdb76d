"""Round numbers that a model may keep in place of one person's number."""

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from drsl_cli.tables.ranges import SHARED_ROWS

_DIGITS = 17
_STEPS_ASIDE = 3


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
