from dataclasses import replace

import numpy as np
import pytest

from drsl_cli.network.bif.reading import read_bif
from drsl_cli.network.data import GAP
from drsl_cli.network.hidden import completion
from drsl_cli.network.search.settings import AutoSettings
from tests.network.samples import chain, damaged, ratings, skeleton_of, table, undirected_f1
from tests.network.search.calls import auto

CHAIN = chain(8, fidelity=0.9)


def sample(rows, seed=0, network=CHAIN, **damage):
    rng = np.random.default_rng(seed)
    clean = network.sample(rows, rng)
    return clean, damaged(clean, rng, **damage)


def test_a_graph_is_learned_though_no_row_is_complete():
    clean, _ = sample(1000)
    data = replace(
        clean, codes=np.where((np.arange(1000)[:, None] + np.arange(8)) % 5 == 0, GAP, clean.codes)
    )
    result = auto(data)
    np.testing.assert_array_equal(result.graph, skeleton_of(CHAIN))
    assert result.completed.wrong_cells is None
    assert not result.completed.data.has_gaps
    assert result.completed.weights.sum() == pytest.approx(1000)


@pytest.mark.parametrize("skipped", [0.3, 0.9])
def test_independent_questions_that_are_skipped_together_are_not_joined(skipped):
    joined = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        codes = rng.integers(2, size=(1000, 3))
        data = table(codes)
        data.codes[rng.random(1000) < skipped, :2] = GAP
        joined += auto(data).graph[0, 1]
    assert joined <= 1


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_wrong_cells_are_counted_found_and_seen_through(gaps):
    clean, data = sample(3000, wrong=0.06, gaps=gaps)
    result = auto(data)
    found = result.completed.wrong_cells
    np.testing.assert_array_equal(result.graph, skeleton_of(CHAIN))
    assert found.rate == pytest.approx(0.06, abs=0.012)
    truth, shown = (each.codes[found.rows, found.columns] for each in (clean, data))
    assert len(shown) > 0.4 * 0.06 * data.codes.size
    assert (shown != GAP).all()
    # The probabilities take the fitted tables for the true ones, so on 3000 rows they are a little off.
    assert (shown != truth).mean() == pytest.approx(found.probability.mean(), abs=0.1)
    assert (found.likelier == truth).mean() > 0.7
    assert (np.diff(found.probability) <= 0).all()


def test_a_long_table_is_tested_on_a_part_and_learned_whole(monkeypatch):
    monkeypatch.setattr(completion, "_TRIAL_ROWS", 1000)
    completed = auto(sample(3000, wrong=0.06)[1]).completed
    assert completed.weights.sum() == pytest.approx(3000)
    assert completed.wrong_cells.rate == pytest.approx(0.06, abs=0.012)


@pytest.mark.parametrize("fidelity", [0.4, 0.8])
def test_loose_ties_are_not_taken_for_wrong_cells(fidelity):
    assert auto(sample(3000, network=chain(8, fidelity=fidelity))[1]).completed is None


@pytest.mark.parametrize("answers", ["1 2 3 4 5 6", "never rarely sometimes often mostly always"])
def test_answers_that_scatter_are_not_wrong_even_if_their_order_is_unknown(answers):
    codes = ratings(1000, 10, 2, np.random.default_rng(0))
    assert auto(table(np.array(answers.split())[codes - 1])).completed is None


def test_the_search_for_wrong_cells_can_be_turned_off():
    assert auto(sample(3000, wrong=0.06)[1], AutoSettings(cell_noise=False)).completed is None


def test_weights_are_repeated_rows_in_any_order():
    _, data = sample(1200, wrong=0.06, gaps=0.1)
    weights = np.arange(1200) % 3
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(1200), weights))
    weighted, repeated = auto(data, weights=weights).completed, auto(data.take(rows)).completed
    np.testing.assert_array_equal(weighted.scores, repeated.scores)
    np.testing.assert_array_equal(weighted.data.codes, repeated.data.codes)
    assert weighted.wrong_cells.rate == repeated.wrong_cells.rate
    assert set(weighted.wrong_cells.rows) == set(rows[repeated.wrong_cells.rows])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 3, 300])
def test_empty_rows_and_columns_and_unused_states_do_no_harm(rows):
    _, data = sample(rows, gaps=0.3, wrong=0.05)
    data.codes[:, 0], data.codes[::2, 7], data.codes[-1] = GAP, GAP, GAP
    data.codes[data.codes[:, 3] == 1, 3] = 2
    result = auto(data, AutoSettings(bootstrap=2))
    assert not result.graph[0].any()
    assert 1 not in result.completed.data.codes[:, 3]


def test_f1_on_alarm_with_gaps(real_data):
    network = read_bif(real_data / "networks/alarm.bif.gz")
    assert undirected_f1(auto(sample(2000, network=network, gaps=0.3)[1]).graph, network.dag) >= 0.84
