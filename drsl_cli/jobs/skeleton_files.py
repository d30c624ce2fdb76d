"""The files that a skeleton job leaves in its folder."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from drsl_cli.evaluation.skeleton.experiment import Experiment
from drsl_cli.evaluation.skeleton.metrics import Figures
from drsl_cli.family import Run
from drsl_cli.files import write_csv
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.fitting import fit_model
from drsl_cli.network.bif.writing import write_bif
from drsl_cli.network.data import DiscreteData
from drsl_cli.network.graphs import write_graph
from drsl_cli.network.methods import Learned
from drsl_cli.network.settings import MethodSettings, NetworkFit, family, is_thresholded
from drsl_cli.reports.render.graph_picture import draw_graph
from drsl_cli.reports.render.network_picture import draw_network
from drsl_cli.settings import parse, plain_values
from drsl_cli.tables.bins import Bins
from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.spelling import counted
from drsl_cli.tables.table import Origin, Table

log = logging.getLogger(__name__)


def write_files(
    folder: Path,
    dataset: str,
    experiment: Experiment,
    repeats: Sequence[Figures],
    graphs: Mapping[str, Learned],
    table: Table,
    options: ReadOptions,
) -> FittedModel | None:
    if repeats:
        _write_repeats(folder / "repeats.csv", repeats, list(graphs))
    if experiment.truth is not None:
        _write_sample(folder / "sample.csv", experiment.data)
    for method, learned in graphs.items():
        _write_edges(folder / "graphs", method, experiment, learned)
    _write_first_graph(folder, dataset, experiment, graphs)
    _write_screened_rows(folder / "screened_rows.csv", graphs, table.origin)
    return _write_network(folder, dataset, experiment, graphs, table, options)


def _write_repeats(path: Path, repeats: Sequence[Figures], methods: Sequence[str]) -> None:
    rows = (
        (number, method, metric, value)
        for number, figures in enumerate(repeats, start=1)
        for method in methods
        for metric, value in figures[method].items()
    )
    write_csv(path, ("repeat", "method", "metric", "value"), rows)


def _write_sample(path: Path, data: DiscreteData) -> None:
    columns = (
        np.array(states, dtype=object)[codes] for states, codes in zip(data.states, data.codes.T, strict=True)
    )
    write_csv(path, data.names, zip(*columns, strict=True))


def _write_edges(folder: Path, stem: str, experiment: Experiment, learned: Learned) -> None:
    attributes = {"score": learned.scores.round(6)}
    if learned.confidence is not None:
        attributes["confidence"] = learned.confidence
    if (truth := experiment.truth) is not None:
        attributes["in_true_graph"] = truth if learned.directed else truth | truth.T
    names = experiment.data.names
    write_graph(folder, names, learned.graph, directed=learned.directed, attributes=attributes, stem=stem)


def _write_first_graph(
    folder: Path, dataset: str, experiment: Experiment, graphs: Mapping[str, Learned]
) -> None:
    method = experiment.settings.methods[0]
    if method not in graphs:
        log.warning("There is no edges.csv, because the first method, %s, gave no graph.", method)
        return
    learned = graphs[method]
    _write_edges(folder, "edges", experiment, learned)
    threshold = f", fixed threshold {experiment.settings.threshold:g}" if is_thresholded(method) else ""
    draw_graph(
        folder / "graph.png",
        experiment.data.names,
        learned.graph,
        directed=learned.directed,
        truth=experiment.truth,
        title=f"{method} on {dataset}{threshold}",
    )


def _write_screened_rows(path: Path, graphs: Mapping[str, Learned], origin: Origin | None) -> None:
    auto = next((learned for method, learned in graphs.items() if family(method) == "Auto"), None)
    if auto is None or auto.screened_out is None or auto.outlier_probability is None:
        return
    rows, total = auto.screened_out, len(auto.outlier_probability)
    columns = {"row": origin.rows[rows], "line": origin.lines[rows]} if origin else {"row": rows + 1}
    columns["outlier_probability"] = auto.outlier_probability[rows].round(6)
    write_csv(path, list(columns), zip(*(column.tolist() for column in columns.values()), strict=True))
    if len(rows):
        log.info("Auto screened out %d of %d rows; %s lists them.", len(rows), total, path.name)


def _write_network(
    folder: Path,
    dataset: str,
    experiment: Experiment,
    graphs: Mapping[str, Learned],
    table: Table,
    options: ReadOptions,
) -> FittedModel | None:
    """The first DAG, with its tables."""
    method = next((method for method, learned in graphs.items() if learned.directed), None)
    if method is None:
        log.info("No network is saved, because no method gave a DAG. Auto+Order and HC do, for example.")
        return None
    own = {"method": method, "bins": _bins_behind(table, options), "blanks": options.blanks}
    settings = parse(NetworkFit, plain_values(MethodSettings, experiment.settings) | own)
    model, fit = fit_model("network", table, settings, Run(experiment.seed), learner=experiment.learner)
    records = fit.records
    network, arcs = records.network, records.arcs
    write_bif(folder / "network.bif", network)
    arcs.write(folder / "arcs.csv", network.names)
    _note_differences(experiment.settings.methods[0], graphs, arcs.dag)
    if (suspects := records.suspects).rate:
        suspects.write(folder / "suspect_cells.csv", table.origin)
    draw_network(
        folder / "network.png",
        network.names,
        arcs.dag,
        reversible=arcs.reversible,
        confidence=arcs.confidence,
        title=f"{method} on {dataset}",
    )
    return model


def _bins_behind(table: Table, options: ReadOptions) -> Bins:
    """As an estimator takes them, which knows only exact names."""
    if not isinstance(options.bins, Mapping):
        return options.bins
    return {field.name: field.cuts for field in table.schema.fields if field.cuts} or None


def _note_differences(first: str, graphs: Mapping[str, Learned], dag: np.ndarray) -> None:
    if first not in graphs:
        return
    listed, saved = (np.triu(graph | graph.T) for graph in (graphs[first].graph, dag))
    if (listed != saved).any():
        log.info(
            "The saved model is in arcs.csv. It keeps %d of the %s that %s lists in edges.csv%s.",
            (listed & saved).sum(),
            counted(int(listed.sum()), "edge"),
            first,
            f", and adds {added}" if (added := (saved & ~listed).sum()) else "",
        )
