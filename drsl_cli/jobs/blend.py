"""The Blend job: fit a user's whole table, or take the papers' five tests."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from drsl_cli.datasets.settings import FileDataset
from drsl_cli.density.blend.fitting.fit import METHOD, BlendRecords
from drsl_cli.density.blend.settings import BlendFit, BlendSettings
from drsl_cli.dro.protocols import TorchDensity
from drsl_cli.dro.settings import GameSettings
from drsl_cli.evaluation.densities import summarise
from drsl_cli.family import Run
from drsl_cli.files import write_csv
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.delivery import deliver
from drsl_cli.jobs.density import TableSettings, take_tests
from drsl_cli.jobs.density_data import DensityData, corrupt, prepare_data, set_aside
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.fitting import fit_model
from drsl_cli.results import Cell
from drsl_cli.settings import settings
from drsl_cli.tables.reading import read_table
from drsl_cli.tables.scaling import Scaling


@settings
class Model(BlendSettings):
    name: str
    job: str


@settings
class Recipe:
    """Blend has one way to be fitted, but takes a name so that it can share a sweep with other models."""

    name: str


@settings
class Settings(BlendFit, TableSettings):
    model: Model
    recipe: Recipe | None = None


@dataclass(frozen=True)
class _Standardised:
    """A fitted model's density over standardised rows, which is what the papers' tests score."""

    model: FittedModel
    scaling: Scaling

    def log_prob(self, rows: Tensor) -> Tensor:
        values = self.scaling.invert(rows.cpu().numpy())
        scores = self.model.score(values) + ~np.isnan(values) @ np.log(self.scaling.scale)
        return torch.from_numpy(scores).to(rows.device)


def run(settings: Settings, context: JobContext) -> list[Cell]:
    with context.timed("data"):
        data, scaling = _prepare(settings, context)
    with context.timed("fit"):
        run = Run(settings.seed, settings.device, context.monitor)
        model, fit = fit_model("blend", data.table, settings, run, split=data.split)
        records = fit.records
    if scaling and data.tests:
        tested = {METHOD: cast(TorchDensity, _Standardised(model, scaling))}
        cells = take_tests(tested, data, settings, GameSettings(delta=settings.delta), context)
        cells = [replace(cell, note=cell.note or data.note) for cell in cells]
    else:
        cells = _validation_cells(records)
    with context.timed("save"):
        members = records.members
        write_csv(context.folder / "members.csv", list(members[0]), [list(own.values()) for own in members])
        deliver(data.table, model, settings.dataset.name, context)
    return cells


def _prepare(settings: Settings, context: JobContext) -> tuple[DensityData, Scaling | None]:
    """In a user's table only the numbers are standardised and corrupted, and gaps stay gaps."""
    dataset, validation, rng = settings.dataset, settings.validation, np.random.RandomState(settings.seed)
    if not isinstance(dataset, FileDataset):
        fractions = settings.test_fraction, settings.tests.jitter_fraction
        data = prepare_data(dataset, validation, *fractions, rng, context)
        return data, data.split.scaling if data.split else None
    table = read_table(dataset.path, dataset, "mixed", group=validation.group, time=validation.time)
    if not settings.test_fraction:
        return DensityData(table, None, {}), None
    split, test = set_aside(table, settings.test_fraction, rng, merge=True)
    numeric = np.array([not field.has_states for field in table.schema.fields])
    scaling = Scaling(np.zeros(len(numeric)), np.ones(len(numeric)))
    for column in np.flatnonzero(numeric & ~np.isnan(split.rows).all(axis=0)):
        seen = ~np.isnan(split.rows[:, column])
        own = Scaling.of(split.rows[seen, column, None], split.counts[seen])
        scaling.mean[column], scaling.scale[column] = own.mean[0], own.scale[0]
    tests = {"original": (rows := scaling.apply(table.values[test]))}
    if numeric.any():
        for metric, numbers in corrupt(rows[:, numeric], settings.tests.jitter_fraction, rng).items():
            tests[metric] = rows.copy()
            tests[metric][:, numeric] = np.where(np.isnan(rows[:, numeric]), np.nan, numbers)
    return DensityData(table, split, tests, has_neighbours=all(numeric), note="standardised units"), scaling


def _validation_cells(records: BlendRecords) -> list[Cell]:
    scores = torch.from_numpy(records.validation_scores)
    return [
        summarise(METHOD, metric, scores, torch.from_numpy(shares * len(shares)))
        for metric, shares in records.validation_shares.items()
    ]
