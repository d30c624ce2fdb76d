"""Each row's log-likelihood under a model of the other rows, so that no row raises its own score.

`responsibility` is the part of each row's weight that the model is fitted to. A gap adds nothing.
"""

import numpy as np

from drsl_cli.compute.jit import njit
from drsl_cli.network.search.scores.counting import Counts

IMAGINARY_ROWS = 2.0
"""How far each conditional distribution is drawn towards its variable's marginal."""
_IMAGINARY_JUNK = 20.0
"""How far the junk's marginals are drawn towards the table's."""
_ROWS_PER_STATE = 3
_SMALL = 1e-150


def modelled_variables(counts: Counts) -> np.ndarray:
    """Where each state has only a few rows, the flat distribution wins on every row, outlying or not."""
    return np.flatnonzero((counts.sizes * _ROWS_PER_STATE < counts.total) & (counts.sizes > 0))


def forest_log_likelihood(counts: Counts, forest: dict[int, int], responsibility: np.ndarray) -> np.ndarray:
    """`forest` gives the parent of each variable that has one. A parent's gap counts as a state."""
    parents = np.array([forest.get(variable, -1) for variable in range(len(counts.sizes))])
    return _log_likelihood(counts, parents, responsibility, responsibility, IMAGINARY_ROWS)


def junk_log_likelihood(counts: Counts, responsibility: np.ndarray) -> np.ndarray:
    """With independent columns."""
    return _log_likelihood(
        counts, np.full(len(counts.sizes), -1), responsibility, np.ones(len(responsibility)), _IMAGINARY_JUNK
    )


def _log_likelihood(
    counts: Counts, parents: np.ndarray, responsibility: np.ndarray, in_marginal: np.ndarray, imaginary: float
) -> np.ndarray:
    # Of a row with several copies, only one is left out.
    weights = np.array([counts.weights, np.minimum(counts.weights, 1)])
    parts = weights * responsibility, weights * in_marginal
    return _left_out(counts.columns, counts.sizes, modelled_variables(counts), parents, *parts, imaginary)


@njit(cache=True, nogil=True, error_model="numpy")
def _left_out(
    columns: np.ndarray,
    sizes: np.ndarray,
    variables: np.ndarray,
    parents: np.ndarray,
    weights: np.ndarray,
    marginal_weights: np.ndarray,
    imaginary: float,
) -> np.ndarray:
    """Both weights are (2, rows): what a row adds to the counts, and what is taken out again to score it."""
    rows = columns.shape[1]
    logs, products = np.zeros(rows), np.ones(rows)
    for variable in variables:
        codes, size, parent = columns[variable], sizes[variable], parents[variable]
        strata, kept = (sizes[parent] + 1, 1) if parent >= 0 else (1, 0)
        joint, totals = np.zeros((strata, size)), np.zeros(strata)
        marginal, total = np.zeros(size), 0.0
        for row in range(rows):
            code, stratum = codes[row], columns[parent, row] * kept
            if code < size:
                joint[stratum, code] += weights[0, row]
                totals[stratum] += weights[0, row]
                marginal[code] += marginal_weights[0, row]
                total += marginal_weights[0, row]
        for row in range(rows):
            code, stratum = codes[row], columns[parent, row] * kept
            if code < size:
                own, own_marginal = weights[1, row], marginal_weights[1, row]
                usual = (marginal[code] - own_marginal + 0.5) / (total - own_marginal + 0.5 * size)
                alike, among = joint[stratum, code] - own, totals[stratum] - own
                products[row] *= (alike + imaginary * usual) / (among + imaginary)
                if products[row] < _SMALL:
                    logs[row], products[row] = logs[row] + np.log(products[row]), 1.0
    return logs + np.log(products)
