"""The experiment job: split a dataset, fit any density, and put each of its methods to the tests."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from drsl_cli.dro.protocols import LogDensity
from drsl_cli.evaluation.density.scoring import take_tests, validation_cells
from drsl_cli.files import csv_text, write_text
from drsl_cli.jobs import fit
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.density_data import ExperimentData, prepare
from drsl_cli.jobs.density_settings import DensitySettings
from drsl_cli.results import Cell

PARTS = "split.csv"


def run(settings: DensitySettings, context: JobContext) -> list[Cell]:
    with context.timed("data"):
        data = prepare(settings, context)
    fitted = fit.fit(data.table, settings, context, data.split)
    densities = {name: method.density for name, method in fitted.records.methods().items()}
    cells = test(densities, data, settings, context, validation_cells(fitted.records, settings.tests))
    fit.save(fitted, settings, context)
    write_text(context.folder / PARTS, parts_text(data))
    return fitted.noted(cells)


def parts_text(data: ExperimentData) -> str:
    """The rows that trained or validated, counted from 1, as CSV."""
    split = data.split
    rows = np.flatnonzero(split.places >= 0)
    parts = np.where(np.isin(split.places[rows], split.train), "train", "validation")
    return csv_text(("row", "part"), zip(data.table.places(rows)["row"], parts, strict=True))


def test(
    densities: Mapping[str, LogDensity],
    data: ExperimentData,
    settings: DensitySettings,
    context: JobContext,
    validated: list[Cell],
) -> list[Cell]:
    """Each method's cells: those of the tests, and then its `validated` ones."""
    with context.timed("tests"):
        cells = take_tests(
            densities,
            data.tests,
            settings.tests,
            settings.seed,
            context.device,
            context.monitor.progress,
            has_neighbours=data.has_neighbours,
        )
    cells = sorted(cells + validated, key=lambda cell: list(densities).index(cell.method))
    return [replace(cell, note=cell.note or data.note) for cell in cells]
