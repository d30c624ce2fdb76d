import numpy as np
import pytest
from hypothesis import given
from scipy.stats import false_discovery_control

from drsl_cli.datasets.loaders import ASIA
from drsl_cli.evaluation.skeleton.noise import contaminate, shuffle_columns
from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.search.settings import AutoSettings
from tests.network.samples import chain, skeleton_of, small_tables, table, undirected_f1
from tests.network.search.calls import auto, mmpc


def contaminated(network, noise, seed=0, rows=1000, states="new"):
    rng = np.random.default_rng(seed)
    clean = network.sample(rows, rng)
    return clean, contaminate(clean, noise, 0.2, states, rng)


@pytest.mark.parametrize("states", ["own", "new"])
def test_it_screens_out_the_replaced_rows_and_recovers_the_graph(states):
    network = chain(20)
    clean, noisy = contaminated(network, "huber", states=states)
    result = auto(noisy)
    replaced = np.flatnonzero((clean.codes != noisy.codes).any(axis=1))
    assert len(np.setxor1d(result.screened_out, replaced)) <= 0.1 * len(replaced)
    np.testing.assert_array_equal(np.flatnonzero(result.weights == 0), result.screened_out)
    assert undirected_f1(result.graph, network.dag) > 0.94
    assert not auto(noisy, AutoSettings(screen=False)).screened_out.size


@pytest.mark.parametrize("network", [read_bif(ASIA), chain(12), chain(12, fidelity=0.0)])
def test_clean_rows_are_all_kept_even_beside_a_nearly_unique_column(network):
    codes = network.sample(1000, np.random.default_rng(0)).codes
    result = auto(table(np.column_stack([codes, np.arange(1000) % 990])))
    assert not result.outlier_probability.any()
    assert not result.graph[-1].any()


def test_cell_noise_fakes_edges_unless_it_is_allowed_for():
    network = chain(8, fidelity=0.9)
    _, noisy = contaminated(network, "independent", rows=5000)
    assert undirected_f1(auto(noisy, AutoSettings(cell_noise=False)).graph, network.dag) < 0.75
    assert undirected_f1(auto(noisy).graph, network.dag) > 0.85


def test_a_grandchild_is_not_joined_to_its_grandparent():
    """In 0 -> 2 <- 1, 2 -> 3 <- 1, the search of 0 never sees 1, and so cannot drop 3."""
    noise = np.random.default_rng(0).random((4, 20_000))
    first, spouse = noise[:2] < 0.5
    child = noise[2] < 0.05 + 0.45 * first + 0.45 * spouse
    data = table(np.column_stack([first, spouse, child, noise[3] < 0.05 + 0.3 * child + 0.6 * spouse]))
    assert (mmpc(data) > 0)[0, 3]
    assert np.argwhere(np.triu(auto(data).graph)).tolist() == [[0, 2], [1, 2], [1, 3], [2, 3]]


def test_shuffled_columns_give_next_to_no_edges():
    rng = np.random.default_rng(0)
    tables = [shuffle_columns(chain(30).sample(1000, rng), rng) for _ in range(5)]
    assert sum(auto(data).graph.sum() // 2 for data in tables) <= 2
    assert sum((mmpc(data) > 0).sum() // 2 for data in tables) > 10


def test_edges_are_selected_as_by_scipys_false_discovery_control():
    data = chain(14, states=2, fidelity=0.09).sample(1000, np.random.default_rng(0))
    upper = np.triu_indices(14, 1)
    p_values = 10 ** -mmpc(data, AutoSettings(max_conditioning=0))[upper]
    expected = false_discovery_control(p_values) <= 0.03
    assert 0 < expected.sum() < (p_values < 1).sum()
    found = auto(data, AutoSettings(max_conditioning=0, false_discovery_rate=0.03))
    np.testing.assert_array_equal(found.graph[upper], expected)


def test_integer_weights_are_repeated_rows():
    _, noisy = contaminated(chain(10), "huber", rows=400)
    weights = np.arange(400) % 3
    rows = np.repeat(np.arange(400), weights)
    settings = AutoSettings(bootstrap=2)
    weighted, repeated = auto(noisy, settings, weights=weights), auto(noisy.take(rows), settings)
    assert weighted.screened_out.size
    assert weights[weighted.screened_out].all()
    np.testing.assert_array_equal(weighted.outlier_probability[rows], repeated.outlier_probability)
    np.testing.assert_array_equal(weighted.scores, repeated.scores)
    np.testing.assert_array_equal(weighted.confidence, repeated.confidence)


def test_confidence_tells_true_edges_from_the_rest_and_changes_no_edge():
    network = chain(6)
    _, noisy = contaminated(network, "huber")
    plain, result = auto(noisy), auto(noisy, AutoSettings(bootstrap=20))
    assert plain.confidence is None
    np.testing.assert_array_equal(plain.scores, result.scores)
    assert result.confidence[skeleton_of(network)].min() > 0.9
    assert result.confidence[~skeleton_of(network)].mean() < 0.15


@pytest.mark.parametrize(
    "codes",
    [[[0, 1]], [[0, 0], [1, 1]], [[0], [1], [1]], np.zeros((50, 3)), np.arange(150).reshape(50, 3)],
    ids=["one row", "two rows", "one column", "one state", "all distinct"],
)
def test_a_table_without_evidence_gives_no_edges_and_keeps_its_rows(codes):
    result = auto(table(codes), AutoSettings(bootstrap=2))
    assert not result.graph.any()
    assert not result.screened_out.size


@pytest.mark.filterwarnings("error")
@given(small_tables())
def test_any_small_table_gives_finite_symmetric_scores(data):
    result = auto(data, weights=np.linspace(0.1, 4, len(data.codes)))
    assert np.isfinite(result.scores).all()
    assert np.isfinite(result.outlier_probability).all()
    np.testing.assert_array_equal(result.scores, result.scores.T)


@pytest.mark.parametrize(
    ("name", "noise", "least"), [("alarm", "none", 0.90), ("alarm", "huber", 0.87), ("sachs", "huber", 0.93)]
)
def test_f1_on_the_papers_networks(real_data, name, noise, least):
    network = read_bif(real_data / "networks" / f"{name}.bif.gz")
    found = [auto(contaminated(network, noise, seed)[1]).graph for seed in range(10)]
    assert np.mean([undirected_f1(edges, network.dag) for edges in found]) >= least
