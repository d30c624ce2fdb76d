"""The quotient normalised maximum likelihood of a DAG (Silander, Leppä-aho, Jääsaari and Roos, AISTATS 2018).

Like BIC it is the log-likelihood less a penalty, the same for equivalent DAGs. But BIC
charges for every cell of a table, however few rows could fill it, and so drops real parents that have many
states. This penalty is what a table of that size can gain from chance on that many rows.
"""

import math
from collections.abc import Sequence

import numpy as np

from drsl_cli.network.model import MAX_TABLE_CELLS
from drsl_cli.network.search.scores.counting import Tally
from drsl_cli.network.search.scores.likelihood import likelihood_gains

ARROW_PRICE = 2.0
"""In nats: a prior for sparse graphs. In small tables, which admit chance edges, it brings qNML up to BIC."""


def parent_gains(tally: Tally, child: int, parents: Sequence[int], others: np.ndarray) -> np.ndarray:
    """What the score gains when each of `others`, on its own, joins the child's parents."""
    size, strata = int(tally.sizes[child]), float(math.prod(tally.sizes[list(parents)].tolist()))
    cells = strata * size * np.append(tally.sizes[others], 1)
    family, margin = regret(max(tally.total, 2.0), np.array([cells, cells / size]))
    penalties = family - margin
    gains = likelihood_gains(tally, child, parents, others) - (penalties[:-1] - penalties[-1]) - ARROW_PRICE
    return np.where(cells[:-1] > MAX_TABLE_CELLS, np.minimum(gains, 0), gains)


def regret(rows: float, cells: float | np.ndarray) -> np.ndarray:
    """The log of the multinomial's normalising sum, by Szpankowski and Weinberger's approximation."""
    ratio = cells / rows
    root = 0.5 + np.sqrt(0.25 + 1 / ratio)
    value = rows * (np.log(ratio) + (ratio + 2) * np.log(root) - 1 / root) - np.log(root + 2 / ratio) / 2
    return np.where(cells > 1, value, 0.0)
