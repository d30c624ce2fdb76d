"""Finding junk rows: copies of one row, and rows whose cells have nothing to do with each other.

The second kind is found by EM on a mixture of a Chow-Liu forest and junk, which is either flat or a product
of marginals of its own. A gap counts for neither side. Junk must also stand apart from the honest rows, since
some people's answers merely scatter more than others'.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from drsl_cli.monitor import Progress
from drsl_cli.network.search.chow_liu import best_forest
from drsl_cli.network.search.common_factors import fit_factors
from drsl_cli.network.search.mixing import mixed
from drsl_cli.network.search.scores.counting import Counts
from drsl_cli.network.search.scores.left_out import (
    IMAGINARY_ROWS,
    forest_log_likelihood,
    junk_log_likelihood,
    modelled_variables,
)

_STEPS = 20
_STEPS_PER_FOREST = 5
_FIRST_PROPORTION = 0.2
_MOST_OUTLIERS = 0.75
_TINY = 1e-9
_FEW_ROWS = 3
_FEW_COPIES, _SMALL_PROPORTION = 10, 0.02
_CLEAR_GAIN, _CLEAR_GAIN_PER_ROW = 2.5, 0.15
"""In nats: for each junk row, and for each row of the table."""
_LEAST_APART = 0.75
"""This proportion of the outliers must remain once honest rows may scatter. On real surveys under half do."""


class _Mixture(NamedTuple):
    inlier: np.ndarray
    """Each row's probability of coming from the forest."""
    gain: float
    """In log-likelihood, over a forest alone."""
    as_junk: np.ndarray
    """Each row's log-likelihood, if it is junk."""


def outlier_probabilities(counts: Counts, progress: Progress, *, scatter: bool = True) -> np.ndarray:
    """For each distinct row; all zero unless junk explains the table much better than a forest does."""
    # With more rows than possible rows, junk cannot be told from the rare rows of a network.
    if np.log(counts.sizes[modelled_variables(counts)]).sum() <= np.log(max(counts.total, 1)):
        return np.zeros(len(counts.weights))
    copied = _copied_rows(counts)
    rest = counts.reweighted(np.where(copied, _TINY, counts.weights))
    return np.where(copied, 1.0, _unrelated_cells(rest, progress, scatter))


def _copied_rows(counts: Counts) -> np.ndarray:
    """The rows that are repeated far more often than similar rows are.

    A common row is kept if it is likely under the other rows, if many rows differ from it in only one cell,
    or if the table's other rows are repeated too.
    """
    weights = counts.weights
    heaps = weights >= max(_FEW_COPIES, _SMALL_PROPORTION * counts.total)
    copied = np.zeros_like(heaps)
    if not 0 < weights[heaps].sum() <= counts.total / 2:
        return copied
    rest = np.where(heaps, _TINY, weights)
    forest = best_forest(counts.reweighted(rest))
    log_chance = forest_log_likelihood(counts, forest, rest / weights)
    for row in np.flatnonzero(heaps):
        near = (counts.columns != counts.columns[:, [row]]).sum(axis=0) == 1
        copied[row] = (
            weights[row] > 100 * counts.total * np.exp(log_chance[row])
            and weights[row] > 10 * weights[near].sum()
            and np.average(weights[row] > 10 * weights, weights=rest) > 0.5
            and np.average(log_chance > log_chance[row], weights=rest) > 0.1
        )
    return copied


def _unrelated_cells(counts: Counts, progress: Progress, scatter: bool) -> np.ndarray:
    nothing, forest = np.zeros(len(counts.weights)), best_forest(counts)
    flat, learnt = (_fit_mixture(counts, forest, is_flat, progress) for is_flat in (True, False))
    fits = [flat, learnt] if _is_plainly_junk(counts, forest, learnt) else [flat]
    inlier, gain, _ = best = max(fits, key=lambda fit: fit.gain)
    # On clean data the junk still gains a little for each row, where a forest is the wrong shape.
    if gain < 3 * np.log(counts.total) + 0.01 * counts.total:
        return nothing
    # In nearly uniform data, the forest gains a fraction of a nat by shedding rows that spoil chance edges.
    if gain < counts.weights @ (inlier < 0.5):
        return nothing
    if scatter:
        inlier = _reconsidered(counts, best, best is flat)
    outlier = np.where(_stragglers(counts, inlier >= 0.5), 1.0, 1 - inlier)
    return outlier if counts.weights @ (outlier > 0.5) <= _MOST_OUTLIERS * counts.total else nothing


