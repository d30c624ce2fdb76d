"""KL: for each node, minimise over W and gamma > 0

    gamma * log mean exp(loss / gamma) + gamma * epsilon / m,

which is the largest mean loss under a reweighting of the rows whose KL divergence is at most epsilon / m.
"""

import logging
from functools import partial

from torch import Tensor

from drsl_cli.compute.replay import Replay
from drsl_cli.dro.adversary import Adversary
from drsl_cli.dro.ambiguity.kl import KL
from drsl_cli.errors import UserError
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.network.regression.encoding import (
    BLOCK_CELLS,
    BLOCK_COLUMNS,
    Encoding,
    NodeBlock,
    Warn,
    node_blocks,
    node_sums,
)
from drsl_cli.network.regression.lbfgs import minimise

log = logging.getLogger(__name__)

MAX_CELLS = 200_000_000
RIDGE = 1e-7
"""Where columns are collinear the optimum is not unique; this penalty picks the shortest W."""
GAMMA_TOLERANCE = 1e-9


def fit_kl(
    encoding: Encoding, epsilon: float, progress: Progress = no_progress, warn: Warn = log.warning
) -> Tensor:
    """The coefficients, by L-BFGS from least squares, with the best gamma found anew at each point."""
    encoded = _encode(encoding)
    coefficients, converged = encoding.zeros(encoding.width, encoding.width), True
    for block in node_blocks(encoding, RIDGE, columns=min(BLOCK_COLUMNS, BLOCK_CELLS // len(encoded) + 1)):
        risk = partial(Replay(), partial(_risk, encoded, encoding.weights, epsilon / encoding.total, block))
        coefficients[:, block.columns], reached = minimise(risk, block.ridge_solution(), block)
        converged &= reached
        progress("KL", block.nodes.stop, len(encoding.sizes))
    if not converged:
        warn(f"KL has not converged with epsilon={epsilon:g}; its scores are approximate.")
    return coefficients


def _encode(encoding: Encoding) -> Tensor:
    if len(encoding.rows) * encoding.width > MAX_CELLS:
        raise UserError(
            f"KL takes at most {MAX_CELLS:,} cells, and the table has {len(encoding.rows)} distinct rows of "
            f"{encoding.width} encoded columns",
            "Use fewer rows, or methods=[Reg]",
        )
    encoded = encoding.zeros(len(encoding.rows), encoding.width)
    for rows, values in encoding.encoded_rows():
        encoded[rows] = values
    return encoded


def _risk(
    encoded: Tensor, weights: Tensor, radius: float, block: NodeBlock, coefficients: Tensor
) -> tuple[Tensor, Tensor]:
    """Each node's worst-case loss, and its gradient, which is that of the loss under the worst weights."""
    errors = coefficients.T @ encoded.T - encoded[:, block.columns].T
    losses = node_sums(errors.square(), block.widths, 0) / 2
    worst = Adversary(KL(GAMMA_TOLERANCE), radius).respond(-losses, weights)
    gradient = block.without_own(encoded.T @ (errors * (worst.weights * weights)[block.owners]).T)
    return RIDGE / 2 * block.dot(coefficients, coefficients) - worst.value, gradient + RIDGE * coefficients
