"""The forest that best explains a table (Chow and Liu, 1968)."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from drsl_cli.network.search.scores.counting import Counts


def best_forest(counts: Counts) -> dict[int, int]:
    """The parent of each variable that has one, in the forest with the best AIC."""
    n = len(counts.sizes)
    gains = np.zeros((n + 1, n + 1))
    # An extra node, joined to all by the weakest of edges, roots every tree at once.
    gains[:n, n] = np.finfo(float).tiny
    testable = counts.testable()
    for position, variable in enumerate(testable):
        later = testable[position + 1 :]
        found = counts.g_squared(variable, later)
        gains[variable, later] = np.maximum(found.statistic - 2 * found.dof, 0)
    _, parents = breadth_first_order(minimum_spanning_tree(csr_array(-gains)), n, directed=False)
    return {child: int(parent) for child, parent in enumerate(parents[:n]) if parent != n}
