"""The epochs before the game, which DRSL and MLE share: random starts, of which each grid point keeps one."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from drsl_cli.density.adversary import row_shares
from drsl_cli.density.nngbn.batches import Batches
from drsl_cli.density.nngbn.cpu.trainer import CompiledTrainer
from drsl_cli.density.nngbn.ensemble import Ensemble, TorchTrainer, Trainer
from drsl_cli.density.nngbn.layout import Layout
from drsl_cli.density.nngbn.schedule import adam_steps
from drsl_cli.density.nngbn.settings import NNGBNRecipe, NNGBNSettings
from drsl_cli.density.protocols import Sample
from drsl_cli.monitor import Arrays, Monitor

STAGE = "warm-up"


@dataclass(frozen=True)
class Course:
    """What all members have in common, from the first epoch to the last round."""

    train: Sample
    layout: Layout
    batches: Batches
    model: NNGBNSettings
    recipe: NNGBNRecipe
    rounds: int

    @property
    def grid(self) -> list[tuple[float, float]]:
        return list(dict.fromkeys(product(self.model.peak_rates, self.model.weight_decays)))

    @property
    def shared_epochs(self) -> int:
        return self.model.start_epochs + self.model.warm_up_epochs

    def trainer(self, ensemble: Ensemble) -> Trainer:
        device = self.train.rows.device
        ensemble = Ensemble(*(part.to(device) for part in ensemble))
        if device.type != "cpu":
            return TorchTrainer(ensemble, self.layout, self.batches)
        return CompiledTrainer(ensemble, self.layout, self.batches)

    def train_epoch(self, trainer: Trainer, weights: Tensor, epoch: int) -> None:
        """`weights` (M, n) are the adversary's, and `epoch` counts from 0."""
        steps = adam_steps(epoch, self.shared_epochs + self.rounds, len(self.batches.slices))
        coefficients = self.batches.coefficients(weights, self.recipe.loss)
        trainer.train_epoch(coefficients, torch.tensor(steps, dtype=torch.float32))


def warm_up(course: Course, seed: int, monitor: Monitor) -> Ensemble:
    """One network for each grid point."""
    if (saved := monitor.checkpoints.load(STAGE)) is None:
        done, ensemble = 0, _random_starts(course, seed)
    else:
        done, ensemble = (
            int(saved["epochs"]),
            Ensemble(*(torch.tensor(saved[key]) for key in Ensemble._fields)),
        )
    trainer = course.trainer(ensemble)
    del ensemble, saved

    def snapshot() -> Arrays:
        parts = {key: part.cpu().numpy() for key, part in trainer.ensemble._asdict().items()}
        return {"epochs": np.array(done), **parts}

    while True:
        monitor.progress(STAGE, done, course.shared_epochs)
        if done == course.model.start_epochs:
            trainer = course.trainer(_best_starts(course, trainer))
        monitor.checkpoints.save(STAGE, snapshot, force=done == course.shared_epochs)
        if done == course.shared_epochs:
            return trainer.ensemble
        ones = course.train.rows.new_ones(()).expand(len(trainer.ensemble.parameters), len(course.train.rows))
        course.train_epoch(trainer, ones, done)
        done += 1


def _random_starts(course: Course, seed: int) -> Ensemble:
    grid = torch.tensor(course.grid, dtype=torch.float32).repeat_interleave(course.model.starts, dim=0)
    generator = torch.Generator().manual_seed(seed)
    parameters = course.layout.initial_parameters(len(grid), course.recipe.precision_offset, generator)
    moments = torch.zeros_like(parameters), torch.zeros_like(parameters)
    return Ensemble(parameters, *moments, course.layout.initial_statistics(len(grid)), *grid.T.contiguous())


def _best_starts(course: Course, trainer: Trainer) -> Ensemble:
    scores = trainer.log_likelihood(course.batches.x, course.batches.y).double()
    means = (scores @ row_shares(scores, course.train.counts)).view(len(course.grid), -1)
    firsts = torch.arange(0, means.numel(), means.shape[1], device=means.device)
    return trainer.ensemble.select(firsts + means.nan_to_num(-torch.inf).argmax(1))
