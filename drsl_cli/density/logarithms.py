"""Standardising for MixMG and NN-GBN, which see a column of many decades through its logarithm."""

from dataclasses import dataclass

import numpy as np

from drsl_cli.tables.scaling import Scaling

_LARGEST_EXPONENT = 300.0


@dataclass(frozen=True)
class LogScaling(Scaling):
    """A column with a positive unit is replaced by asinh(x / unit) before it is standardised.

    Far above the unit that is a logarithm, and it takes zeros and both signs too.
    """

    units: np.ndarray

    @classmethod
    def of_logarithms(cls, rows: np.ndarray, counts: np.ndarray | None, units: np.ndarray) -> "LogScaling":
        plain = Scaling.of(logarithms(rows, units), counts)
        return cls(plain.mean, plain.scale, units)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return super().apply(logarithms(rows, self.units))

    def invert(self, rows: np.ndarray) -> np.ndarray:
        rows, wide = super().invert(rows), self.units > 0
        rows[..., wide] = (
            np.sinh(rows[..., wide].clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)) * self.units[wide]
        )
        return rows

    def column(self, position: int, count: int) -> "LogScaling":
        """For `count` numbers in each row that are all of one column."""
        return LogScaling(*(part[[position] * count] for part in (self.mean, self.scale, self.units)))

    def log_stretch(self, rows: np.ndarray) -> np.ndarray:
        """(n,): what a log-density of the observed cells loses on its way to the data's own units."""
        wide = self.units > 0
        curved = np.nansum(np.log(np.hypot(rows[:, wide], self.units[wide])), axis=1)
        return ~np.isnan(rows) @ np.log(self.scale) + curved


def logarithms(rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    if not (wide := units > 0).any():
        return rows
    rows = rows.copy()
    rows[..., wide] = np.arcsinh(rows[..., wide] / units[wide])
    return rows
