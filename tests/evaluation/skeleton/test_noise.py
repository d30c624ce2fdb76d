import numpy as np
import pytest

from drsl_cli.evaluation.skeleton.noise import contaminate, shuffle_columns
from drsl_cli.network.data import DiscreteData


def constant_data(rows=4000, sizes=(3,) * 20):
    """Every cell is in its first state, so that noise shows."""
    states = tuple(tuple(f"s{state}" for state in range(size)) for size in sizes)
    return DiscreteData(
        np.zeros((rows, len(sizes)), dtype=np.int8), tuple(map(str, range(len(sizes)))), states
    )


def noisy(data, kind, level, states, seed=0):
    return contaminate(data, kind, level, states, np.random.default_rng(seed))


@pytest.mark.parametrize("states", ["own", "new"])
def test_huber_noise_replaces_whole_rows(states):
    changed = (noisy(constant_data(), "huber", 0.2, states).codes != 0).sum(axis=1)
    assert np.mean(changed > 0) == pytest.approx(0.2, abs=0.02)
    assert changed[changed > 0].mean() > 12


@pytest.mark.parametrize("states", ["own", "new"])
def test_independent_noise_changes_every_cell_that_it_hits(states):
    changed = noisy(constant_data(), "independent", 0.2, states).codes != 0
    assert changed.mean() == pytest.approx(0.2, abs=0.005)
    assert changed.sum(axis=1).var() == pytest.approx(20 * 0.2 * 0.8, rel=0.1)


def test_half_of_independent_noise_comes_from_the_networks():
    # A network's variable has k = 2..9 states, of which a share (k - 2) / k is new to a binary variable.
    expected = 0.5 * np.mean([(k - 2) / k for k in range(2, 10)])
    codes = noisy(constant_data(500, (2,) * 60), "independent", 1, "new").codes
    assert np.mean(codes >= 2) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("kind", ["huber", "independent"])
def test_states_are_kept_or_appended(kind):
    data = constant_data(sizes=(1, 2, 200, 200, 200, 200))
    assert noisy(data, kind, 0.5, "own").states == data.states
    twice = noisy(noisy(data, kind, 0.01, "new"), kind, 0.5, "new", seed=1)
    for old, new in zip(data.states, twice.states, strict=True):
        assert new[: len(old)] == old
        assert len(set(new)) == len(new) <= max(len(old), 9)
    assert twice.sizes[1] > 2
    assert not data.codes.any()


@pytest.mark.parametrize("kind", ["huber", "independent"])
def test_the_seed_decides_the_noise(kind):
    first, again, other = (noisy(constant_data(50), kind, 0.3, "new", seed).codes for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("kind", "level"), [("none", 0.5), ("huber", 0), ("huber", 1e-9), ("independent", 1e-9)]
)
def test_no_noise_changes_nothing(kind, level):
    assert not noisy(constant_data(10), kind, level, "new").codes.any()


def test_shuffling_keeps_marginals_and_breaks_dependence():
    column = np.arange(4000) % 2
    data = DiscreteData(np.column_stack([column, column]), ("a", "b"), (("x", "y"),) * 2)
    codes = shuffle_columns(data, np.random.default_rng(0)).codes
    assert codes.sum(axis=0).tolist() == [2000, 2000]
    assert abs(np.corrcoef(codes.T)[0, 1]) < 0.05
