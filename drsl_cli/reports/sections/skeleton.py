"""The skeleton table: each method's F1, BIC and edges, and their distance from the published figures."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from drsl_cli.reports import published
from drsl_cli.reports.sections.estimates import SIGNIFICANCE, Estimate, average
from drsl_cli.reports.sections.experiments import WHOLE_JOB, Case, Experiment, Figures, unique
from drsl_cli.reports.tables import (
    Entry,
    Row,
    Section,
    Table,
    best_of,
    departures_note,
    is_best,
    new_table,
    plus_minus,
    published_cases,
)
from drsl_cli.results import OK

METHODS = unique(method for method, _ in published.skeleton_cells())
"""These come first in a table. The others follow in the order of their runs."""
ORACLE, FIXED = "oracle threshold", "fixed threshold"
"""The notes by which a cell says that its graph came from a threshold."""
LABELS = {
    "f1": "F1",
    "f1_fixed": "F1, fixed",
    "f1_shuffled": "F1, shuffled",
    "bic": "BIC",
    "bic_contaminated": "BIC, noisy",
    "bic_training": "BIC, training",
    "shd": "SHD",
    "edges": "edges",
    "edges_shuffled": "edges, shuffled",
}
_MEANINGS = {
    "f1_shuffled": "Shuffled: each column is shuffled on its own, so any edge found is an artefact.",
    "bic": "BIC is on clean held-out rows; higher is better.",
    "bic_contaminated": "Noisy: on contaminated held-out rows, as the paper appears to score them.",
    "bic_training": "BIC is on all the rows; higher is better. Order has a score of its own.",
    "shd": "SHD is the structural Hamming distance between the learned and the true CPDAG.",
}
_OF_A_DAG = ("bic", "bic_training")
_OF_ONE_FIT = ("edges", "bic_training")
_ORACLE = "* Oracle: each run's threshold is the best for the true graph, which a user does not have."
_INFORMATIVE = {
    "asia": ("", "huber", "independent"),
    "alarm": ("", "huber", "independent"),
    "earthquake": ("",),
    "sachs": ("", "huber"),
}
"""The noises ("" is none) under which the best published F1 is clearly above that of shuffled columns."""
_ERROR_GROUPS = {
    "Wass, KL, Reg": ["Wass", "KL", "Reg"],
    "MMPC, GRaSP": ["MMPC", "GRaSP"],
    "the HC columns": ["Wass+HC", "KL+HC", "Reg+HC", "MMPC+HC", "GRaSP+HC", "HC"],
}


def skeleton_tables(experiment: Experiment) -> list[Table]:
    methods, metrics = experiment.methods(METHODS), experiment.metrics(tuple(LABELS))
    if set(metrics) <= set(_OF_ONE_FIT):
        tables = [_table(experiment, "the learned graphs", methods, metrics[::-1]), _absences(experiment)]
        return [table for table in tables if table.sections]
    dags = _dag_methods(experiment)
    skeletons = [method for method in methods if method not in dags]
    f1, bic = ([metric for metric in metrics if metric.startswith(kind)] for kind in ("f1", "bic"))
    counts = [metric for metric in metrics if metric not in (*f1, *bic)]
    tables = [
        _table(experiment, "undirected F1", skeletons, f1),
        _table(experiment, "directed F1", dags, f1),
        _table(experiment, "BIC of the learned DAG", dags, bic),
        _table(experiment, "edges of the skeleton", skeletons, counts),
        _table(experiment, "edges of the DAG", dags, counts),
        _absences(experiment),
        _errors(experiment),
    ]
    return [table for table in tables if table.sections]


def _dag_methods(experiment: Experiment) -> list[str]:
    """Only a DAG has a BIC, here or in the paper."""
    cells = [*(key for case in experiment.cases for key in case.estimates), *published.skeleton_cells()]
    dags = {method for method, metric in cells if metric in _OF_A_DAG}
    return [method for method in experiment.methods(METHODS) if method in dags]


def _table(experiment: Experiment, subject: str, methods: Sequence[str], metrics: Sequence[str]) -> Table:
    table = new_table(experiment, subject, methods)
    for case in experiment.cases:
        shown = [metric for metric in metrics if case.noise or metric != "bic_contaminated"]
        if rows := list(_rows(table, shown, case.estimates, published.figures(experiment.model, case))):
            table.add_case(experiment, case, rows)
            if case.dataset == "backache" and any(row.is_comparison for row in rows):
                table.notes.append("The paper's bins for backache are unknown, so its BIC is not comparable.")
    if "f1" in metrics:
        _add_averages(table, experiment, metrics)
    table.notes.sort(key=lambda note: not note[0].isalpha())
    return table


def _rows(table: Table, metrics: Sequence[str], ours: Figures, paper: Figures) -> Iterator[Row]:
    for metric in metrics:
        mine = [ours.get((method, metric)) for method in table.columns]
        if not any(mine):
            continue
        if metric in _MEANINGS:
            table.notes.append(_MEANINGS[metric])
        spec = ".3f" if metric.startswith("f1") else ".1f"
        figures = [one for one in mine if one and one.status == OK]
        if metric == "edges" and all(one.stderr is None and one.mean.is_integer() for one in figures):
            spec = ".0f"
        best = best_of(mine) if metric in ("f1", "f1_fixed", "bic", "bic_contaminated") else None
        entries = [_entry(table, estimate, spec, is_best(estimate, best)) for estimate in mine]
        yield Row(LABELS.get(metric, metric), entries)
        yield from _comparison(table, mine, [paper.get((method, metric)) for method in table.columns], spec)


def _entry(table: Table, estimate: Estimate | None, spec: str, best: bool) -> Entry:
    if estimate is None or estimate.status != OK:
        return table.entry(estimate, spec)
    if estimate.stderr is not None and estimate.interval is None:
        table.notes.append("± is the standard error of the mean over repeats.")
    if FIXED in estimate.notes:
        table.notes.append("Without a *, Wass, KL and Reg use the fixed threshold of the settings.")
    oracle = ORACLE in estimate.notes
    estimate = estimate.without_notes((ORACLE, FIXED))
    if oracle:
        table.notes.append(_ORACLE)
    if estimate.significant:
        table.notes.append(
            f"† Differs from the best of its row (paired t-test, p < {SIGNIFICANCE}, in each seed)."
        )
    signs = "*" * oracle + "†" * estimate.significant
    return table.entry(estimate, spec, plus_minus(estimate.stderr, spec), signs, best)


def _comparison(
    table: Table, ours: Sequence[Estimate | None], theirs: Sequence[Estimate | None], spec: str
) -> list[Row]:
    if any(theirs):
        table.notes.append(f"Paper: {published.SKELETON_PAPER}, with its own † marks.")
    return table.comparison(
        ours,
        theirs,
        spec,
        lambda paper: table.entry(paper, spec, signs="†" if paper and paper.significant else ""),
    )


def _add_averages(table: Table, experiment: Experiment, metrics: Sequence[str]) -> None:
    """Over the paper's rows only, so that the levels of a sweep are not mixed."""
    cases = [
        case for case in published_cases(experiment) if any(metric == "f1" for _, metric in case.figures)
    ]
    informative = [case for case in cases if case.noise in _INFORMATIVE.get(case.dataset, ())]
    groups = {"of the paper's rows": cases}
    if 1 < len(informative) < len(cases):
        groups["informative rows"] = informative
        table.notes.append(
            "Informative: asia, alarm, clean earthquake, and clean and huber sachs. "
            "On the other rows, shuffled columns score about as well as the paper's best method."
        )
    for name, group in groups.items():
        if len(group) > 1 and table.sections:
            ours = _averages([case.figures for case in group])
            paper = _averages([published.figures(experiment.model, case) for case in group])
            table.sections.append(
                Section(f"Average of {len(group)} {name}", list(_rows(table, metrics, ours, paper)))
            )


