"""What is learnt from each numeric column alone: its two views, and the values that it can hold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drsl_cli.density.blend.answers.values import PossibleValues
from drsl_cli.density.blend.ensemble import Ensemble
from drsl_cli.density.blend.views import View

_TAIL = 0.02
_FENCE = 3.0
"""Values further beyond the tails than so many times the span between them do not set a column's scale."""
_WARP_ORIGINS = (0.0, 0.1, 0.5, 0.9, 1.0)
_WARP_UNITS = (0.1, 0.3, 1.0, 3.0, 30.0)
_WARP_POINTS = 1000
_MOST_DECIMALS = 6
_SHARED, _SPIKE = 0.03, 0.1
"""The share of the rows from which a value is shared by many, and from which it may be a spike."""
_SPIKE_HEIGHT = 3.0
_ANCHORS = 256
_MARGINAL_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class Marginal:
    """A column's distinct values, ascending, and the weight of the rows with each."""

    values: np.ndarray
    masses: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, counts: np.ndarray) -> "Marginal":
        seen = ~np.isnan(cells)
        values, places = np.unique(cells[seen], return_inverse=True)
        return cls(values, np.bincount(places, counts[seen]))

    @property
    def cumulative(self) -> np.ndarray:
        return self.masses.cumsum() / self.masses.sum()

    @property
    def is_whole(self) -> bool:
        return not (self.values % 1).any()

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
        return Marginal(self.values[span], self.masses[span])

    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation, which is 1 for a constant."""
        low, width = self.values[0], np.ptp(self.values)
        if not width:
            return low, 1.0
        unit = (self.values - low) / width
        mean = np.average(unit, weights=self.masses)
        return low + mean * width, np.sqrt(np.average((unit - mean) ** 2, weights=self.masses)) * width


def scaled_view(marginals: list[Marginal]) -> View:
    parameters = [(*marginal.tame.moments(), 0.0, 1.0) for marginal in marginals]
    return View(False, np.array(parameters).reshape(-1, 4).T.copy())


def warped_view(marginals: list[Marginal]) -> View:
    return View(True, np.array([_warp(marginal.tame) for marginal in marginals]).reshape(-1, 4).T.copy())


def _warp(marginal: Marginal) -> tuple[float, float, float, float]:
    """Of a few warps, that under which the column is likeliest as a Gaussian."""
    levels, deviation = (np.arange(_WARP_POINTS) + 0.5) / _WARP_POINTS, marginal.moments()[1]
    if np.ptp(marginal.quantiles(levels)) == 0:
        return marginal.quantiles((0.5,))[0], deviation, 0.0, 1.0
    points = _spread_quantiles(marginal, levels)
    grid = np.meshgrid(marginal.quantiles(_WARP_ORIGINS), deviation * np.array(_WARP_UNITS))
    origins, units = (axis.reshape(-1, 1) for axis in grid)
    scaled = (points - origins) / units
    warped = np.arcsinh(scaled)
    best = np.argmin(np.log(warped.std(axis=1) * units[:, 0]) + np.log1p(scaled**2).mean(axis=1) / 2)
    return origins[best, 0], units[best, 0], warped[best].mean(), warped[best].std()


def _spread_quantiles(marginal: Marginal, levels: np.ndarray) -> np.ndarray:
    """With each value's rows spread half way to its nearest neighbour.

    Left on one point, the rows at the top of a rating would reward the sharpest bend there, and the
    model's tail at the other end would reach thousands of times beyond the column.
    """
    places = np.searchsorted(marginal.cumulative, levels).clip(max=len(marginal.values) - 1)
    steps = np.pad(np.diff(marginal.values), 1, constant_values=np.inf)
    shares = marginal.masses[places] / marginal.masses.sum()
    within = ((marginal.cumulative[places] - levels) / shares).clip(0, 1)
    return marginal.values[places] + (0.5 - within) * np.minimum(steps[places], steps[places + 1])


def possible_values(marginal: Marginal) -> PossibleValues:
    """Its range, its precision and its spike. The rest depends on the fitted members."""
    values, masses = marginal.values, np.pad(marginal.masses, 1)
    possible = PossibleValues(float(values[0]), float(values[-1]))
    top = int(marginal.masses.argmax())
    stands_out = values[top] == 0 or masses[top + 1] >= _SPIKE_HEIGHT * max(masses[top], masses[top + 2])
    if stands_out and masses[top + 1] >= _SPIKE * masses.sum():
        possible = replace(possible, spike=float(values[top]))
    for decimals in range(_MOST_DECIMALS + 1):
        units = np.rint(values * 10.0**decimals)
        if np.abs(units).max() < 2**53 and (units / 10.0**decimals == values).all():
            step = max(np.gcd.reduce(np.diff(units.astype(np.int64))), 1)
            return replace(possible, decimals=decimals, step=float(step))
    return possible


def with_knots(
    possible: PossibleValues, marginal: Marginal, ensemble: Ensemble, column: int, rng: np.random.Generator
) -> PossibleValues:
    """Give each value that many rows share the interval of the density that has its probability."""
    if marginal.masses.max() < max(_SHARED * marginal.masses.sum(), 3 * marginal.masses.min()) and (
        len(marginal.values) > 1 / _SHARED
    ):
        return possible
    places = np.arange(len(marginal.values))
    if len(places) > _ANCHORS:
        places = np.union1d(np.searchsorted(marginal.cumulative, np.arange(_ANCHORS) / _ANCHORS), places[-2:])
    levels = np.column_stack([np.append(0.0, marginal.cumulative)[places], marginal.cumulative[places]])
    draws = np.sort(_marginal_draws(ensemble, column, rng))
    numbers = draws[np.rint(levels.ravel() * (len(draws) - 1)).astype(int)]
    return replace(possible, knots=np.array([numbers, marginal.values[places].repeat(2)]))


def _marginal_draws(ensemble: Ensemble, column: int, rng: np.random.Generator) -> np.ndarray:
    ladder = ensemble.chances.cumsum()
    components = np.searchsorted(ladder[:-1], (np.arange(_MARGINAL_DRAWS) + 0.5) / _MARGINAL_DRAWS)
    draws = []
    for members, span in zip(ensemble.sets, ensemble.spans, strict=True):
        own = components[(components >= span.start) & (components < span.stop)] - span.start
        noise = np.sqrt(members.scatters[own, column, column]) * rng.standard_t(members.freedom[own])
        draws.append(members.view.backward(members.centres[own, column] + noise, column))
    return np.concatenate(draws).clip(-np.finfo(float).max / 4, np.finfo(float).max / 4)
