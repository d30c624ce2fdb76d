"""GRaSP (Lam, Andrews and Ramsey, UAI 2022) from causal-learn, with its default score on the state codes."""

import math
import random
import threading
from collections.abc import Collection
from importlib.util import find_spec

import numpy as np

from drsl_cli.compute.jit import njit
from drsl_cli.errors import UserError
from drsl_cli.network.problem import SearchProblem
from drsl_cli.network.search.scores.counting import Counts

DEPTH = 3
PENALTY = 2
"""causal-learn's defaults."""

_COLLINEAR = 1e-12
"""A smaller variance is rounding error, whose logarithm causal-learn takes and this score does not."""
_GLOBAL_RANDOM = threading.Lock()
"""causal-learn shuffles with the `random` module's own generator, so searches take turns."""


class NotInstalled(UserError):
    """The method needs an optional package."""


class GRaSP:
    gives = "skeleton"

    def learn(self, problem: SearchProblem) -> np.ndarray:
        """For each edge, what the score would lose without it; 0 for other pairs.

        These are the edges that causal-learn's `grasp` finds after `random.seed(seed)`. That function takes
        no score of the caller's, so this drives its search directly.
        """
        if find_spec("causallearn") is None:
            raise NotInstalled(
                "GRaSP needs causal-learn", "Run pip install '.[grasp]' in drsl's source folder"
            )
        from causallearn.search.PermutationBased.GRaSP import GST, Order, dfs, update

        score = GaussianBIC(Counts(problem.codes, problem.weights))
        nodes = len(problem.names)
        trees = [GST(node, score) for node in range(nodes)]
        with _GLOBAL_RANDOM:
            callers_state = random.getstate()
            try:
                random.seed(problem.seed)
                order = Order(nodes, score)
                update(nodes - 1, 0, order, trees)
                while dfs(DEPTH - 1, set(), [], order, trees):
                    pass
            finally:
                random.setstate(callers_state)
        losses = np.zeros((nodes, nodes))
        for node in range(nodes):
            parents = set(order.get_parents(node))
            for parent in parents:
                loss = score.score(node, parents) - score.score(node, parents - {parent})
                losses[parent, node] = max(loss, np.finfo(float).tiny)
        return losses + losses.T


class GaussianBIC:
    """causal-learn's `local_score_BIC_from_cov`, compiled and remembered, with the methods that it calls."""

    def __init__(self, counts: Counts) -> None:
        self.data = counts.columns.T
        self._rows, self._penalty = counts.total, PENALTY * math.log(counts.total)
        self._covariance = np.atleast_2d(np.cov(counts.columns, aweights=counts.weights, ddof=0))
        self._known: dict[tuple[int, ...], float] = {}

    def score(self, node: int, parents: Collection[int]) -> float:
        family = (*sorted(parents), node)
        if family not in self._known:
            variance = _residual_variance(self._covariance, np.array(family))
            self._known[family] = -self._rows / 2 * (1 + math.log(variance)) - self._penalty * len(family)
        return self._known[family]

    score_nocache = score


@njit(cache=True, nogil=True)
def _residual_variance(covariance: np.ndarray, family: np.ndarray) -> float:
    """The variance of the last of `family` given the others, by Gaussian elimination."""
    size = len(family)
    block = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            block[i, j] = covariance[family[i], family[j]]
    for pivot in range(size - 1):
        if block[pivot, pivot] > _COLLINEAR:
            for i in range(pivot + 1, size):
                for j in range(pivot + 1, i + 1):
                    block[i, j] -= block[i, pivot] * block[j, pivot] / block[pivot, pivot]
    return max(block[-1, -1], _COLLINEAR)