def _averages(cases: Sequence[Figures]) -> Figures:
    """Only of the cells that every case has: a method is not spared the rows on which it failed."""
    keys = [key for key in cases[0] if all(key in figures for figures in cases)]
    return {
        key: replace(
            average([figures[key] for figures in cases]), notes=(ORACLE,) * (ORACLE in cases[0][key].notes)
        )
        for key in keys
    }


def _absences(experiment: Experiment) -> Table:
    table = new_table(experiment, "rows with no results", [])
    for case in experiment.cases:
        if WHOLE_JOB in case.estimates:
            table.add_absence(case)
    return table


def _errors(experiment: Experiment) -> Table:
    table = new_table(
        experiment, "distance from the published F1", ["cells", "mean absolute error", "largest"]
    )
    cases = published_cases(experiment)
    rows = []
    for name, methods in _ERROR_GROUPS.items():
        if errors := [error for case in cases for error in _absolute_errors(case, methods)]:
            values = (str(len(errors)), f"{statistics.fmean(errors):.3f}", f"{max(errors):.3f}")
            rows.append(Row(name, [Entry(value) for value in values]))
    if rows:
        table.sections.append(Section("Against the paper", rows))
    if settings := sorted({setting for case in cases for setting in published.departures(experiment, case)}):
        table.notes.append(departures_note(settings))
    return table


def _absolute_errors(case: Case, methods: Sequence[str]) -> list[float]:
    paper = published.figures("skeleton", case)
    keys = [(method, "f1") for method in methods]
    return [
        abs(case.figures[key].mean - paper[key].mean) for key in keys if key in case.figures and key in paper
    ]
