"""The range of a column as a model may keep it, since a maximum is one person's value."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

SHARED_ROWS = 3
"""A number that at least so many rows have belongs to none of them, and may be stored as it is."""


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
