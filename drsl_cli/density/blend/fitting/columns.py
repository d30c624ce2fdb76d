"""Choosing the two views of each numeric column."""

import numpy as np

from drsl_cli.density.blend.views import View
from drsl_cli.density.marginal import Marginal
from drsl_cli.tables.ranges import SHARED_ROWS, outer_range

_WARP_ORIGINS = (0.0, 0.1, 0.5, 0.9, 1.0)
_WARP_UNITS = (0.1, 0.3, 1.0, 3.0, 30.0)
_WARP_POINTS = 1000
_LEVELS = (np.arange(_WARP_POINTS) + 0.5) / _WARP_POINTS
_LOG_UNIT = 1e-3
"""As a share of a column's small values: asinh is then their logarithm, and that of far smaller ones too."""
_LOG_PREFERENCE = 0.02
"""In nats for each row. The other warps have two more parameters, and gain about this by chance."""
_MANY_DECADES = 40.0
"""The ratio of the last decile of the sizes to the first. A normal column has 13, an exponential one 22."""


def views_of(marginals: list[Marginal]) -> list[View]:
    """The scaled view and the warped one. On a linear scale most rows of a column that spans many decades
    would be one point, so both views warp it."""
    marginals = list(map(_anonymous, marginals))
    wide = np.array([_spans_decades(marginal) for marginal in marginals], bool)
    warps = list(map(_warp, marginals, wide))
    scales = [(*marginal.tame.moments(), 0.0, 1.0) for marginal in marginals]
    warped, scaled = (np.array(parameters).reshape(-1, 4).T.copy() for parameters in (warps, scales))
    return [View(False, np.where(wide, warped, scaled), wide), View(True, warped, np.ones_like(wide))]


def _anonymous(marginal: Marginal) -> Marginal:
    """A mean and a spread would give away one or two cells, alone or beside a constant, so round numbers
    stand in for those."""
    if marginal.rows.sum() < SHARED_ROWS:
        ends = np.unique(outer_range(marginal.values, marginal.rows))
        return Marginal(ends, np.ones(len(ends)), np.full(len(ends), SHARED_ROWS))
    if marginal.rows[~marginal.shared].sum() >= SHARED_ROWS or marginal.shared.sum() != 1:
        return marginal
    (low, high), common = outer_range(marginal.values, marginal.rows), marginal.values[marginal.shared][0]
    cells = np.where(marginal.shared, common, np.where(marginal.values < common, low, high))
    return Marginal.of(cells, marginal.masses)


def _sizes(marginal: Marginal) -> Marginal:
    """The absolute values, but for zero."""
    kept = marginal.values != 0
    sizes, places = np.unique(np.abs(marginal.values[kept]), return_inverse=True)
    return Marginal(sizes, *(np.bincount(places, part[kept]) for part in (marginal.masses, marginal.rows)))


def log_unit(marginal: Marginal) -> float:
    """For a column that spans many decades, the unit of its warp, whose origin is 0. For any other, 0."""
    return _warp(marginal, True)[1] if _spans_decades(marginal) else 0.0


def _spans_decades(marginal: Marginal) -> bool:
    """The longest step is left out, since it may lead to a marker or to a cluster far from the rest."""
    if len((sizes := _sizes(marginal)).values) < 10:
        return False
    steps = np.diff(np.log(sizes.quantiles((0.1, 0.3, 0.5, 0.7, 0.9))))
    return bool(steps.sum() - steps.max() + np.median(steps) > np.log(_MANY_DECADES))


def _warp(marginal: Marginal, is_wide: bool) -> tuple[float, float, float, float]:
    """Of a few warps, that under which the column is likeliest as a Gaussian."""
    has_one_sign = marginal.values[0] > 0 or marginal.values[-1] < 0
    marginal = marginal if is_wide else marginal.tame
    deviation = marginal.moments()[1]
    if np.ptp(marginal.quantiles(_LEVELS)) == 0:
        return marginal.blurred_quantile(0.5), deviation, 0.0, 1.0
    points = _spread_quantiles(marginal, _LEVELS)
    small = _sizes(marginal).blurred_quantile(0.02)
    centres = [0.0] if is_wide else [marginal.blurred_quantile(level) for level in _WARP_ORIGINS]
    widths = small * np.logspace(-0.5, 2, 6) if is_wide else deviation * np.array(_WARP_UNITS)
    warps = [(origin, unit, 0.0) for unit in widths for origin in centres]
    if has_one_sign and (points.min() > 0 or points.max() < 0):
        warps.append((0.0, _LOG_UNIT * small, _LOG_PREFERENCE))
    origins, units, preferences = np.array(warps).T[:, :, None]
    scaled = (points - origins) / units
    warped = np.arcsinh(scaled)
    losses = np.log(warped.std(axis=1) * units[:, 0]) + np.log(np.hypot(1, scaled)).mean(axis=1)
    best = np.argmin(losses - preferences[:, 0])
    return origins[best, 0], units[best, 0], warped[best].mean(), warped[best].std()


def _spread_quantiles(marginal: Marginal, levels: np.ndarray) -> np.ndarray:
    """With each value's rows spread half way to its nearest neighbour.

    Left on one point, the rows at the top of a rating would reward the sharpest bend there, and the
    model's tail at the other end would reach thousands of times beyond the column.
    """
    places = np.searchsorted(marginal.cumulative, levels).clip(max=len(marginal.values) - 1)
    steps = np.pad(np.diff(marginal.values), 1, constant_values=np.inf)
    fractions = marginal.masses[places] / marginal.masses.sum()
    within = ((marginal.cumulative[places] - levels) / fractions).clip(0, 1)
    return marginal.values[places] + (0.5 - within) * np.minimum(steps[places], steps[places + 1])
