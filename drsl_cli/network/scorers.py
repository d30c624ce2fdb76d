"""A network for each fold of a table, to score the rows that it never saw."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from drsl_cli.errors import UserError
from drsl_cli.family import Run
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.distribution import NetworkDistribution
from drsl_cli.network.model import Network, fit_network
from drsl_cli.network.search.hill_climbing import hill_climb
from drsl_cli.network.settings import NetworkFit
from drsl_cli.tables.schema import Schema
from drsl_cli.tables.table import blank_codes

_SMALL_ROWS, _SMALL_COLUMNS = 4000, 40
"""In a table no larger, the arrows too would flatter the rows that they were learnt from."""


def fit_scorers(
    rows: np.ndarray,
    counts: np.ndarray,
    schema: Schema,
    fitted: NetworkDistribution,
    settings: NetworkFit,
    run: Run,
) -> tuple[NetworkDistribution, ...]:
    """`counts` (folds, n) are those that each scorer learns from."""
    network, smoothing = fitted.network, settings.smoothing
    rows, networks = np.where(np.isnan(rows), blank_codes(schema), rows), [network] * len(counts)
    if counts.sum(axis=1).max() <= _SMALL_ROWS and rows.shape[1] <= _SMALL_COLUMNS:
        with suppress(UserError):  # Past a limit on inference or on tables, the arrows stay.
            codes = fitted.draw(rows, run.seed, blanks=True).astype(np.int64)
            data = DiscreteData(codes, network.names, network.states)
            networks = [fit_network(data, hill_climb(data, weights=own), smoothing, own) for own in counts]
    return tuple(
        NetworkDistribution(_recounted(one, rows, own, smoothing))
        for one, own in zip(networks, counts, strict=True)
    )


def _recounted(network: Network, rows: np.ndarray, counts: np.ndarray, smoothing: float) -> Network:
    """Each table from the rows that have its whole family."""
    tables = []
    for node, parents in enumerate(network.parents):
        family = rows[:, [*parents, node]]
        seen, like = ~np.isnan(family).any(axis=1), network.tables[node]
        cells = np.ravel_multi_index(
            tuple(family[seen].astype(int).T), [network.sizes[v] for v in (*parents, node)]
        )
        smoothed = np.bincount(cells, counts[seen], like.size).reshape(like.shape) + smoothing / like.shape[1]
        tables.append(smoothed / smoothed.sum(axis=1, keepdims=True))
    return replace(network, tables=tuple(tables))
