"""Each way through the rows, against the plain formulas."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from drsl_cli.compute.threads import limited_threads
from drsl_cli.density.mixture import lifted
from drsl_cli.density.mixture.cpu.compiled import CompiledPasses
from drsl_cli.density.mixture.lifted import LiftedPasses
from drsl_cli.density.mixture.plain import PlainPasses
from drsl_cli.density.mixture.stack import Stack
from tests.density.samples import component_log_densities, generator, random_mixture, scipy_log_prob


def stack_of(mixtures, factorise=Stack.of):
    parts = (torch.cat([mixture.tensors()[name] for mixture in mixtures]) for name in mixtures[0].tensors())
    return factorise(tuple(len(mixture.means) for mixture in mixtures), *parts)


def problem(count, width):
    mixtures = [random_mixture(size, width, seed=size) for size in (3, 1, 4)]
    rows = torch.cat([mixture.sample(count, generator()) for mixture in mixtures])[::3].contiguous()
    weights, powers = 3 * torch.rand(2, 3, count, generator=generator(), dtype=torch.float64) ** 4
    counts = torch.randint(1, 4, (count,), generator=generator()).double()
    return mixtures, rows, (weights, powers, counts)


@pytest.fixture(params=["plain", "compiled", "lifted", "lifted in blocks"])
def passes(request, monkeypatch):
    if request.param == "lifted in blocks":
        monkeypatch.setattr(lifted, "BLOCK_CELLS", 5000)
    return {"plain": PlainPasses, "compiled": CompiledPasses}.get(request.param, LiftedPasses)


@pytest.mark.parametrize(
    ("count", "width"), [(1, 1), (31, 2), (257, 7), (600, 8), (300, 17), (1100, 30), (4200, 3)]
)
def test_matches_the_plain_formulas(passes, count, width):
    mixtures, rows, inputs = problem(count, width)
    weights, powers, counts = (tensor.numpy() for tensor in inputs)
    z = rows.numpy()
    responsibilities = [
        counts * softmax(np.log(m.proportions.numpy())[:, None] + p * component_log_densities(m, z), axis=0)
        for m, p in zip(mixtures, powers, strict=True)
    ]
    masses = np.concatenate([own * weight for own, weight in zip(responsibilities, weights, strict=True)])
    expected = (
        np.concatenate(responsibilities).sum(1),
        masses.sum(1),
        masses @ z,
        np.einsum("cn,ni,nj->cij", masses, z, z),
    )

    bound = passes(rows)
    stack, moments_of = stack_of(mixtures, bound.stack), bound.moments_under(*inputs)
    for _ in ("by adding up", "by subtracting from the first pass"):
        for found, wanted in zip(moments_of(stack), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-8)
    np.testing.assert_allclose(
        bound.log_likelihood(stack), [scipy_log_prob(m, z) for m in mixtures], rtol=1e-10
    )


def test_a_broken_mixture_gives_nan_and_spares_the_others(passes):
    mixtures, rows, _ = problem(40, 3)
    mixtures[0].covariances[1] = -torch.eye(3)
    scores = passes(rows).log_likelihood(stack_of(mixtures, passes(rows).stack))
    assert scores[0].isnan().all()
    np.testing.assert_allclose(scores[2], scipy_log_prob(mixtures[2], rows.numpy()))


def test_a_row_scores_the_same_whatever_its_neighbours():
    mixtures, rows, _ = problem(700, 5)
    rows[3], rows[400, 1] = 1e200, torch.inf
    stack = stack_of(mixtures)
    together = CompiledPasses(rows).log_likelihood(stack)
    alone = [CompiledPasses(part, reused=False).log_likelihood(stack) for part in rows.split([0, 1, 12, 687])]
    assert torch.equal(together, torch.cat(alone, dim=1))
    assert together.isfinite().all(0).logical_not().nonzero().flatten().tolist() == [3, 400]


def test_the_number_of_threads_changes_no_bit():
    mixtures, rows, inputs = problem(9000, 4)
    results = []
    for threads in (1, 3):
        with limited_threads(threads):
            results.append(CompiledPasses(rows).moments_under(*inputs)(stack_of(mixtures)))
    assert all(map(torch.equal, *results))
