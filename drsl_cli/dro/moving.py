"""How far a density's score falls when the rows move: an attack, and a certificate against every attack.

The moves may have a mean squared length of delta^2 d, which is delta a column in root mean square.
A density takes part through two optional methods, which `protocols.py` describes.
"""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from drsl_cli.dro.protocols import LogDensity
from drsl_cli.dro.weighted import mean, row_probabilities

LogProb = Callable[[Tensor], Tensor]

_BLOCK_CELLS = 2**18
_ATTACK_STEPS = 15
_ATTACK_REACHES = (1.0, 3.0, math.inf)
"""In radii. Some models lose most when all rows move a little, and others when a few move far."""
_LOG_PRICES = range(-8, 35, 2)
_HALVINGS = 16
_TINY = 1e-300


def input_gradients(model: object) -> LogProb | None:
    """The model's `differentiable_log_prob`, if it has one."""
    return getattr(model, "differentiable_log_prob", None)


def attack(density: LogDensity, rows: Tensor, delta: float) -> Tensor | None:
    """Each row's log-likelihood (n,) after the worst moves that projected gradients find.

    None if the density has no gradients for its inputs.
    """
    if (log_prob := input_gradients(density)) is None:
        return None
    unmoved = density.log_prob(rows)
    if delta == 0:
        return unmoved
    probabilities, scores, costs = row_probabilities(unmoved, None), [unmoved], [torch.zeros_like(unmoved)]
    for reach in _ATTACK_REACHES:
        for moves, moved in ascend(log_prob, rows, probabilities, delta, _ATTACK_STEPS, reach):
            scores.append(torch.where(moved.isnan(), unmoved, moved))
            costs.append(moves.square().mean(-1))
    return _best_within(torch.stack(scores), torch.stack(costs), delta**2)


def _best_within(scores: Tensor, costs: Tensor, budget: float) -> Tensor:
    """Each row takes one of its T tried moves (T, n): the best at the lowest price that keeps the budget."""

    def chosen(log_price: Tensor) -> Tensor:
        return (scores + log_price.exp() * costs).argmin(0, keepdim=True)

    log_price = scores.new_full((), 100.0)
    for halving in range(40):
        trial = log_price - 100 / 2**halving
        log_price = torch.where(costs.gather(0, chosen(trial)).mean() <= budget, trial, log_price)
    choice = chosen(log_price)
    # A price can leave some of the budget unspent, so one whole step of the ascent may be better still.
    priced = torch.where(costs.gather(0, choice).mean() <= budget, scores.gather(0, choice), scores[:1])
    candidates = torch.cat([scores, priced])
    return candidates.index_select(0, candidates.mean(1).argmin(0, keepdim=True))[0]


def ascend(
    log_prob: LogProb, rows: Tensor, masses: Tensor, delta: float, steps: int, reach: float
) -> Iterator[tuple[Tensor, Tensor]]:
    """Projected gradient ascent on the loss. Yields each step's moves (..., n, d) and scores (..., n).

    `masses` (..., n) are the rows' probabilities, and no row moves further than `reach` radii.
    """
    width = rows.shape[1]
    radius = delta * math.sqrt(width)
    # Where a column is constant, the rows lie on a ridge of the density, and have no gradient across it.
    nudge = 0.01 * delta * torch.arange(1, width + 1, dtype=rows.dtype, device=rows.device).sin()
    moves = torch.zeros_like(nudge).expand(*masses.shape, -1)
    _, gradient = _scores_and_gradient(log_prob, rows + moves + nudge)
    for step in range(steps):
        moves = moves - _to_radius(gradient, masses, radius, reach) / math.sqrt(step + 1)
        moves = _to_radius(moves, masses, radius, reach)
        scores, gradient = _scores_and_gradient(log_prob, rows + moves, needs_gradient=step + 1 < steps)
        yield moves, scores


def _to_radius(moves: Tensor, masses: Tensor, radius: float, reach: float) -> Tensor:
    """The moves times one factor, and cut to `reach` radii each, so that they just stay within the radius."""
    squares = moves.square().sum(-1).mul_(masses > 0) / radius**2
    factor = 1 / mean(squares, masses).unsqueeze(-1).clamp(min=_TINY)
    if reach < math.inf:
        # What the cut saves goes to the other rows. The cost is concave in the factor, so each of these
        # steps of Newton's method stays within the radius.
        for _ in range(8):
            cut = squares * factor >= reach**2
            left = 1 - reach**2 * mean(cut.to(masses), masses)
            free = mean(squares.masked_fill(cut, 0.0), masses)
            factor = factor.maximum(torch.where(free > 0, left / free, 0.0).unsqueeze(-1))
    factors = factor.minimum(reach**2 / squares).masked_fill_(squares == 0, 0.0)
    return moves * factors.sqrt_().unsqueeze(-1)


def _scores_and_gradient(
    log_prob: LogProb, rows: Tensor, needs_gradient: bool = True
) -> tuple[Tensor, Tensor]:
    """In blocks of rows, since autograd keeps every activation. A row whose gradient overflows gets 0."""
    scores, gradient = rows.new_empty(rows.shape[:-1]), torch.zeros_like(rows)
    size = max(_BLOCK_CELLS * (16 if rows.is_cuda else 1) * rows.shape[-2] // rows.numel(), 1)
    for start in range(0, rows.shape[-2], size):
        block = slice(start, start + size)
        with torch.set_grad_enabled(needs_gradient):
            points = rows[..., block, :].detach().requires_grad_(needs_gradient)
            found = log_prob(points)
            if needs_gradient:
                gradient[..., block, :] = torch.autograd.grad(found.sum(), points)[0]
        scores[..., block] = found.detach()
    return scores, gradient.nan_to_num_(0.0, 0.0, 0.0).clamp_(-1e100, 1e100)


def certificate(
    density: LogDensity, rows: Tensor, delta: float, counts: Tensor | None = None
) -> Tensor | None:
    """Terms (n,) below whose mean no moves within the radius can push the rows' mean log-likelihood.

    Only the mean is a bound, since one row may take more than its part of the radius. None if the density
    has no `lower_envelope`.
    """
    if (envelope := getattr(density, "lower_envelope", None)) is None:
        return None
    if delta == 0:
        return density.log_prob(rows)
    probabilities, budget = row_probabilities(rows.T, counts), delta**2 * rows.shape[1]
    best, highest = rows.new_full((), _LOG_PRICES[-1]), rows.new_full((), -math.inf)

    def terms(log_price: Tensor) -> Tensor:
        return bound(envelope(rows, log_price.exp()), log_price.exp(), budget)

    def attempt(log_price: Tensor) -> None:
        nonlocal best, highest
        value = terms(log_price) @ probabilities
        best, highest = torch.where(value > highest, log_price, best), highest.fmax(value)

    # Every price gives a true bound. It can have several peaks, since thin components drop out as the price
    # falls, so the search for the best starts with a grid.
    for log_price in _LOG_PRICES:
        attempt(torch.full_like(best, log_price))
    for halving in range(1, _HALVINGS + 1):
        centre, stride = best, _LOG_PRICES.step / 2**halving
        attempt(centre - stride)
        attempt(centre + stride)
    return terms(best)


def bound(envelope: Tensor, price: Tensor, budget: float) -> Tensor:
    """A certificate's terms (..., n), by weak duality, from the lower envelope at any price (...)."""
    return envelope - price.unsqueeze(-1) * budget / 2
