import numpy as np
import pytest

from drsl_cli.api import BayesianNetwork
from drsl_cli.network.hidden.strays import with_room_for_strays, without_stray_states
from drsl_cli.network.search.constraints import Constraints
from tests.network.samples import chain, discrete, frame, learn, skeleton_of

CHAIN = chain(6, fidelity=0.45)


def misspelt(seed):
    """One cell in fifty has one of ten spellings that mean nothing."""
    rng = np.random.default_rng(seed)
    cells = frame(CHAIN.sample(600, rng)).astype(int)
    return cells.mask(rng.random(cells.shape) < 0.02, rng.integers(10, 20, cells.shape)).astype(str)


@pytest.mark.parametrize("method", ["Auto+Order", "Order"])
@pytest.mark.parametrize("seed", range(3))
def test_misspelt_cells_cost_no_arrow(method, seed):
    dag = learn(method, discrete(misspelt(seed))).graph
    np.testing.assert_array_equal(dag | dag.T, skeleton_of(CHAIN))


def test_the_guesses_do_not_depend_on_the_order_of_the_rows():
    cells = misspelt(0)
    one, other = (learn("Auto+Order", discrete(rows)) for rows in (cells, cells[::-1]))
    np.testing.assert_allclose(one.scores, other.scores)


def test_the_tables_keep_the_stray_states():
    cells = misspelt(0)
    assert np.isfinite(BayesianNetwork().fit(cells).score_samples(cells)).all()


def test_a_rare_state_that_is_tied_to_another_column_is_no_stray():
    cells = frame(CHAIN.sample(600, np.random.default_rng(0)))
    cells.iloc[:12, :2] = 3
    data = discrete(cells)
    assert without_stray_states(data, np.ones(len(data.codes)), None, Constraints.none(6))[0] is data


def test_a_vast_table_loses_its_weakest_parents_but_no_required_one():
    scores, required = np.zeros((5, 5)), np.zeros((5, 5), dtype=bool)
    scores[:4, 4], required[0, 4] = [1, 2, 4, 3], True
    dag = with_room_for_strays(scores > 0, scores, np.full(5, 30), required)
    assert np.argwhere(dag).tolist() == [[0, 4], [2, 4], [3, 4]]
