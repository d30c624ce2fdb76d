"""The G² test of conditional independence."""

import numpy as np
from scipy.special import chdtrc, gammaln

_ROUNDING = 1e-6


def log_p_values(statistic: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The log of the chi-squared tail, finite however small. A test with no freedom has a p-value of 1."""
    tail = np.where(freedom > _ROUNDING, chdtrc(freedom, statistic), 1.0)
    result = np.log(np.maximum(tail, 1e-300))
    far = tail < 1e-300
    if far.any():
        # The first term of the incomplete gamma function's continued fraction.
        a, x = freedom[far] / 2, statistic[far] / 2
        result[far] = a * np.log(x) - x - gammaln(a) - np.log(x - a + 1)
    return result
