"""What the CPU's passes remember between calls must save work and change nothing."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.density.mixture.cpu import screening
from drsl_cli.density.mixture.cpu.compiled import CompiledPasses
from drsl_cli.density.mixture.cpu.e_step import PACKS
from drsl_cli.density.mixture.cpu.order import neighbourly_order
from drsl_cli.density.mixture.lifted import LiftedPasses
from drsl_cli.density.mixture.stack import Stack

SIZES = (4, 2)
seeds, paces = st.integers(0, 10**6), st.sampled_from([0.0, 1e-3, 0.03, 0.3, 3.0])


def wandering(rng, width, pace, steps):
    """Narrow components that lie apart, and move by about `pace` of their size at each step."""
    means, factors = 2 * rng.normal(size=(6, width)), 0.2 * rng.normal(size=(6, width, width))
    for _ in range(steps):
        proportions = np.concatenate([rng.dirichlet(np.ones(size)) for size in SIZES])
        covariances = factors @ factors.swapaxes(1, 2) + 1e-3 * np.eye(width)
        yield Stack.of(SIZES, *map(torch.from_numpy, (proportions, means, covariances)))
        means = means + 0.2 * pace * rng.normal(size=means.shape)
        factors = factors + pace * factors @ rng.normal(size=factors.shape) / width


def per_row(rng, count):
    weights, powers = torch.from_numpy(rng.lognormal(0, 2, (2, len(SIZES), count)))
    return weights, powers, torch.from_numpy(rng.integers(1, 4, count)).double()


@given(seeds, st.integers(1, 14), paces)
def test_drifts_bound_every_rows_new_distance(seed, width, pace):
    rng = np.random.default_rng(seed)
    one, two = (Stack._make(map(np.asarray, stack)) for stack in wandering(rng, width, pace, 2))
    rows = 3 * rng.normal(size=(width, 500))
    old, new = (np.linalg.norm(s.whiteners @ rows - s.centres[:, :, None], axis=1) for s in (one, two))

    shift, least, most = screening.drifts(one.whiteners, one.centres, two.means, two.covariances).T[
        :, :, None
    ]

    assert (least * (old - shift) <= new).all()
    assert (new <= most * (old + shift)).all()
    assert pace > 0 or (least > 0.9999).all()


@given(seeds, st.integers(1, 14), paces)
def test_passes_that_keep_their_bounds_equal_passes_that_forget_them_to_the_bit(seed, width, pace):
    rng = np.random.default_rng(seed)
    rows = torch.from_numpy(2 * rng.normal(size=(603, width)))
    keeping, forgetting = CompiledPasses(rows), CompiledPasses(rows)
    for step, stack in enumerate(wandering(rng, width, pace, 6)):
        if step % 3 == 0:
            inputs = per_row(rng, len(rows))
            assert torch.equal(keeping.log_likelihood(stack), CompiledPasses(rows).log_likelihood(stack))
            found, fresh = keeping.moments_under(*inputs), forgetting.moments_under(*inputs)
        forgetting._last = None
        assert all(map(torch.equal, found(stack), fresh(stack)))


def test_far_components_are_left_out_from_the_second_pass():
    rng = np.random.default_rng(0)
    stacks = list(wandering(rng, 5, 1e-3, 2))
    passes = CompiledPasses(
        stacks[0].means[-2:].repeat(256, 1) + 0.05 * torch.from_numpy(rng.normal(size=(512, 5)))
    )
    computed = []
    for stack in stacks:
        passes.log_likelihood(stack)
        computed.append(passes._spaces[0].lengths[:2].sum() / PACKS)
    assert computed == [2, 1]


@given(seeds, st.integers(0, 300), st.integers(1, 5))
def test_the_order_is_a_permutation_of_any_rows(seed, count, width):
    rows = np.random.default_rng(seed).choice(
        [0, 1, 2, 1e300, np.nan], (count, width), p=[0.3] * 3 + [0.05] * 2
    )
    assert sorted(neighbourly_order(rows, 8)) == list(range(count))


def test_the_order_gathers_clusters():
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=2003)
    rows = 20 * rng.normal(size=(5, 6))[labels] + rng.normal(size=(2003, 6))
    packs = labels[neighbourly_order(rows, 8)][:2000].reshape(-1, 8)
    assert (np.ptp(packs, axis=1) == 0).mean() > 0.9


@pytest.mark.parametrize("weight", [1.0, 1e-13])
def test_the_largest_component_is_accurate_even_when_the_adversary_drains_it(weight):
    rows = torch.from_numpy(np.random.default_rng(0).normal(size=(500, 3)))
    rows[:100] += 50
    means = torch.tensor([[0.0] * 3, [50.0] * 3]).double()
    stack = Stack.of((2,), torch.tensor([0.9, 0.1]).double(), means, torch.eye(3).double().repeat(2, 1, 1))
    ones = torch.ones(1, 500).double()
    inputs = torch.where(torch.arange(500) < 100, ones, weight), ones, ones[0]
    moments_of = CompiledPasses(rows).moments_under(*inputs)
    moments_of(stack)

    found, wanted = moments_of(stack), LiftedPasses(rows).moments_under(*inputs)(stack)

    np.testing.assert_allclose(found.second, wanted.second, rtol=1e-9)
    np.testing.assert_allclose(found.first, wanted.first, rtol=1e-9)


def test_a_broken_mixture_has_nan_moments_and_leaves_no_trace():
    rng = np.random.default_rng(0)
    rows, inputs = torch.from_numpy(rng.normal(size=(100, 3))), per_row(rng, 100)
    (stack,) = wandering(rng, 3, 0.0, 1)
    passes = CompiledPasses(rows)
    sound = passes.moments_under(*inputs)(stack)
    centres = stack.centres.clone()
    centres[1, 2] = torch.nan

    for found, wanted in zip(
        passes.moments_under(*inputs)(stack._replace(centres=centres)), sound, strict=True
    ):
        assert found[:4].isnan().all()
        assert torch.equal(found[4:], wanted[4:])
    assert all(map(torch.equal, passes.moments_under(*inputs)(stack), sound))
