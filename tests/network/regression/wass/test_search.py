"""Every inner search against brute force and against Algorithm 1 written out for one row."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

from drsl_cli.network.regression.wass import compiled, tensors
from drsl_cli.network.regression.wass.problem import Problem, draw_starts
from tests.cuda.graphs import tensors_in
from tests.network.regression.regressions import encode, owners

SIZES = st.lists(st.integers(2, 4), min_size=2, max_size=4)
SEEDS = st.integers(0, 1000)
BACKENDS = pytest.mark.parametrize(
    "backend", [lambda case: compiled, lambda case: case.searches], ids=["compiled", "tensors"]
)


class Case:
    """A random problem, in which `residual_map` is I - coefficients."""

    def __init__(self, sizes, seed, gamma=0.5, rows=7):
        self.rng = rng = np.random.default_rng(seed)
        self.sizes, self.owner = np.array(sizes), owners(sizes)
        self.nodes = range(len(sizes))
        free = self.owner[:, None] != self.owner
        self.residual_map = np.eye(len(free)) - rng.normal(size=free.shape) * free
        self.gamma = gamma * rng.uniform(1, 2, len(sizes))
        self.rows, self.weights = rng.integers(sizes, size=(rows, len(sizes))), rng.dirichlet(np.ones(rows))
        vectors = [
            encode(np.arange(k)[:, None], [k]) @ self.residual_map[self.owner == j]
            for j, k in enumerate(sizes)
        ]
        floats = [torch.tensor(array).float() for array in (np.vstack(vectors), self.gamma, self.weights)]
        self.problem = Problem(*floats[:2], torch.tensor(self.rows), floats[2], self.sizes)
        self.searches = tensors.TensorSearches(self.sizes, torch.device("cpu"))

    def objective(self, node, row, states, variables=None):
        used = np.isin(self.owner, self.nodes if variables is None else variables)
        moved, own = encode([states, row], self.sizes) * used
        residual = moved @ self.residual_map[:, self.owner == node]
        return residual @ residual / 2 - self.gamma[node] * np.abs(moved - own).sum()

    def improved(self, node, row, states, variable, variables=None):
        options = [
            [*states[:variable], state, *states[variable + 1 :]] for state in range(self.sizes[variable])
        ]
        return max(options, key=lambda option: self.objective(node, row, option, variables))

    def assert_found(self, worst, candidates):
        """`worst` is what comes of moving each row to the best of `candidates(node, row)`."""
        gradient, first_states = np.zeros(worst.gradient.shape), self.sizes.cumsum() - self.sizes
        for node in self.nodes:
            distance = 0
            for index, (row, share) in enumerate(zip(self.rows, self.weights, strict=True)):
                value, states = max((self.objective(node, row, x), list(x)) for x in candidates(node, row))
                assert float(worst.values[node, index]) == pytest.approx(value, abs=1e-3)
                moved, own = encode([states, row], self.sizes)
                distance += share * np.abs(moved - own).sum()
                gradient[first_states + states] += share * (moved @ self.residual_map) * (self.owner == node)
            assert float(worst.distance[node]) == pytest.approx(distance, abs=1e-4)
        np.testing.assert_allclose(worst.gradient, gradient, atol=1e-4)


@pytest.mark.parametrize("sizes", [[2, 2], [3, 2, 4], [2, 5, 2, 3]])
def test_exact_is_brute_force(sizes):
    case = Case(sizes, seed=1, rows=4)
    case.assert_found(
        case.searches.exact(case.problem), lambda node, row: itertools.product(*map(range, sizes))
    )


@BACKENDS
def test_greedy_is_algorithm_1(backend):
    case = Case([3, 2, 4, 3], seed=2)
    starts = draw_starts(case.sizes, 3, case.rng)

    def candidates(node, row):
        for order, first in zip(*starts, strict=True):
            states = [first if variable == order[0] else 0 for variable in case.nodes]
            for position in range(1, len(order)):
                states = case.improved(node, row, states, order[position], order[: position + 1])
            yield states

    case.assert_found(backend(case).greedy(case.problem, starts), candidates)


@BACKENDS
def test_ascent_is_coordinate_ascent_from_the_row(backend):
    case, order = Case([3, 2, 4, 3], seed=3), np.array([2, 0, 3, 1])

    def candidates(node, row):
        states = list(row)
        for variable in np.tile(order, 4):
            states = case.improved(node, row, states, variable)
        yield states

    case.assert_found(backend(case).ascent(case.problem, order), candidates)


@given(SIZES, SEEDS, st.sampled_from([0, 0.3, 2]), st.sampled_from([1, 10, "all"]))
def test_no_search_exceeds_exact_enumeration(sizes, seed, gamma, count):
    case = Case(sizes, seed, gamma)
    ceiling = case.searches.exact(case.problem).values + 1e-3
    assert (compiled.greedy(case.problem, draw_starts(case.sizes, count, case.rng)).values <= ceiling).all()
    assert (compiled.ascent(case.problem, case.rng.permutation(len(sizes))).values <= ceiling).all()


@given(SIZES, SEEDS)
def test_with_all_starts_and_a_large_gamma_the_greedy_is_exact_and_moves_no_row(sizes, seed):
    residual_map = Case(sizes, seed).residual_map
    case = Case(sizes, seed, gamma=len(residual_map) * np.square(residual_map).sum())
    worst = compiled.greedy(case.problem, draw_starts(case.sizes, "all", case.rng))
    torch.testing.assert_close(worst.values, case.searches.exact(case.problem).values, atol=1e-4, rtol=1e-5)
    assert not worst.distance.any()


def test_all_starts_are_every_state_of_every_variable():
    orders, states = draw_starts(np.array([2, 3]), "all", np.random.default_rng(0))
    assert sorted(zip(orders[:, 0], states, strict=True)) == [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)]
    assert (np.sort(orders) == [0, 1]).all()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_tensors_in_blocks_agree_with_the_compiled_tiles(device, monkeypatch):
    case = Case([3, 2, 9, 4, 2, 5], seed=4, rows=70)
    monkeypatch.setattr(tensors, "BLOCK_BYTES", 20_000)
    searches = tensors.TensorSearches(case.sizes, torch.device(device))
    starts, order = draw_starts(case.sizes, 10, case.rng), case.rng.permutation(6)
    there = Problem(*(tensor.to(device) for tensor in case.problem[:-1]), case.sizes)
    for found, expected in [
        (searches.greedy(there, starts), compiled.greedy(case.problem, starts)),
        (searches.ascent(there, order), compiled.ascent(case.problem, order)),
        (searches.exact(there), case.searches.exact(case.problem)),
    ]:
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4, check_device=False)


class LargestTensor(TorchFunctionMode):
    bytes = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.bytes = max([self.bytes, *(each.untyped_storage().nbytes() for each in tensors_in(result))])
        return result


def test_one_variable_of_many_states_does_not_pad_every_node_to_its_width(monkeypatch):
    case = Case([40, *[2] * 11], seed=5)
    monkeypatch.setattr(tensors, "BLOCK_BYTES", 2**17)
    with LargestTensor() as largest:
        searches = tensors.TensorSearches(case.sizes, torch.device("cpu"))
        searches.greedy(case.problem, draw_starts(case.sizes, 10, case.rng))
        searches.ascent(case.problem, case.rng.permutation(12))
    assert 0 < largest.bytes <= 2**17 < 4 * 12 * 12 * 40 * 39
