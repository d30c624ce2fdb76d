"""The forest that best explains a table (Chow and Liu, 1968)."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from drsl_cli.network.search.scores.counting import Counts


def best_forest(counts: Counts) -> dict[int, int]:
    """The parent of each variable that has one, in the forest with the best AIC."""

    def aic_gain(variable: int, others: np.ndarray) -> np.ndarray:
        found = counts.g_squared(variable, others)
        return np.maximum(found.statistic - 2 * found.dof, 0)

    n, gains = len(counts.sizes), np.pad(np.triu(counts.for_each_pair(aic_gain)), (0, 1))
    # An extra node, joined to all by the weakest of edges, roots every tree at once.
    gains[:n, n] = np.finfo(float).tiny
    _, parents = breadth_first_order(minimum_spanning_tree(csr_array(-gains)), n, directed=False)
    return {child: int(parent) for child, parent in enumerate(parents[:n]) if parent != n}
