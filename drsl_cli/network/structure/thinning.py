"""Fewer arrows, for a network that is too densely joined for exact inference."""

from bisect import bisect_left

import numpy as np

from drsl_cli.network.elimination import MAX_FACTOR_CELLS, elimination_cells
from drsl_cli.network.model import Network, parents_of


def inference_cells(dag: np.ndarray, sizes: np.ndarray) -> int:
    """The cells of all the factors that variable elimination makes for a row with no known cell."""
    states = tuple(("",) * size for size in sizes)
    return elimination_cells(Network(("",) * len(dag), states, parents_of(dag), ()))


def thinned(dag: np.ndarray, scores: np.ndarray, sizes: np.ndarray, required: np.ndarray) -> np.ndarray:
    """The DAG less as few of its weakest arrows as lets it answer any question."""
    optional = np.argwhere(dag & ~required)
    weakest = optional[np.argsort(scores[tuple(optional.T)], kind="stable")]

    def without(count: int) -> np.ndarray:
        fewer = dag.copy()
        fewer[tuple(weakest[:count].T)] = False
        return fewer

    def is_small(count: int) -> bool:
        return inference_cells(without(count), sizes) <= MAX_FACTOR_CELLS

    return dag if is_small(0) else without(bisect_left(range(len(weakest)), True, key=is_small))
