"""From the evidence on a cell to its p-value, and to that of a row's worst cell."""

from typing import NamedTuple, Self

import numpy as np

from drsl_cli.models.calibration.histograms import Histograms
from drsl_cli.models.cells.evidence import Evidence
from drsl_cli.models.cells.values import expected_novel

_WEIGHT = 0.1
"""The two tests of a row's worst cell are each made at this fraction of the significance level."""
_BULK = (0.9, 0.98)
"""The quantiles of a column's odds that set their tail's scale. The tail begins at the first."""
_SHAPE = 0.06
"""Of that generalised Pareto tail. With an exponential one, real tables give too many false discoveries."""
_LONE_RATE = 0.002
"""A pseudocount of new values over all columns. One stray among a few common labels is then a discovery."""
_WORST_SHARE, _WORST_ROWS, _LEAST_WORST_SCALE = 0.02, 20, 0.6


class CellNull(NamedTuple):
    thresholds: np.ndarray
    scales: np.ndarray
    shapes: np.ndarray
    """(d,): the tail of each column's odds."""
    novel_rates: np.ndarray
    """(2, d): of new labels or of numbers under the range, and of numbers over it."""
    least_rate: float
    worst: np.ndarray
    """The share, threshold, scale and shape of a tail for a row's worst cell."""

    @classmethod
    def of(
        cls, rows: np.ndarray, evidence: Evidence, histograms: Histograms, size: float, share: float = 1
    ) -> Self:
        """From ordinary rows with the effective sample `size`. Only the lowest `share` of odds is used."""
        odds, total = evidence.odds.copy(), histograms[0].counts.sum()
        for at, histogram in enumerate(histograms):
            # Beside a point mass such as zero all other values have high odds, so they alone set the tail.
            if not histogram.is_label:
                odds[rows[:, at] == histogram.mode, at] = np.nan
        columns = [np.append(own[~np.isnan(own)], 0).clip(0, 1e200) for own in odds.T]
        low, high = np.array([np.quantile(own, np.multiply(_BULK, share)) for own in columns]).T
        scales = np.maximum((high - low) / np.log((1 - _BULK[0]) / (1 - _BULK[1])), 1)
        shapes = _SHAPE + 1 / (np.isfinite(odds).sum(axis=0) * np.ptp(_BULK) + 1)
        rates = np.array(list(map(expected_novel, histograms))).T / total
        if share == 1:  # Rare labels in ordinary rows, beyond the first two, show that the column has many.
            is_rare = np.isfinite(evidence.under) & [histogram.is_label for histogram in histograms]
            rates += (is_rare.mean(axis=0) - 2 / size).clip(min=0)
        null = cls(low, scales, shapes, rates, _LONE_RATE / len(histograms) / total, np.empty(0))

        worst = np.sort(
            np.nan_to_num(-np.fmin.reduce(null._log_p_of_odds(evidence.odds), axis=1)).clip(0, 1e200)
        )
        count = min(max(round(_WORST_SHARE * len(rows)), _WORST_ROWS), len(rows) - 1)
        last = worst[: max(round(share * len(rows)), count + 1)][-count - 1 :]
        scale, independent = max((last - last[0]).mean(), _LEAST_WORST_SCALE), count * size / len(rows)
        return null._replace(worst=np.array([(count + 1) / len(rows), last[0], scale, 1 / (independent + 1)]))

    def log_p(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Of each row's worst cell (n,), and of every cell (n, d), whose values past 1 still rank them."""
        under, over = self.novel_rates
        rates = np.fmin(evidence.under * (under + evidence.priors), evidence.over * over) + self.least_rate
        by_odds = self._log_p_of_odds(evidence.odds)
        cells = np.fmin(by_odds, np.fmin(np.log(rates), evidence.small))
        # Bonferroni's rule wastes much where the table's tails are shorter than the scorers', so the worst
        # cell is also ranked among those of the ordinary rows.
        share, *tail = self.worst
        ranked = np.log(share) + _log_pareto(-np.fmin.reduce(by_odds, axis=1), *tail)
        corrected = np.fmin.reduce(cells, axis=1) + np.log(cells.shape[1])
        return np.fmin(corrected, ranked) - np.log(_WEIGHT), cells

    def _log_p_of_odds(self, odds: np.ndarray) -> np.ndarray:
        """Under a true model, odds of x have a chance of at most 1 / x. No column is taken to do better."""
        return np.maximum(
            np.log(1 - _BULK[0]) + _log_pareto(odds, self.thresholds, self.scales, self.shapes), -odds
        )


def _log_pareto(
    values: np.ndarray, threshold: np.ndarray, scale: np.ndarray, shape: np.ndarray
) -> np.ndarray:
    """The log of the share of a generalised Pareto tail beyond each value. Below the tail it is positive."""
    excess = (values - threshold) / scale
    return -np.log1p(shape * excess.clip(min=0)) / shape - excess.clip(max=0)
