"""A surprise's rank among known ones, and how it goes on falling beyond the largest of them."""

from typing import Literal

import numpy as np

Tail = Literal["bounded", "logarithmic", "squared"]
"""How a model's surprise grows with a row's distance: as a network's, a Student t's or a Gaussian's."""

_LAST_ROWS = {"bounded": 10, "logarithmic": 30, "squared": 10}
_STEEPENING = 2.0
"""A Student t's surprise rises more steeply far out than among the last few ordinary rows. With this much
allowed for it, about 5% of real and of long-tailed files give a discovery at a rate of 5%."""
_DECIMALS = 8
"""Surprises that differ only by rounding errors are ties."""
_GROSS_LEVEL = 0.01
_GROSS_SHARE, _GROSS_ROWS = 0.03, 4
"""More than these are the table's nature. To leave them out would make every p-value too small."""


def tail_shares(
    values: np.ndarray, known: np.ndarray, weights: np.ndarray, independent: float, tail: Tail = "bounded"
) -> np.ndarray:
    """The share of `known` above each value, and half of those equal to it. They count as `independent`.

    The k-th largest of n has k / (n + 1), and the share is interpolated between them. Beyond the largest,
    ranks say only 1 / (n + 1), and no row of a long file could pass a false discovery rate. There the share
    falls as for an exponential tail whose scale is learnt from the last few rows. A `squared` one falls
    as a power, since a Gaussian squares the long tails of real rows.
    """
    values, known = values.round(_DECIMALS), known.round(_DECIMALS)
    points, places = np.unique(known, return_inverse=True)
    masses = np.bincount(places, weights / weights.sum())
    ranks = independent * (1 - masses.cumsum() + masses / 2) + 0.5
    shares = np.interp(values, points, ranks.clip(min=1), independent + 1, 1) / (independent + 1)
    count = min(_LAST_ROWS[tail], int(independent // 2))
    last = np.sort(known)[-1 - round(count * len(known) / independent) :]
    if tail == "squared" and last[0] > (origin := np.quantile(known, 0.25)):
        values, last = np.log(values.clip(min=last[0]) - origin), np.log(last - origin)
    if (reach := count * (last.mean() - last[0]) * (_STEEPENING if tail == "logarithmic" else 1)) > 0:
        shares *= (1 + (values - last[-1]).clip(min=0) / (reach + last[-1] - last[0])) ** -count
    return shares


def gross_limit(surprises: np.ndarray, independent: float, tail: Tail) -> float:
    """The surprise above which a few rows lie too far from all the others for chance, or else infinity."""
    ranked = np.sort(surprises)
    most = min(max(_GROSS_ROWS, int(_GROSS_SHARE * len(ranked))), len(ranked) // 4)
    for count in range(most, 0, -1):
        rest, first = ranked[:-count], ranked[-count:][:1]
        worth = independent * len(rest) / len(ranked)
        if tail_shares(first, rest, np.ones(len(rest)), worth, tail)[0] * independent < _GROSS_LEVEL:
            return float(min((rest[-1] + first[0]) / 2, 2 * rest[-1] - np.median(rest)))
    return np.inf