def _fit_mixture(counts: Counts, forest: dict[int, int], is_flat: bool, progress: Progress) -> _Mixture:
    """Every row starts as an inlier, so that the forest also learns from a small but honest group."""
    inlier, proportion = np.ones(len(counts.weights)), _FIRST_PROPORTION
    as_forest = plain = forest_log_likelihood(counts, forest, inlier)
    as_junk = _as_flat(counts)
    for step in range(_STEPS):
        if step and step % _STEPS_PER_FOREST == 0:
            forest = best_forest(counts.reweighted(counts.weights * np.maximum(inlier, _TINY)))
        if step:
            as_forest = forest_log_likelihood(counts, forest, inlier)
        if not is_flat:
            as_junk = junk_log_likelihood(counts, 1 - inlier)
        as_inlier, as_outlier = np.log1p(-proportion) + as_forest, np.log(proportion) + as_junk
        inlier = expit(as_inlier - as_outlier)
        proportion = np.clip(1 - counts.weights @ inlier / counts.total, _TINY, 1 - _TINY)
        progress("Screening rows", step + 1 + (0 if is_flat else _STEPS), 2 * _STEPS)
        if proportion * counts.total < 0.1:
            break
    return _Mixture(inlier, counts.weights @ (np.logaddexp(as_inlier, as_outlier) - plain), as_junk)


def _as_flat(counts: Counts) -> np.ndarray:
    modelled = modelled_variables(counts)
    return -np.log(counts.sizes[modelled]) @ (counts.columns[modelled] < counts.sizes[modelled, None])


def _reconsidered(counts: Counts, fit: _Mixture, is_flat: bool) -> np.ndarray:
    """Each row's probability of being honest, once honest rows need not follow the forest so closely.

    They may scatter more, which looks like flat junk. Or they may have common factors, and then the rows
    with middling factors look unrelated. If either takes back many of the outliers, those were only a part
    of the honest rows, and all stay.
    """
    honest = counts.reweighted(counts.weights * np.maximum(fit.inlier, _TINY))
    forest, inlier = best_forest(honest), fit.inlier
    as_forest, factors = forest_log_likelihood(counts, forest, inlier), fit_factors(honest)
    models = [fit.as_junk, as_forest, *([_as_scattered(counts, honest, forest)] if is_flat else [])]

    def as_honest(*more: np.ndarray) -> np.ndarray:
        return 1 - softmax(mixed(np.array([*models, *more]), counts.weights), axis=0)[0]

    def remain(again: np.ndarray) -> bool:
        return bool(counts.weights @ (again < 0.5) >= _LEAST_APART * counts.weights @ (fit.inlier < 0.5))

    if factors and honest.weights @ (factors.log_likelihood - as_forest) > factors.parameters:
        inlier = as_honest(factors.log_likelihood)
    return inlier if remain(as_honest()) and remain(inlier) else np.ones_like(inlier)


def _as_scattered(counts: Counts, honest: Counts, forest: dict[int, int]) -> np.ndarray:
    """The log-likelihood under the square roots of the forest's tables, which doubles a normal's variance.

    That would favour a state that only junk has, so each state is weighted by its proportion of honest rows.
    """
    logs = np.zeros(len(counts.weights))
    for variable in modelled_variables(counts):
        codes, size = counts.columns[variable], counts.sizes[variable]
        strata = counts.columns[forest[variable]] if variable in forest else np.zeros_like(codes)
        joint, marginal = np.zeros((strata.max() + 1, size + 1)), honest.marginal(variable) + 0.5
        np.add.at(joint, (strata, codes), honest.weights)
        table = np.sqrt(joint[:, :size] + IMAGINARY_ROWS * marginal / marginal.sum())
        table *= marginal / (counts.marginal(variable) + 0.5)
        shown = codes < size
        logs[shown] += np.log(table / table.sum(axis=1, keepdims=True))[strata[shown], codes[shown]]
    return logs


def _is_plainly_junk(counts: Counts, forest: dict[int, int], fit: _Mixture) -> bool:
    """Whether to believe in junk with marginals of its own, which could also fit an honest minority.

    It must gain much more than flat junk has to, and its columns must be far less dependent than the rest's.
    """
    outlier = 1 - fit.inlier
    if fit.gain < max(_CLEAR_GAIN * counts.weights @ outlier, _CLEAR_GAIN_PER_ROW * counts.total):
        return False
    among_inliers, among_outliers = (_ties(counts, forest, own) for own in (fit.inlier, outlier))
    return among_inliers > max(1, 10 * among_outliers)


def _ties(counts: Counts, forest: dict[int, int], responsibility: np.ndarray) -> float:
    """The mutual information along the forest's edges in a component, beyond what chance gives."""
    part = counts.reweighted(counts.weights * np.maximum(responsibility, _TINY))
    found = [part.g_squared(child, [parent]) for child, parent in forest.items()]
    return sum(max(edge.statistic[0] - edge.dof[0], 0) for edge in found) / 2 / part.total


def _stragglers(counts: Counts, kept: np.ndarray) -> np.ndarray:
    """The last few rows with a state that mostly outliers have. Two that coincide would make an edge."""
    found = np.zeros_like(kept)
    for column, size in zip(counts.columns, counts.sizes, strict=True):
        left = np.bincount(column, counts.weights * kept)
        is_straggler = (left <= _FEW_ROWS) & (left < np.bincount(column, counts.weights) / 4)
        found |= is_straggler[column] & (column < size)
    return found & kept
