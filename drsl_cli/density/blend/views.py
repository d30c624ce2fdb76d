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
    """z = (f((x - origin) / unit) - centre) / spread in each column.

    f is asinh in the `curved` columns, and nothing in the others.
    With an origin of 0 and a unit far below the column's values, asinh is their logarithm.
    """

    warped: bool
    parameters: np.ndarray
    """(4, d): origin, unit, centre and spread."""
    curved: np.ndarray
    """(d,): every column if the view is `warped`, and otherwise those that span many decades."""

    def forward(self, numbers: np.ndarray) -> np.ndarray:
        (_, _, centre, spread), scaled = self.parameters, self._scaled(numbers)
        return (np.arcsinh(scaled, out=scaled, where=self.curved) - centre) / spread

    def backward(self, coordinates: np.ndarray, columns: np.ndarray | int) -> np.ndarray:
        """`columns` says which column each coordinate is of, and broadcasts against them."""
        origin, unit, centre, spread = self.parameters[:, columns]
        scaled = coordinates * spread + centre
        with np.errstate(over="ignore"):
            if self.warped:
                scaled = _sinh(scaled)
            elif self.curved.any():
                scaled = np.where(self.curved[columns], _sinh(scaled), scaled)
            return scaled * unit + origin

    def between(self, coordinates: np.ndarray, offsets: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The mean of `backward` at `coordinates` plus and minus `offsets`."""
        origin, _, _, spread = self.parameters[:, columns]
        growth = np.exp(np.minimum(offsets * (spread * self.curved[columns]), _WIDEST))
        return (self.backward(coordinates, columns) - origin) * ((growth + 1 / growth) / 2) + origin

    def log_slopes(self, numbers: np.ndarray) -> np.ndarray:
        """log dz/dx of each cell, and 0 in a gap."""
        _, unit, _, spread = self.parameters
        logs = -np.log(unit * spread)
        if self.curved.any():
            logs = logs - self.curved * np.log1p(self._scaled(numbers) ** 2) / 2
        return np.where(np.isnan(numbers), 0.0, logs)

    def column(self, position: int) -> "View":
        return View(self.warped, self.parameters[:, [position]], self.curved[[position]])

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((numbers - self.parameters[0]) / self.parameters[1]).clip(-FARTHEST, FARTHEST)


def _sinh(values: np.ndarray) -> np.ndarray:
    """Several times faster than numpy's, and as exact in absolute terms."""
    growth = np.exp(values.clip(-_STEEPEST, _STEEPEST))
    return (growth - 1 / growth) / 2
