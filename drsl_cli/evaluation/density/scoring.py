"""Scoring fitted densities on test rows. Every method meets the same rows and the same neighbours."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from drsl_cli.density.guard import Guarded
from drsl_cli.density.methods import Records
from drsl_cli.dro.adversary import Adversary
from drsl_cli.dro.moving import attack, certificate
from drsl_cli.dro.protocols import LogDensity
from drsl_cli.dro.settings import AdversarySettings
from drsl_cli.errors import UserError
from drsl_cli.evaluation.density.settings import NEIGHBOUR_METRICS, DensityTests
from drsl_cli.evaluation.density.shifted_rows import Shifted, corrupted
from drsl_cli.models.radius import Validated
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.results import FAILED, NOT_APPLICABLE, Cell

_BLOCK_CELLS = 2**21


def take_tests(
    models: Mapping[str, LogDensity],
    tests: Mapping[str, Shifted],
    settings: DensityTests,
    seed: int,
    device: torch.device,
    progress: Progress = no_progress,
    *,
    has_neighbours: bool = True,
) -> list[Cell]:
    if not tests:
        return []
    cells, adversary = [], _adversary(settings)
    for metric, (values, counts) in tests.items():
        rows = torch.as_tensor(np.ascontiguousarray(values), device=device)
        for method, model in models.items():
            scores = model.log_prob(rows)
            cells.append(
                summarise(method, metric, scores, None if counts is None else torch.from_numpy(counts))
            )
            if metric == "original":
                cells.append(summarise(method, "worst_case", scores, adversary=adversary))
    rows = torch.as_tensor(tests["original"].rows, device=device)
    if settings.moved:
        cells += _moved_cells(models, rows, settings.moved, progress)
    if settings.neighbours and has_neighbours:
        cells += neighbour_cells(models, rows, settings, np.random.default_rng(seed), progress)
    elif settings.neighbours:
        cells += [
            Cell(method, name, status=NOT_APPLICABLE) for method in models for name in NEIGHBOUR_METRICS
        ]
    return cells


def _moved_cells(
    models: Mapping[str, LogDensity], rows: Tensor, radius: float, progress: Progress
) -> Iterator[Cell]:
    """What an attack on the rows achieves, and what none can get under. Each model faces its own."""
    for done, (method, model) in enumerate(models.items(), 1):
        for metric, measure in (("moved", attack), ("moved_bound", certificate)):
            scores = measure(model, rows, radius)
            yield (
                Cell(method, metric, status=NOT_APPLICABLE)
                if scores is None
                else summarise(method, metric, scores)
            )
        progress("moved", done, len(models))


def validation_cells(records: Records, settings: DensityTests) -> list[Cell]:
    """The mean alone would show only what robustness costs, so the worst case stands beside it."""
    cells, sample, adversary = [], records.validation, _adversary(settings)
    for name, method in records.methods().items():
        scores = method.validated.log_prob(sample.rows)
        cells.append(summarise(name, "validation", scores, sample.counts))
        cells.append(summarise(name, "validation_worst_case", scores, sample.counts, adversary))
    return cells


def robust_validation_scores(
    records: Records, settings: DensityTests, test: str | None, seed: int
) -> Validated:
    """Those of DRSL, with its guard if it has one. A `test` corrupts the rows, alike for every fit."""
    methods, sample = records.methods(), records.validation
    rows, counts, groups = (
        None if own is None else own.cpu().numpy() for own in (sample.rows, sample.counts, sample.groups)
    )
    assert rows is not None
    if test:
        each = rows if counts is None else rows.repeat(counts.round().clip(min=1).astype(int), axis=0)
        rng, corruption = np.random.RandomState([seed, 1]), {test: settings.all_built()[test]}
        if not (found := corrupted(each, records.table.schema, corruption, rng)):
            raise UserError(f"auto_delta.test={test} changes no column of this table", "Choose another test")
        (rows, counts), groups = found[test], None
    density = methods.get("DRSL+guard", methods["DRSL"]).validated
    scores = density.log_prob(torch.from_numpy(rows).to(sample.rows)).cpu().numpy()
    counts = np.ones(len(rows)) if counts is None else counts
    if groups is None:
        return Validated(scores, counts)
    units = np.unique(groups, return_inverse=True)[1]
    return Validated(
        np.bincount(units, scores * counts) / np.bincount(units, counts), np.bincount(units, counts)
    )


def _adversary(settings: DensityTests) -> Adversary:
    """The paper's, with no cap on the weights, whichever one the model was trained against."""
    return AdversarySettings(delta=settings.delta).adversary()


def summarise(
    method: str, metric: str, scores: Tensor, counts: Tensor | None = None, adversary: Adversary | None = None
) -> Cell:
    """The mean and standard deviation of log-likelihoods (n,), perhaps as an adversary would weigh them."""
    counts = torch.ones_like(scores) if counts is None else counts.to(scores)
    weights = counts / counts.mean() * (adversary.respond(scores, counts).weights if adversary else 1)
    mean = (weights * scores).mean()
    deviation = (weights * (scores - mean).square()).mean().sqrt()
    if not deviation.isfinite():
        return Cell(method, metric, status=FAILED, note="a row lies too far out to have a finite score")
    return Cell(method, metric, mean.item(), deviation.item(), count=round(counts.sum().item()))


def neighbour_cells(
    models: Mapping[str, LogDensity],
    rows: Tensor,
    settings: DensityTests,
    rng: np.random.Generator,
    progress: Progress = no_progress,
) -> list[Cell]:
    """The lowest and the mean log-likelihood of points drawn uniformly in a cube around each row."""
    count, width = rows.shape
    scores = rows.new_empty((len(models), len(NEIGHBOUR_METRICS), count))
    step = max(_BLOCK_CELLS // (settings.neighbours * width), 1)
    for start in range(0, count, step):
        centres = rows[start : start + step, None]
        points = torch.from_numpy(rng.random((len(centres), settings.neighbours, width))).to(rows.device)
        points = points.mul_(2 * settings.neighbour_width).add_(centres - settings.neighbour_width)
        around = _log_probs(models.values(), points.view(-1, width)).view(len(models), len(centres), -1)
        scores[:, :, start : start + step] = torch.stack([around.amin(2), around.mean(2)], dim=1)
        progress("neighbours", start + len(centres), count)
    return [
        summarise(method, metric, values)
        for method, both in zip(models, scores, strict=True)
        for metric, values in zip(NEIGHBOUR_METRICS, both, strict=True)
    ]


def _log_probs(models: Iterable[LogDensity], rows: Tensor) -> Tensor:
    """(models, n). A guarded model reuses the scores of its base, if that came before it."""
    scores: dict[int, Tensor] = {}
    for model in models:
        if isinstance(model, Guarded) and id(model.base) in scores:
            scores[id(model)] = model.log_prob_given(scores[id(model.base)], rows)
        else:
            scores[id(model)] = model.log_prob(rows)
    return torch.stack(list(scores.values()))
