"""The Bayesian information criterion of a DAG."""

from collections.abc import Sequence

import numpy as np

from drsl_cli.network.data import DiscreteData
from drsl_cli.network.search.scores.counting import Tally
from drsl_cli.network.search.scores.likelihood import likelihood_gains


def bic(data: DiscreteData, dag: np.ndarray, *, weights: np.ndarray | None = None) -> float:
    """The log-likelihood of `data` with the tables fitted to it, less log(rows) / 2 for each parameter.

    Only the states that `data` has count. To judge a DAG on held-out rows, pass those rows.
    """
    tally = Tally.of(data, weights)
    return sum(_family_bic(tally, child, list(np.flatnonzero(dag[:, child]))) for child in range(len(dag)))


def parent_gains(tally: Tally, child: int, parents: Sequence[int], others: np.ndarray) -> np.ndarray:
    """What BIC gains when each of `others`, on its own, joins the child's parents."""
    penalties = _penalty(tally, child, parents) * (tally.sizes[others] - 1)
    return likelihood_gains(tally, child, parents, others) - penalties


def _family_bic(tally: Tally, child: int, parents: Sequence[int]) -> float:
    counts = tally.marginal(child)
    score = counts @ np.log(counts / tally.total) - _penalty(tally, child, ())
    for position, parent in enumerate(parents):
        score += parent_gains(tally, child, parents[:position], np.array([parent]))[0]
    return float(score)


def _penalty(tally: Tally, child: int, parents: Sequence[int]) -> float:
    parameters = (tally.sizes[child] - 1) * tally.sizes[list(parents)].prod(dtype=np.float64)
    # Weights that sum to less than one row must not turn the penalty into a reward.
    return parameters * np.log(max(tally.total, 2.0)) / 2
