import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.datasets.catalog import find_dataset
from drsl_cli.datasets.loaders import load_rows
from drsl_cli.datasets.store import DataStore
from drsl_cli.density.nngbn.structure import choose_structure, feature_count
from drsl_cli.tables.scaling import Scaling
from drsl_cli.tables.split import hold_out, split_off_test
from tests.density.nngbn.cases import curved_rows


@pytest.mark.parametrize(
    ("name", "x", "published_edges", "intended_edges", "features"),
    [
        ("parkinson", [1, 2, 4, 11], 11, 36, 21),
        ("airquality", [5, 6, 9], 8, 23, 15),
        ("energy", [3, 4, 8, 14, 16, 21], 30, 104, 40),
    ],
)
def test_the_papers_structures(real_data, tmp_path, name, x, published_edges, intended_edges, features):
    values = load_rows(find_dataset(name), DataStore(real_data, tmp_path)).values
    rng = np.random.RandomState(7)
    learning = values[split_off_test(len(values), 0.15, rng)[0]]
    covariance = np.cov(Scaling.of(learning).apply(learning[hold_out(len(learning), rng)[0]]).T)

    published, intended = (choose_structure(covariance, rule) for rule in ("published", "intended"))
    assert published.x.tolist() == intended.x.tolist() == x
    assert (len(published.parents), len(intended.parents)) == (published_edges, intended_edges)
    assert feature_count(covariance) == features


@given(st.integers(2, 40), st.integers(3, 60), st.integers(0, 100))
def test_graphs_are_ordered_and_their_heads_fit(columns, count, seed):
    covariance = np.cov(curved_rows(count, columns, seed).numpy().T)
    published, intended = (choose_structure(covariance, rule) for rule in ("published", "intended"))
    for structure in (published, intended):
        structure.check()
        nodes = len(structure.y)
        assert set(structure.children) == set(range(1, nodes))
        assert max(structure.head_widths) == nodes
        assert len(set(structure.edge_outputs(nodes))) == len(structure.parents)

    def edges(structure):
        return set(zip(structure.parents, structure.children, strict=True))

    assert edges(published) <= edges(intended)
    assert np.bincount(published.children, minlength=1).max() <= 2
    assert np.bincount(intended.children, minlength=1).max() <= 1 + int(0.3 * columns)
