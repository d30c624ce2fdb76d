"""The fit job: read a table, fit a model to it, save it and report. An experiment adds a split and tests."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from drsl_cli.density.fits import custom
from drsl_cli.density.methods import Records
from drsl_cli.evaluation.density.scoring import validation_cells
from drsl_cli.family import Run
from drsl_cli.files import write_csv
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.delivery import deliver
from drsl_cli.jobs.density_data import read
from drsl_cli.jobs.density_settings import DensitySettings
from drsl_cli.models.families import load_distribution
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.fitting import fit_model
from drsl_cli.models.folder import write_model
from drsl_cli.models.state import write_state
from drsl_cli.reports.render.history import plot_history
from drsl_cli.results import Cell
from drsl_cli.tables.split import Split
from drsl_cli.tables.table import Table

log = logging.getLogger(__name__)


class Fitted(NamedTuple):
    model: FittedModel | None
    """None for a user's own model, which answers no questions."""
    records: Records


def run(settings: DensitySettings, context: JobContext) -> list[Cell]:
    with context.timed("data"):
        table = read(settings, context)
    fitted = fit(table, settings, context)
    save(fitted, settings, context)
    cells = validation_cells(fitted.records, settings.tests)
    return [replace(cell, note=cell.note or fitted.records.units) for cell in cells]


def fit(table: Table, settings: DensitySettings, context: JobContext, split: Split | None = None) -> Fitted:
    family, own = settings.family()
    run = Run(settings.seed, settings.device, context.monitor)
    with context.timed("fit"):
        if family is None:
            return Fitted(None, custom.fit(table, own, run, split))
        model, account = fit_model(family, table, own, run, split=split)
    return Fitted(model, account.records)


def save(fitted: Fitted, settings: DensitySettings, context: JobContext) -> None:
    folder = context.folder
    with context.timed("save"):
        for name, columns in fitted.records.tables().items():
            write_csv(folder / f"{name}.csv", list(columns), zip(*columns.values(), strict=True))
        if (folder / "history.csv").exists():
            plot_history(folder / "history.csv", folder / "history.png")
        deliver(fitted.records.table, fitted.model, settings.dataset.name, context)
        _save_every_method(fitted, folder / "models")


def _save_every_method(fitted: Fitted, folder: Path) -> None:
    model = fitted.model
    for name, method in fitted.records.methods().items():
        if method.stored is None:
            continue
        if model is None:
            write_state(method.stored(), folder / name)
            continue
        shared = {key: value for key, value in model.provenance.items() if key not in ("candidate", "round")}
        own = replace(
            model,
            distribution=load_distribution(method.stored(), model.schema, "cpu"),
            provenance={**shared, **method.provenance},
            learnt=model.corrections._replace(coverage=None),  # It belongs to the delivered method.
        )
        write_model(own, folder / name)
    if model and folder.exists():
        log.info("model/ holds %s, and models/ every method.", model.provenance["method"])
