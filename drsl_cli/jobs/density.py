"""The job that every density model shares: prepare the rows, fit, guard, test and save."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from drsl_cli.datasets.settings import require_continuous
from drsl_cli.density.guard import add_guards, most_robust
from drsl_cli.density.settings import CorruptionSettings, Share
from drsl_cli.dro.adversary import best_response
from drsl_cli.dro.game import Outcome, Round
from drsl_cli.dro.protocols import Density, Sample
from drsl_cli.dro.settings import GameRules, GameSettings, Tolerance
from drsl_cli.evaluation.corruption import shifted
from drsl_cli.evaluation.densities import NEIGHBOUR_METRICS, neighbour_cells, summarise, worst_case
from drsl_cli.files import write_csv
from drsl_cli.jobs.context import JobContext
from drsl_cli.jobs.density_data import DensityData, prepare_data
from drsl_cli.jobs.settings import RunSettings
from drsl_cli.models.density import FittedDensity
from drsl_cli.models.folder import save_model
from drsl_cli.reports.render.history import plot_history
from drsl_cli.results import NOT_APPLICABLE, Cell
from drsl_cli.settings import Count, NonNegative, settings

log = logging.getLogger(__name__)

Fit = Callable[[Sample, Sample, GameSettings], Outcome]
"""Called with the training rows, the validation rows and the game's settings."""
Baselines = Callable[[Sample, Sample], Mapping[str, Density]]


@settings
class DensitySettings(RunSettings):
    delta: NonNegative = 0.5
    rounds: Count = 150
    epsilon: Tolerance = 1e-5
    guard: Share | None = None
    test_fraction: Share = 0.15
    tests: CorruptionSettings = Field(default_factory=CorruptionSettings)

    def __post_init__(self) -> None:
        require_continuous(self.dataset)


def run_density(
    settings: DensitySettings,
    context: JobContext,
    rules: GameRules,
    fit: Fit,
    baselines: Baselines | None = None,
) -> list[Cell]:
    """With a guard, the tests also try three other shifts, and the `baselines` that compete with it."""
    game = GameSettings(delta=settings.delta, rounds=settings.rounds, epsilon=settings.epsilon, rules=rules)
    rng = np.random.RandomState(settings.seed)
    with context.timed("data"):
        data = prepare_data(
            settings.dataset, settings.test_fraction, settings.tests.jitter_fraction, rng, context
        )
        if settings.guard and data.tests:
            data.tests.update(shifted(data.tests["original"], rng))
    train, validation = (Sample(_tensor(rows, context)) for rows in (data.train, data.validation))

    with context.timed("fit"):
        outcome = fit(train, validation, game)
    models: dict[str, Density] = {}
    for method, choice in outcome.choices.items():
        log.info("%s: the validation rows pick %s, round %d.", method, choice.candidate, choice.round)
        models[method] = choice.model
    delivered = "DRSL"
    if settings.guard:
        with context.timed("guard"):
            guarded = add_guards(models, settings.guard, train, validation, settings.seed, context.monitor)
            delivered = most_robust(guarded, validation, game)
            models |= guarded
            models |= baselines(train, validation) if baselines and data.tests else {}

    if data.tests:
        cells = _test(models, data, settings, game, context)
    else:
        cells = _validate(models, validation, game)
    with context.timed("save"):
        write_csv(context.folder / "history.csv", Round._fields, outcome.history)
        plot_history(context.folder / "history.csv", context.folder / "history.png")
        unguarded = models[delivered.removesuffix("+guard")]
        _write_weights(context.folder / "weights.csv", unguarded.log_prob(train.rows), data, game)
        _save_models(models, delivered, outcome, data, settings, context.folder)
    return [replace(cell, note=cell.note or data.note) for cell in cells]


def _tensor(rows: np.ndarray, context: JobContext) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(rows)).to(context.device)


def _test(
    models: Mapping[str, Density],
    data: DensityData,
    settings: DensitySettings,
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


def _validate(models: Mapping[str, Density], validation: Sample, game: GameSettings) -> list[Cell]:
    """The mean alone would show only what robustness costs."""
    cells = []
    for method, model in models.items():
        scores = model.log_prob(validation.rows)
        worst = replace(worst_case(method, scores, game), metric="validation_worst_case")
        cells += [summarise(method, "validation", scores), worst]
    return cells


def _write_weights(path: Path, scores: Tensor, data: DensityData, game: GameSettings) -> None:
    """The adversary's response to the training rows' scores, in the dataset's order."""
    weights, _ = best_response(scores, game.delta, epsilon=game.epsilon, max_weight=game.rules.max_weight)
    columns = {**data.train_places, "weight": weights.cpu().numpy()}
    order = np.argsort(columns["row"])
    write_csv(path, list(columns), zip(*(column[order].tolist() for column in columns.values()), strict=True))


def _save_models(
    models: Mapping[str, Density],
    delivered: str,
    outcome: Outcome,
    data: DensityData,
    settings: DensitySettings,
    folder: Path,
) -> None:
    """Every method under models/, and the delivered one as model/ too."""
    for method, density in models.items():
        provenance = {
            "method": method,
            "dataset": settings.dataset.name,
            "seed": settings.seed,
            "delta": settings.delta,
        }
        if choice := outcome.choices.get(method.removesuffix("+guard")):
            provenance |= {"candidate": choice.candidate, "round": choice.round}
        fitted = FittedDensity(
            density,
            data.columns,
            data.scaling,
            missing=data.missing,
            file_columns=data.file_columns,
            provenance=provenance,
        )
        save_model(fitted, folder / "models" / method)
        if method == delivered:
            save_model(fitted, folder / "model")
            log.info("model/ holds %s, and models/ every method.", method)
