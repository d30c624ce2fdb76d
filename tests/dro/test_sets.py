"""The sets that reweight rows, and trimming."""

import math
from functools import cache

import cvxpy
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.api.parameters import ambiguity_values
from drsl_cli.contracts import Response
from drsl_cli.dro.adversary import Adversary
from drsl_cli.dro.settings import AdversarySettings
from drsl_cli.errors import UserError
from tests.cuda.waiting import no_waiting

REWEIGHTING = ["kl", "chi2", "cvar", "tv", "groups"]
each_set = pytest.mark.parametrize("name", REWEIGHTING)
SCORE = st.floats(-1e6, 1e3) | st.sampled_from([-3.0, 0.0, 1e-9])
ROWS = st.lists(st.tuples(SCORE, st.integers(1, 4), st.integers(-1, 2)), min_size=1, max_size=12)
DELTAS = st.sampled_from([1e-9, 0.01, 0.3, math.log(2), 0.5, 3.0, 1e3])
TRIMS = st.sampled_from([0.0, 0.1, 0.25])


@cache
def built(name):
    return AdversarySettings(ambiguity=ambiguity_values(name)).adversary(1e-10).ambiguity


def adversary(name, delta, trim=0.0):
    return Adversary(built(name), delta, trim)


def columns(rows):
    scores, counts, groups = zip(*rows, strict=True)
    return torch.tensor(scores, dtype=torch.float64), torch.tensor(counts), torch.tensor(groups)


def tied_rows(seed, count=30):
    rng = np.random.default_rng(seed)
    parts = rng.standard_t(3, count).round(1), rng.integers(1, 5, count), 7 * rng.integers(5, size=count)
    return tuple(map(torch.from_numpy, parts))


def solved(name, delta, scores, groups):
    """For rows that count once each."""
    count = len(scores)
    weights = cvxpy.Variable(count, nonneg=True)
    if name == "groups":
        weights = cvxpy.Variable(groups.max() + 1, nonneg=True)[groups]
    within = {
        "chi2": cvxpy.norm(weights - 1) <= math.sqrt(count * delta),
        "cvar": weights <= math.exp(delta),
        "tv": cvxpy.norm1(weights - 1) / 2 <= count * delta,
    }.get(name, -cvxpy.sum(cvxpy.entr(weights)) <= count * delta)
    problem = cvxpy.Problem(cvxpy.Minimize(weights @ scores / count), [cvxpy.sum(weights) == count, within])
    return problem.solve(solver="CLARABEL")


@each_set
@pytest.mark.parametrize(("delta", "trimmed"), [(0.02, 0), (0.5, 0), (0.9, 7), (4.0, 3)])
def test_agrees_with_a_convex_solver_on_the_copies(name, delta, trimmed):
    for seed in range(2):
        scores, counts, groups = tied_rows(seed)
        if name == "groups" and trimmed:  # Which of two tied rows goes would matter to their groups.
            scores = scores + torch.arange(len(scores)) * 1e-3
        copies = [part.repeat_interleave(counts).numpy() for part in (scores, groups)]
        kept = copies[0].argsort()[trimmed:]
        optimum = solved(name, delta, *(part[kept] for part in copies))

        value = adversary(name, delta, trimmed / len(copies[0])).respond(scores, counts, groups).value

        assert value.item() == pytest.approx(optimum, abs=1e-6)


@each_set
@given(ROWS, DELTAS)
def test_the_weights_are_feasible(name, rows, delta):
    scores, counts, groups = columns(rows)
    weights = adversary(name, delta).respond(scores, counts, groups).weights.repeat_interleave(counts)

    assert weights.min() >= 0
    assert weights.mean().item() == pytest.approx(1, abs=1e-12)
    distance = {
        "chi2": (weights - 1).square().mean(),
        "cvar": weights.max().log(),
        "tv": (weights - 1).abs().mean() / 2,
    }.get(name, torch.xlogy(weights, weights).mean())
    assert distance <= delta * (1 + 1e-8) + 1e-12


