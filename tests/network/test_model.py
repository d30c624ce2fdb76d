import itertools

import numpy as np
import pytest
from scipy.stats import chisquare

from drsl_cli.datasets.loaders import ASIA
from drsl_cli.errors import UserError
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.model import Network, fit_network
from tests.network.samples import log_likelihood


@pytest.fixture
def network():
    """Children come before their parents, sizes differ, and one state is impossible."""
    rng = np.random.default_rng(0)
    tables = (
        rng.dirichlet(np.full(3, 4), 8),
        rng.dirichlet(np.full(2, 4), 4),
        np.array([[0.3, 0.2, 0.5, 0]]),
    )
    return Network(("c", "b", "a"), (tuple("xyz"), tuple("xy"), tuple("wxyz")), ((2, 1), (2,), ()), tables)


def joint(network):
    c, b, a = network.tables
    return np.einsum("abc,ab,a->cba", c.reshape(4, 2, 3), b, a[0]).ravel()


def test_log_likelihood_is_the_product_of_the_tables(network):
    every_row = np.array(list(itertools.product(*map(range, network.sizes))))
    np.testing.assert_allclose(np.exp(log_likelihood(network, every_row)), joint(network))


def test_samples_follow_the_joint_distribution(network):
    codes = network.sample(20_000, np.random.default_rng(1)).codes
    counts = np.bincount(np.ravel_multi_index(codes.T, network.sizes), minlength=24)
    possible = joint(network) > 0
    assert not counts[~possible].any()
    assert chisquare(counts[possible], 20_000 * joint(network)[possible]).pvalue > 0.001


def test_the_seed_decides_the_sample(network):
    first, again, other = (network.sample(50, np.random.default_rng(seed)).codes for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_fitting_smooths_the_counts_and_leaves_unseen_rows_uniform():
    data = DiscreteData(np.array([[0, 0], [0, 0], [0, 1], [1, 1]]), ("a", "b"), (tuple("xyz"), tuple("xy")))
    fitted = fit_network(data, np.array([[False, True], [False, False]]))
    np.testing.assert_allclose(fitted.tables[0], [[10 / 15, 4 / 15, 1 / 15]])
    np.testing.assert_allclose(fitted.tables[1], [[2.5 / 4, 1.5 / 4], [0.25, 0.75], [0.5, 0.5]])


def test_fitting_recovers_the_network():
    asia = read_bif(ASIA)
    data = asia.sample(50_000, np.random.default_rng(0))
    fitted = fit_network(data, asia.dag)
    assert np.array_equal(fitted.dag, asia.dag)
    assert abs(np.mean(log_likelihood(fitted, data.codes) - log_likelihood(asia, data.codes))) < 1e-3


def test_integer_weights_act_as_repeated_rows(network):
    rng = np.random.default_rng(0)
    data, weights = network.sample(40, rng), rng.integers(4, size=40)
    repeated = fit_network(data.take(np.repeat(np.arange(40), weights)), network.dag)
    for weighted, table in zip(
        fit_network(data, network.dag, weights=weights).tables, repeated.tables, strict=True
    ):
        np.testing.assert_allclose(weighted, table)


def test_a_table_past_the_limit_is_refused_by_name():
    data = DiscreteData(np.zeros((1, 70), dtype=int), tuple(f"v{i}" for i in range(70)), (("x", "y"),) * 70)
    dag = np.zeros((70, 70), dtype=bool)
    dag[1:, 0] = True
    with pytest.raises(UserError, match=r"'v0' has more cells than the limit"):
        fit_network(data, dag)
