"""Rows to calibrate a network's p-values on, and a network that never saw them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.family import HeldOut
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.distribution import NetworkDistribution
from drsl_cli.network.model import Network, fit_network
from drsl_cli.network.search.hill_climbing import hill_climb
from drsl_cli.tables.split import distinct_rows
from drsl_cli.tables.table import Table

_SHARE = 0.3
_MOST_ROWS = 2000
_RARE = 0.1
"""A row that the network expects fewer times than this does not repeat by chance."""
_FEWEST_RARE = 20
_SMALL_ROWS, _SMALL_COLUMNS = 4000, 40
"""In a table no larger, the arrows too would flatter the rows that they were learnt from."""


def hold_rows_out(table: Table, network: Network, smoothing: float, seed: int) -> HeldOut:
    """Copies of a common row may fall on both sides: among labels they are natural, also in new rows."""
    firsts, ranks = distinct_rows(table.values)
    counts = np.bincount(ranks, table.row_weights)
    rows, counts, rng = table.values[firsts[counts > 0]], counts[counts > 0], np.random.default_rng(seed)
    is_rare = ~np.isnan(rows).any(axis=1)
    is_rare[is_rare] = network.log_likelihood(rows[is_rare].astype(int)) < np.log(_RARE / counts.sum())
    copies = np.where(is_rare, 1, np.ceil(counts).clip(max=2**40))
    held = counts * rng.binomial(copies.astype(np.int64), min(_SHARE, _MOST_ROWS / copies.sum())) / copies
    kept = counts - held
    if 0 < kept.sum() <= _SMALL_ROWS and rows.shape[1] <= _SMALL_COLUMNS:
        with suppress(UserError):  # Past a limit on inference or on tables, the arrows stay.
            codes = NetworkDistribution(network).draw(rows, seed, blanks=True).astype(np.int64)
            data = DiscreteData(codes, network.names, network.states)
            network = fit_network(data, hill_climb(data, weights=kept), smoothing, kept)
    rare = counts[is_rare].clip(min=1)
    repetition = float(rare @ rare / rare.sum()) if len(rare) >= _FEWEST_RARE else 1.0
    judge = NetworkDistribution(_recounted(network, rows, kept, smoothing))
    return HeldOut(rows[held > 0], held[held > 0], judge, repetition)


def _recounted(network: Network, rows: np.ndarray, counts: np.ndarray, smoothing: float) -> Network:
    """Each table from the rows that have its whole family."""
    tables = []
    for node, parents in enumerate(network.parents):
        family = rows[:, [*parents, node]]
        seen, like = ~np.isnan(family).any(axis=1), network.tables[node]
        cells = np.ravel_multi_index(
            tuple(family[seen].astype(int).T), [network.sizes[v] for v in (*parents, node)]
        )
        tally = np.bincount(cells, counts[seen], like.size).reshape(like.shape) + smoothing / like.shape[1]
        tables.append(tally / tally.sum(axis=1, keepdims=True))
    return replace(network, tables=tuple(tables))