@each_set
@given(ROWS, DELTAS, TRIMS)
def test_a_count_acts_as_copies_and_a_larger_radius_is_no_better(name, rows, delta, trim):
    scores, counts, groups = columns(rows)
    weights, value = adversary(name, delta, trim).respond(scores, counts, groups)
    copies = scores.repeat_interleave(counts), None, groups.repeat_interleave(counts)
    theirs = adversary(name, delta, trim).respond(*copies)

    slack = 1e-8 * (1 + scores.abs().max().item())
    assert theirs.value.item() == pytest.approx(value.item(), abs=slack)
    if name != "groups":  # There, means that are equal but for rounding may share the weight in any way.
        np.testing.assert_allclose(theirs.weights, weights.repeat_interleave(counts), atol=1e-5)
    assert adversary(name, 2 * delta, trim).respond(scores, counts, groups).value <= value + slack
    assert value <= adversary(name, 0, trim).respond(scores, counts, groups).value + slack


@pytest.mark.parametrize("name", [*REWEIGHTING, "wasserstein", "both"])
def test_a_radius_of_zero_is_maximum_likelihood(name):
    scores, counts, groups = tied_rows(0)
    weights, value = adversary(name, 0).respond(scores, counts, groups)
    assert (weights == 1).all()
    assert value.item() == pytest.approx(np.average(scores, weights=counts))


def test_on_scores_alone_a_set_that_moves_rows_only_reweights():
    scores = tied_rows(0)[0]
    assert (adversary("wasserstein", 0.1).respond(scores).weights == 1).all()
    both, plain = adversary("both", 0.1), adversary("kl", 0.5)
    np.testing.assert_allclose(both.respond(scores).weights, plain.respond(scores).weights, rtol=1e-3)


@each_set
@pytest.mark.parametrize("trim", [0.0, 0.1])
def test_members_are_answered_apart_though_some_are_lost_or_meet_an_impossible_row(name, trim):
    scores, counts, groups = tied_rows(1)
    members = scores.repeat(4, 1)
    members[1, 3], members[2, 4], members[3] = math.nan, -math.inf, -scores
    ours = adversary(name, 0.3, trim)
    weights, values = ours.respond(members, counts, groups)

    for member in (0, 3):
        np.testing.assert_allclose(weights[member], ours.respond(members[member], counts, groups).weights)
    np.testing.assert_allclose(weights[1], 1)
    assert values[1].isnan()
    assert weights[2].isfinite().all()
    assert (weights[2, 4] == 0 and values[2].isfinite()) if trim else values[2] == -math.inf


@each_set
@pytest.mark.cuda
def test_a_gpu_gives_the_same_answer_without_waiting(name):
    scores, counts, groups = tied_rows(2)
    given, ours = (torch.stack([scores, -scores]), counts, groups), adversary(name, 0.3, 0.1)
    there = [part.cuda() for part in given]
    with no_waiting():
        found = ours.respond(*there)
    np.testing.assert_allclose(found.weights.cpu(), ours.respond(*given).weights, atol=1e-8)


class Faulty:
    def __init__(self, answer):
        self.answer = answer

    def worst_case(self, scored, delta):
        return self.answer(torch.ones_like(scored.log_likelihood))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda ones: ones, "no Response"),
        (lambda ones: Response(ones.numpy()), "no Response of tensors"),
        (lambda ones: Response(ones[0]), r"shape \(3,\) for scores of the shape \(2, 3\)"),
        (lambda ones: Response(ones * torch.tensor([-1, 2, 2])), "negative"),
        (lambda ones: Response(ones * math.nan), "NaN"),
        (lambda ones: Response(ones / 3), "a mean of 0.333333"),
        (lambda ones: Response(ones, ones[..., None]), "moves_rows = True"),
    ],
)
def test_a_users_set_is_told_what_is_wrong_with_its_answer(answer, message):
    with pytest.raises(UserError, match=f"set Faulty gave .*{message}"):
        Adversary(Faulty(answer), 0.5).respond(torch.zeros(2, 3))
