"""Finding outlying rows, by EM on a mixture of a Chow-Liu forest and a flat distribution."""

import numpy as np
from scipy.special import expit

from drsl_cli.monitor import Progress
from drsl_cli.network.search.chow_liu import best_forest
from drsl_cli.network.search.counting import Tally

_STEPS = 20
_STEPS_PER_FOREST = 5
_FIRST_SHARE = 0.2
_MOST_OUTLIERS = 0.75
_IMAGINARY_ROWS = 2.0
"""How far each conditional distribution is drawn towards its variable's marginal."""
_TINY = 1e-9
_FEW_ROWS = 3


def outlier_probabilities(tally: Tally, progress: Progress) -> np.ndarray:
    """For each distinct row; all zero unless the mixture explains the table much better than a forest."""
    nothing = np.zeros(len(tally.weights))
    # With more rows than possible rows, flat outliers cannot be told from the rare rows of a network.
    if np.log(tally.sizes[_modelled(tally)]).sum() <= np.log(max(tally.total, 1)):
        return nothing
    inlier, gain = _fit_mixture(tally, progress)
    # On clean data the flat part still gains a little for each row, where a forest is the wrong shape.
    if gain < 3 * np.log(tally.total) + 0.01 * tally.total:
        return nothing
    # In nearly uniform data, the forest gains a fraction of a nat by shedding rows that spoil chance edges.
    if gain < tally.weights @ (inlier < 0.5):
        return nothing
    outlier = np.where(_stragglers(tally, inlier >= 0.5), 1.0, 1 - inlier)
    return outlier if tally.weights @ (outlier > 0.5) <= _MOST_OUTLIERS * tally.total else nothing


def _modelled(tally: Tally) -> np.ndarray:
    """Where each state has only a few rows, the flat distribution wins on every row, outlying or not."""
    return np.flatnonzero(tally.sizes * _FEW_ROWS < tally.total)


def _fit_mixture(tally: Tally, progress: Progress) -> tuple[np.ndarray, float]:
    """Each row's probability of being an inlier, and the log-likelihood gained over a forest alone.

    Every row starts as an inlier, so that a rare but coherent group of rows is never shut out.
    """
    inlier, share = np.ones(len(tally.weights)), _FIRST_SHARE
    flat = -np.log(tally.sizes[_modelled(tally)]).sum()
    forest = best_forest(tally)
    plain = _held_out_log_likelihood(tally, forest, inlier)
    for step in range(_STEPS):
        if step and step % _STEPS_PER_FOREST == 0:
            forest = best_forest(tally.reweighted(tally.weights * np.maximum(inlier, _TINY)))
        as_inlier = np.log1p(-share) + _held_out_log_likelihood(tally, forest, inlier)
        as_outlier = np.log(share) + flat
        inlier = expit(as_inlier - as_outlier)
        share = np.clip(1 - tally.weights @ inlier / tally.total, _TINY, 1 - _TINY)
        progress("Screening rows", step + 1, _STEPS)
    return inlier, tally.weights @ (np.logaddexp(as_inlier, as_outlier) - plain)


def _stragglers(tally: Tally, kept: np.ndarray) -> np.ndarray:
    """The last few rows with a state that mostly outliers have. Two that coincide would make an edge."""
    found = np.zeros_like(kept)
    for variable, column in enumerate(tally.columns):
        left = np.bincount(column, tally.weights * kept)
        found |= ((left <= _FEW_ROWS) & (left < tally.marginal(variable) / 4))[column]
    return found & kept


def _held_out_log_likelihood(tally: Tally, forest: dict[int, int], inlier: np.ndarray) -> np.ndarray:
    """Each row's, under the forest fitted to the other inliers, so that no row can vouch for itself."""
    weights = tally.weights * inlier
    own = np.minimum(tally.weights, 1) * inlier

    def others_alike(codes: np.ndarray) -> np.ndarray:
        return np.bincount(codes, weights)[codes] - own

    total = np.zeros(len(weights))
    for variable in _modelled(tally):
        codes, size = tally.columns[variable].astype(np.int64), tally.sizes[variable]
        chance = (others_alike(codes) + 0.5) / (weights.sum() - own + 0.5 * size)
        if variable in forest:
            parent = tally.columns[forest[variable]].astype(np.int64)
            joint = others_alike(parent * size + codes) + _IMAGINARY_ROWS * chance
            chance = joint / (others_alike(parent) + _IMAGINARY_ROWS)
        total += np.log(chance)
    return total
