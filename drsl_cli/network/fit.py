"""A network from a table: a skeleton, its arrows, and smoothed tables."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from drsl_cli.compute.devices import select_device
from drsl_cli.errors import UserError
from drsl_cli.family import Fit, Run
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.distribution import NetworkDistribution
from drsl_cli.network.hidden.suspects import Suspects
from drsl_cli.network.learner import Learner
from drsl_cli.network.methods import Learned
from drsl_cli.network.model import Network, fit_network
from drsl_cli.network.settings import NetworkFit, family, is_directed
from drsl_cli.network.structure.arcs import Arcs, arcs_of
from drsl_cli.network.structure.thinning import thinned
from drsl_cli.tables.spelling import counted, quoted
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)

_MOST_NOTED = 10


@dataclass(frozen=True, eq=False)
class NetworkRecords:
    network: Network
    skeleton: Learned
    arcs: Arcs
    suspects: Suspects
    copies: dict[str, str]
    """The source of each column that is a function of another."""
    used: np.ndarray
    """A mask of the table's rows that were learned from."""


def fit(table: Table, settings: NetworkFit, run: Run, learner: Learner | None = None) -> Fit[NetworkRecords]:
    """The family's one fit. A job that compares methods gives its `learner`, whose graphs are then reused."""
    used = usable_rows(table)
    if learner is None:
        kept, device = table.take(used), select_device(run.device)
        data, progress = DiscreteData.from_table(kept), run.monitor.progress
        learner = Learner(data, settings, kept.row_weights, run.seed, device, progress, numbers=kept.unbinned)
    method = settings.method if is_directed(settings.method) else f"{settings.method}+HC"
    oriented = learner.learn(method)
    rows, weights = learner.rows_behind(method)
    arcs = arcs_of(oriented, learner.constraints, learner.resampled(method))
    if table.unbinned is not None:
        arcs = _answerable(arcs, learner)
    network = fit_network(rows, arcs.dag, settings.smoothing, weights)
    _note_gaps(table.values[used])
    suspects = Suspects.of(learner.wrong_cells(method), table, used)
    provenance: dict[str, str | float] = {"method": method}
    if suspects.rate:
        log.info("%s", suspects.note(table))
        provenance["wrong_cell_rate"] = suspects.rate
    records = NetworkRecords(
        network, learner.learn(family(method)), arcs, suspects, _noted_copies(learner), used
    )
    return Fit(NetworkDistribution(network), records, provenance)


def _answerable(arcs: Arcs, learner: Learner) -> Arcs:
    """Numbers show many more ties than bins do. What all of them compel stays compelled, and no more."""
    dag = thinned(arcs.dag, arcs.scores, learner.data.sizes, learner.constraints.required)
    if dropped := int((arcs.dag & ~dag).sum()):
        log.info("The network leaves out its %s, to keep inference exact.", counted(dropped, "weakest arrow"))
    return replace(arcs, dag=dag, reversible=arcs.reversible & dag)


def _noted_copies(learner: Learner) -> dict[str, str]:
    names = learner.data.names
    notes = [
        (" repeats " if copy.exact else " follows from ").join(
            quoted(names[end]) for end in (copy.column, copy.source)
        )
        for copy in learner.copies
    ]
    if notes:
        more = f", and {len(notes) - _MOST_NOTED} more" * (len(notes) > _MOST_NOTED)
        listed = "; ".join(notes[:_MOST_NOTED]) + more
        log.info("Left out of the search as a function of another column, and attached to it: %s.", listed)
    return {names[copy.column]: names[copy.source] for copy in learner.copies}


def _note_gaps(values: np.ndarray) -> None:
    if (gaps := np.isnan(values)).any():
        log.info(
            "The network is also learned from the %s with gaps.", counted(int(gaps.any(axis=1).sum()), "row")
        )


def usable_rows(table: Table) -> np.ndarray:
    weighted = table.row_weights > 0
    if table.row_weights[weighted].mean() < 0.5:
        log.warning("Weights count as numbers of rows. These are small, so few edges will be significant.")
    for column in np.flatnonzero(np.isnan(table.values[weighted]).all(axis=0))[:1]:
        raise UserError(f"Column {quoted(table.schema.names[column])} has only gaps", "Leave it out")
    return weighted
