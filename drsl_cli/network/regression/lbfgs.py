"""L-BFGS on the convex problems of all the nodes in a block at once."""

from collections import deque
from collections.abc import Callable

import torch

from drsl_cli.network.regression.encoding import NodeBlock

Objective = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
"""From coefficients to each node's value, and the gradient."""

Pair = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""A step, the change of the gradient over it, and each node's 1 / (their inner product), or 0 if unused."""

MEMORY = 8
TOLERANCE = 1e-9
MAX_EVALUATIONS = 1000
GPU_CHECK_EVERY = 5
"""The test for convergence makes the host wait for a GPU."""


def minimise(objective: Objective, start: torch.Tensor, block: NodeBlock) -> tuple[torch.Tensor, bool]:
    """The minimiser, and whether every node reached it. `block.solve` is the preconditioner.

    Each evaluation tries one step for every node. A node whose value did not fall enough stays where it is
    and shortens its step, so no node waits for another's line search.
    """
    point, (value, gradient) = start, objective(start)
    pairs: deque[Pair] = deque(maxlen=MEMORY)
    length, scale = torch.ones_like(value), torch.ones_like(value)
    for evaluation in range(MAX_EVALUATIONS):
        step = -_inverse_hessian_times(gradient, pairs, scale, block) * length[block.owners]
        promised = -block.dot(gradient, step)
        if (start.is_cpu or evaluation % GPU_CHECK_EVERY == 0) and promised.max() < TOLERANCE:
            return point, True
        new_value, new_gradient = objective(point + step)
        change = new_gradient - gradient
        curvature = block.dot(step, change)
        usable = curvature > 1e-18
        pairs.append((step, change, torch.where(usable, 1 / curvature, 0)))
        scale = torch.where(usable, curvature / block.dot(change, block.solve(change)), scale)
        accepted = new_value <= value - 1e-4 * promised
        length = torch.where(accepted, 1, length / 2)
        value = torch.where(accepted, new_value, value)
        point = torch.where(accepted[block.owners], point + step, point)
        gradient = torch.where(accepted[block.owners], new_gradient, gradient)
    return point, False


def _inverse_hessian_times(
    vector: torch.Tensor, pairs: deque[Pair], scale: torch.Tensor, block: NodeBlock
) -> torch.Tensor:
    """The two-loop recursion (Nocedal and Wright, Algorithm 7.4)."""
    vector, alphas = vector.clone(), []
    for step, change, weight in reversed(pairs):
        alphas.append(weight * block.dot(step, vector))
        vector.addcmul_(change, alphas[-1][block.owners], value=-1)
    vector = block.solve(vector) * scale[block.owners]
    for (step, change, weight), alpha in zip(pairs, reversed(alphas), strict=True):
        vector.addcmul_(step, (alpha - weight * block.dot(change, vector))[block.owners])
    return vector
