"""Rows to calibrate a network's p-values on, and a copy of the network whose tables never saw them."""

from dataclasses import replace

import numpy as np

from drsl_cli.family import HeldOut
from drsl_cli.network.distribution import NetworkDistribution
from drsl_cli.network.model import Network
from drsl_cli.tables.split import distinct_rows
from drsl_cli.tables.table import Table

_SHARE = 0.3
_MOST_ROWS = 2000


def hold_rows_out(table: Table, network: Network, smoothing: float, seed: int) -> HeldOut:
    """Copies of a row may fall on both sides: among labels they are natural, also in new rows."""
    firsts, ranks = distinct_rows(table.values)
    counts = np.bincount(ranks, table.row_weights)
    rows, counts, rng = table.values[firsts[counts > 0]], counts[counts > 0], np.random.default_rng(seed)
    copies = np.ceil(counts).clip(max=2**40)
    held = counts * rng.binomial(copies.astype(np.int64), min(_SHARE, _MOST_ROWS / copies.sum())) / copies
    tables = []
    for node, parents in enumerate(network.parents):
        family = rows[:, [*parents, node]]
        seen, like = ~np.isnan(family).any(axis=1), network.tables[node]
        cells = np.ravel_multi_index(
            tuple(family[seen].astype(int).T), [network.sizes[v] for v in (*parents, node)]
        )
        tally = (
            np.bincount(cells, (counts - held)[seen], like.size).reshape(like.shape)
            + smoothing / like.shape[1]
        )
        tables.append(tally / tally.sum(axis=1, keepdims=True))
    return HeldOut(
        rows[held > 0], held[held > 0], NetworkDistribution(replace(network, tables=tuple(tables)))
    )
