import numpy as np

from drsl_cli.network.search.chow_liu import best_forest
from drsl_cli.network.search.scores.counting import Counts
from tests.network.samples import chain, table


def test_it_finds_each_tree_and_leaves_a_constant_alone():
    rng = np.random.default_rng(0)
    first, second = (chain(3, states=6).sample(500, rng).codes for _ in range(2))
    forest = best_forest(Counts.of(table(np.column_stack([first, np.zeros(500), second]))))
    assert sorted(map(sorted, forest.items())) == [[0, 1], [1, 2], [4, 5], [5, 6]]
