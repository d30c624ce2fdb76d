"""The job that MixMG and NN-GBN share: prepare the table, fit, test and save."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from drsl_cli.datasets.settings import FileDataset, require_continuous
from drsl_cli.density.fitting import DensityRecords
from drsl_cli.density.settings import CorruptionSettings, GuardedGame, Share
from drsl_cli.dro.game import Round
from drsl_cli.dro.protocols import Sample, TorchDensity
from drsl_cli.dro.settings import GameSettings
from drsl_cli.errors import UserError
from drsl_cli.evaluation.corruption import shifted
from drsl_cli.evaluation.densities import NEIGHBOUR_METRICS, neighbour_cells, summarise, worst_case
from drsl_cli.family import Run
from drsl_cli.files import write_csv
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.delivery import deliver
from drsl_cli.jobs.density_data import DensityData, prepare_data
from drsl_cli.jobs.settings import RunSettings
from drsl_cli.models.families import load_distribution
from drsl_cli.models.fitted import FittedModel
from drsl_cli.models.fitting import fit_model
from drsl_cli.models.folder import write_model
from drsl_cli.reports.render.history import plot_history
from drsl_cli.results import NOT_APPLICABLE, Cell
from drsl_cli.settings import settings
from drsl_cli.tables.split import ValidationSettings

log = logging.getLogger(__name__)

Baselines = Callable[[Sample, Sample], Mapping[str, TorchDensity]]
"""Called with the training and the validation rows."""


@settings
class TableSettings(RunSettings):
    """Which rows a density's job holds out, and how it tests on them."""

    test_fraction: Share = 0.15
    tests: CorruptionSettings = Field(default_factory=CorruptionSettings)
    validation: ValidationSettings = Field(default_factory=ValidationSettings)

    def __post_init__(self) -> None:
        require_continuous(self.dataset)
        if (self.validation.group or self.validation.time) and not isinstance(self.dataset, FileDataset):
            raise UserError(
                "validation.group and validation.time name a column of your own file",
                "Use them with 'drsl fit FILE' or dataset=file",
            )


@settings
class DensitySettings(GuardedGame, TableSettings):
    pass


def run_density(
    family: str, settings: DensitySettings, context: JobContext, baselines: Baselines | None = None
) -> list[Cell]:
    """With a guard, the tests also try three other shifts, and the `baselines` that compete with it."""
    rng = np.random.RandomState(settings.seed)
    with context.timed("data"):
        fractions = settings.test_fraction, settings.tests.jitter_fraction
        data = prepare_data(settings.dataset, settings.validation, *fractions, rng, context)
        if settings.guard and data.tests:
            data.tests.update(shifted(data.tests["original"], rng))
    with context.timed("fit"):
        run = Run(settings.seed, settings.device, context.monitor)
        model, fit = fit_model(family, data.table, settings, run, split=data.split)
        records = fit.records
    densities = dict(records.densities)
    if baselines and settings.guard and data.tests:
        with context.timed("baselines"):
            densities |= baselines(records.train, records.validation)

    if data.tests:
        cells = take_tests(densities, data, settings, records.game, context)
    else:
        cells = _validate(densities, records.validation, records.game)

    with context.timed("save"):
        write_csv(context.folder / "history.csv", Round._fields, records.outcome.history)
        plot_history(context.folder / "history.csv", context.folder / "history.png")
        _write_weights(context.folder / "weights.csv", records)
        deliver(records.table, model, settings.dataset.name, context)
        # The coverage of intervals belongs to the delivered method.
        model = replace(model, learnt=model.corrections._replace(coverage=None))
        _save_every_method(family, model, densities, records, context.folder / "models")
    return [replace(cell, note=cell.note or data.note) for cell in cells]


def _tensor(rows: np.ndarray, context: JobContext) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(rows)).to(context.device)


def take_tests(
    models: Mapping[str, TorchDensity],
    data: DensityData,
    settings: TableSettings,
    game: GameSettings,
    context: JobContext,
) -> list[Cell]:
    tests = {metric: _tensor(rows, context) for metric, rows in data.tests.items()}
    cells = []
    with context.timed("tests"):
        for method, model in models.items():
            scores = {metric: model.log_prob(rows) for metric, rows in tests.items()}
            cells += [summarise(method, metric, values) for metric, values in scores.items()]
            cells.append(worst_case(method, scores["original"], game))
    if data.has_neighbours:
        with context.timed("neighbours"):
            rng = np.random.default_rng(settings.seed)
            cells += neighbour_cells(models, tests["original"], settings.tests, rng, context.monitor.progress)
    else:
        cells += [
            Cell(method, metric, status=NOT_APPLICABLE) for method in models for metric in NEIGHBOUR_METRICS
        ]
    return sorted(cells, key=lambda cell: list(models).index(cell.method))


def _validate(models: Mapping[str, TorchDensity], validation: Sample, game: GameSettings) -> list[Cell]:
    """The mean alone would show only what robustness costs."""
    cells, rows = [], validation.rows
    if validation.counts is not None:
        rows = rows.repeat_interleave(validation.counts.round().long(), dim=0)
    for method, model in models.items():
        scores = model.log_prob(rows)
        worst = replace(worst_case(method, scores, game), metric="validation_worst_case")
        cells += [summarise(method, "validation", scores), worst]
    return cells


def _write_weights(path: Path, records: DensityRecords) -> None:
    """The adversary's response to the training rows' scores, in the dataset's order."""
    split, origin = records.split, records.table.origin
    weights = np.zeros(len(split.rows))
    weights[split.train] = records.adversary_weights(split.train)
    rows = np.flatnonzero(np.isin(split.places, split.train))
    columns = {"row": origin.rows[rows], "line": origin.lines[rows]} if origin else {"row": rows + 1}
    columns["weight"] = split.spread(weights)[rows]
    write_csv(path, list(columns), zip(*(column.tolist() for column in columns.values()), strict=True))


def _save_every_method(
    family: str,
    model: FittedModel,
    densities: Mapping[str, TorchDensity],
    records: DensityRecords,
    folder: Path,
) -> None:
    shared = {key: value for key, value in model.provenance.items() if key not in ("candidate", "round")}
    records = replace(records, densities=densities)
    for method in densities:
        distribution = load_distribution(records.stored(family, method), model.schema, "cpu")
        write_model(
            replace(model, distribution=distribution, provenance=shared | records.choice(method)),
            folder / method,
        )
    log.info("model/ holds %s, and models/ every method.", records.method)
