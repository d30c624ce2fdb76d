import numpy as np
import pytest
from matplotlib.image import imread
from scipy.spatial.distance import pdist

from drsl_cli.reports.render.graph_picture import MOST_LABELS, classify_edges, draw_graph, layout
from tests.evaluation.skeleton.test_accuracy import graph


def test_edges_are_compared_with_the_truth():
    truth, found = graph((0, 1), (1, 2), (2, 3), n=4), graph((0, 1), (2, 1), (3, 0), n=4)
    assert classify_edges(found, truth, directed=True) == {
        "correct": [(0, 1)],
        "reversed": [(2, 1)],
        "false": [(3, 0)],
        "missed": [(2, 3)],
    }
    assert classify_edges(found | found.T, truth, directed=False) == {
        "correct": [(0, 1), (1, 2)],
        "false": [(0, 3)],
        "missed": [(2, 3)],
    }


def test_the_layout_parts_twins_and_lone_nodes():
    star = graph((0, 1), (0, 2), (0, 3), (0, 4), n=8)
    assert pdist(layout(star)).min() > 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n", "directed"), [(1, False), (2, False), (4, True), (MOST_LABELS + 1, True)])
def test_any_size_and_any_name_is_drawn(tmp_path, n, directed):
    names, chain = [f"$\\bad^$ 日本 {i}" for i in range(n)], np.eye(n, k=1, dtype=bool)
    draw_graph(tmp_path / "graph.png", names, chain, directed=directed, truth=chain if n > 2 else None)
    assert imread(tmp_path / "graph.png")[..., :3].min() < 0.5
