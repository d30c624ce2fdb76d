"""The coordinates in which a member sees the numeric columns: scaled, or warped and scaled."""

from dataclasses import dataclass

import numpy as np

FARTHEST = 1e100
"""Coordinates stop here, so that their squares are finite."""
_STEEPEST = 300.0
"""sinh of this, times any unit, is finite."""
_WIDEST = 2.0
"""Given a wild cell a gap can be anything, which is no reason to guess the largest value."""


@dataclass(frozen=True, eq=False)
class View:
    """z = (f((x - origin) / unit) - centre) / spread in each column. f is asinh if `warped`, else nothing."""

    warped: bool
    parameters: np.ndarray
    """(4, d): origin, unit, centre and spread."""

    def forward(self, numbers: np.ndarray) -> np.ndarray:
        origin, unit, centre, spread = self.parameters
        with np.errstate(over="ignore"):
            scaled = ((numbers - origin) / unit).clip(-FARTHEST, FARTHEST)
        return ((np.arcsinh(scaled) if self.warped else scaled) - centre) / spread

    def backward(self, coordinates: np.ndarray, columns: np.ndarray | int) -> np.ndarray:
        """`columns` says which column each coordinate is of, and broadcasts against them."""
        origin, unit, centre, spread = self.parameters[:, columns]
        scaled = coordinates * spread + centre
        with np.errstate(over="ignore"):
            return (_sinh(scaled) if self.warped else scaled) * unit + origin

    def between(self, coordinates: np.ndarray, offsets: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The mean of a warped view's `backward` at `coordinates` plus and minus `offsets`."""
        origin, _, _, spread = self.parameters[:, columns]
        growth = np.exp(np.minimum(offsets * spread, _WIDEST))
        return (self.backward(coordinates, columns) - origin) * ((growth + 1 / growth) / 2) + origin

    def log_slopes(self, numbers: np.ndarray) -> np.ndarray:
        """log dz/dx of each cell, and 0 in a gap."""
        origin, unit, _, spread = self.parameters
        logs = -np.log(unit * spread)
        if self.warped:
            with np.errstate(over="ignore"):
                logs = logs - np.log1p(((numbers - origin) / unit).clip(-FARTHEST, FARTHEST) ** 2) / 2
        return np.where(np.isnan(numbers), 0.0, logs)

    def column(self, position: int) -> "View":
        return View(self.warped, self.parameters[:, [position]])


def _sinh(values: np.ndarray) -> np.ndarray:
    """Several times faster than numpy's, and as exact in absolute terms."""
    growth = np.exp(values.clip(-_STEEPEST, _STEEPEST))
    return (growth - 1 / growth) / 2
