"""Fewer arrows, for a network that is too densely joined for exact inference."""

from bisect import bisect_left

import numpy as np

from drsl_cli.network.elimination import inference_cells


def thinned(
    dag: np.ndarray, scores: np.ndarray, sizes: np.ndarray, most_cells: float, steps: int | None = None
) -> np.ndarray:
    """The DAG less as few of its weakest arrows as brings `inference_cells` down to `most_cells`.

    An arrow with an infinite score stays. The others go one at a time, or in so many equal `steps`.
    """
    optional = np.argwhere(dag & (scores < np.inf))
    weakest = optional[np.argsort(scores[tuple(optional.T)], kind="stable")]
    dropped = np.cumsum([0, *map(len, np.array_split(weakest, steps or len(weakest) or 1))])

    def without(count: int) -> np.ndarray:
        fewer = dag.copy()
        fewer[tuple(weakest[:count].T)] = False
        return fewer

    def is_small(count: int) -> bool:
        return inference_cells(without(count), sizes) <= most_cells

    return dag if is_small(0) else without(dropped[bisect_left(dropped[:-1], True, key=is_small)])
