"""Scoring fitted densities on test rows. Every method meets the same rows and the same neighbours."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

from drsl_cli.density.guard import Guarded
from drsl_cli.density.settings import CorruptionSettings
from drsl_cli.dro.protocols import TorchDensity
from drsl_cli.dro.settings import GameSettings
from drsl_cli.monitor import Progress, no_progress
from drsl_cli.results import FAILED, Cell

NEIGHBOUR_METRICS = ("worst_nb", "average_nb")

_BLOCK_CELLS = 2**21


def summarise(method: str, metric: str, scores: Tensor, weights: Tensor | None = None) -> Cell:
    """The mean and standard deviation of log-likelihoods (n,), under weights with mean 1."""
    weights = torch.ones_like(scores) if weights is None else weights
    mean = (weights * scores).mean()
    deviation = (weights * (scores - mean).square()).mean().sqrt()
    if not deviation.isfinite():
        return Cell(method, metric, status=FAILED, note="a test row lies too far out to have a finite score")
    return Cell(method, metric, mean.item(), deviation.item(), count=len(scores))


def worst_case(method: str, scores: Tensor, game: GameSettings) -> Cell:
    """The test rows as an adversary with no weight cap would weigh them."""
    weights, _ = game.referee.respond(scores)
    return summarise(method, "worst_case", scores, weights)


def neighbour_cells(
    models: Mapping[str, TorchDensity],
    rows: Tensor,
    settings: CorruptionSettings,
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


def _log_probs(models: Iterable[TorchDensity], rows: Tensor) -> Tensor:
    """(models, n). A guarded model reuses the scores of its base, if that came before it."""
    scores: dict[int, Tensor] = {}
    for model in models:
        if isinstance(model, Guarded) and id(model.base) in scores:
            scores[id(model)] = model.log_prob_given(scores[id(model.base)], rows)
        else:
            scores[id(model)] = model.log_prob(rows)
    return torch.stack(list(scores.values()))
