"""Runs made up for the reports' tests, written as the runner writes them."""

import csv
from importlib.resources import files

from drsl_cli.reports.report import tables_of
from drsl_cli.reports.runs import find_runs
from drsl_cli.reports.sections.experiments import group
from drsl_cli.results import Cell, write_results


def write_run(folder, cells, dataset="energy", model="mixmg", **settings):
    defaults = {"seed": 7, "recipe": "paper", "reduced": "false"}
    write_results(
        folder / "results.csv", dataset, model, cells, defaults | {"recipe.annealing": 0} | settings
    )
    return folder


def pair(drsl, mle, metric="original", **fields):
    return [Cell("DRSL", metric, drsl, 1.5, **fields), Cell("MLE", metric, mle, 2.5, **fields)]


def published_rows(name):
    text = (files("drsl_cli.reports.published") / name).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()[1:]))


def write_published_densities(folder, model, datasets=None):
    """Runs whose figures are the paper's."""
    rows = [row for row in published_rows("density.csv") if row["model"] == model]
    for dataset in datasets or {row["dataset"] for row in rows}:
        own = [row for row in rows if row["dataset"] == dataset]
        cells = [Cell(row["method"], row["metric"], float(row["mean"]), float(row["std"])) for row in own]
        write_run(folder / model / dataset, cells, dataset, model)


def tables_in(folder):
    return tables_of(group(find_runs([folder])))


def row_of(table, heading, *labels):
    """The entries of the first row with the last label that follows rows with the other labels."""
    [section] = [section for section in table.sections if section.heading.startswith(heading)]
    rows = iter(section.rows)
    found = [next(row for row in rows if row.label == label) for label in labels]
    return found[-1].entries


def values(entries):
    return [entry.value for entry in entries]
