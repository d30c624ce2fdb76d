"""The files that a skeleton job leaves in its folder."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drsl_cli.evaluation.skeleton.comparison import Comparison
from drsl_cli.files import write_columns, write_csv
from drsl_cli.network.bif.writing import write_bif
from drsl_cli.network.fit import NetworkRecords
from drsl_cli.network.graphs import write_graph
from drsl_cli.network.learned import Learned
from drsl_cli.reports.render.graph_picture import draw_graph
from drsl_cli.reports.render.network_picture import draw_network
from drsl_cli.tables.spelling import counted
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SkeletonFiles:
    folder: Path
    dataset: str
    comparison: Comparison
    table: Table

    def write_graphs(self, graphs: Mapping[str, Learned]) -> None:
        """Every method's graph, and the rows and figures behind them."""
        if self.comparison.repeats:
            rows = (
                (number, method, metric, value)
                for number, figures in enumerate(self.comparison.repeats, start=1)
                for method in graphs
                for metric, value in figures[method].items()
            )
            write_csv(self.folder / "repeats.csv", ("repeat", "method", "metric", "value"), rows)
        if self.comparison.truth is not None:
            data = self.comparison.learner.data
            columns = zip(data.names, data.states, data.codes.T, strict=True)
            write_columns(
                self.folder / "sample.csv",
                {name: np.array(own, object)[codes] for name, own, codes in columns},
            )
        for method, learned in graphs.items():
            self._write_edges(self.folder / "graphs", method, learned)
        self._write_first_graph(graphs)
        self._write_screened_rows(graphs)

    def write_network(self, method: str, records: NetworkRecords, graphs: Mapping[str, Learned]) -> None:
        network, arcs, suspects = records.network, records.arcs, records.suspects
        write_bif(self.folder / "network.bif", network)
        write_columns(self.folder / "arcs.csv", arcs.columns(network.names))
        if (first := self.comparison.settings.methods[0]) in graphs:
            _note_differences(first, graphs[first].graph, arcs.dag)
        if suspects.rate:
            write_columns(
                self.folder / "suspect_cells.csv", self.table.places(suspects.rows) | suspects.details
            )
        draw_network(
            self.folder / "network.png",
            network.names,
            arcs.dag,
            reversible=arcs.reversible,
            confidence=arcs.confidence,
            title=f"{method} on {self.dataset}",
        )

    def _write_edges(self, folder: Path, stem: str, learned: Learned) -> None:
        attributes = {"score": learned.scores.round(6)}
        if learned.confidence is not None:
            attributes["confidence"] = learned.confidence
        if (truth := self.comparison.truth) is not None:
            attributes["in_true_graph"] = truth if learned.directed else truth | truth.T
        names = self.table.schema.names
        write_graph(folder, names, learned.graph, directed=learned.directed, attributes=attributes, stem=stem)

    def _write_first_graph(self, graphs: Mapping[str, Learned]) -> None:
        learner, method = self.comparison.learner, self.comparison.settings.methods[0]
        if method not in graphs:
            learner.notes.warning(
                f"There is no edges.csv, because the first method, {method}, gave no graph."
            )
            return
        learned, threshold = graphs[method], learner.methods[method].threshold
        self._write_edges(self.folder, "edges", learned)
        draw_graph(
            self.folder / "graph.png",
            self.table.schema.names,
            learned.graph,
            directed=learned.directed,
            truth=self.comparison.truth,
            title=f"{method} on {self.dataset}"
            + ("" if threshold is None else f", fixed threshold {threshold:g}"),
        )

    def _write_screened_rows(self, graphs: Mapping[str, Learned]) -> None:
        """Those of the first method that screens rows."""
        for learned in graphs.values():
            if (probability := learned.outlier_probability) is not None:
                rows, name = learned.screened_out, "screened_rows.csv"
                write_columns(
                    self.folder / name,
                    self.table.places(rows) | {"outlier_probability": probability[rows].round(6).tolist()},
                )
                if len(rows):
                    log.info(
                        "Auto screened out %d of %d rows; %s lists them.", len(rows), len(probability), name
                    )
                return


def _note_differences(first: str, its_graph: np.ndarray, dag: np.ndarray) -> None:
    listed, saved = (np.triu(graph | graph.T) for graph in (its_graph, dag))
    if (listed != saved).any():
        log.info(
            "The saved model is in arcs.csv. It keeps %d of the %s that %s lists in edges.csv%s.",
            (listed & saved).sum(),
            counted(int(listed.sum()), "edge"),
            first,
            f", and adds {added}" if (added := (saved & ~listed).sum()) else "",
        )
