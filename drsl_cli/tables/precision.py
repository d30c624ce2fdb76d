"""Numbers of other types as float64, with the values that they would have in a CSV file."""

from collections.abc import Collection

import numpy as np

LARGEST_EXACT = 2**53
"""Beyond this, float64 cannot tell neighbouring whole numbers apart."""

_POWERS = np.array([float(10**power) for power in range(23)])  # The powers of ten that float64 holds exactly.


def is_narrow(dtype: object) -> bool:
    return getattr(dtype, "kind", "") == "f" and getattr(dtype, "itemsize", 8) < 8


def widened(values: np.ndarray) -> np.ndarray:
    """The float32 -999.9 as -999.9, not -999.900024: each narrow float as the shortest decimal that gives it.

    Rounding to ever more digits is several times as fast as printing and parsing, which the rest get.
    """
    if not is_narrow(values.dtype):
        return values
    narrow = values.ravel()
    wide = narrow.astype(np.float64)
    pending = np.isfinite(wide) & (wide != 0)
    rows = np.flatnonzero((np.abs(wide) > 1e-13) & (np.abs(wide) < 1e6) & (values.dtype.itemsize == 4))
    exponents = np.floor(np.log10(np.abs(wide[rows]))).astype(int)
    for digits in range(6, 10):  # Six digits always survive in float32, and nine always identify one.
        scales = _POWERS[digits - 1 - exponents]
        rounded = np.rint(wide[rows] * scales) / scales
        found = rounded.astype(np.float32) == narrow[rows]
        wide[rows[found]], pending[rows[found]] = rounded[found], False
        rows, exponents = rows[~found], exponents[~found]
    wide[pending] = narrow[pending].astype(str).astype(np.float64)
    return wide.reshape(values.shape)


def are_exact(least: int | None, greatest: int | None) -> bool:
    """Whether float64 holds every whole number between these."""
    return max(-int(least or 0), int(greatest or 0)) <= LARGEST_EXACT


def are_long_codes(distinct: Collection[int], cells: int) -> bool:
    """Whether whole numbers are labels: float64 would change their digits, and they repeat or would merge."""
    rounded = set(map(float, distinct))
    return rounded != set(distinct) and (len(rounded) < len(distinct) or 2 * len(distinct) <= cells)
