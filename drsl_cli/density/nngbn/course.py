"""The training that every member of the ensemble goes through."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from torch import Tensor

from drsl_cli.compute.devices import upload
from drsl_cli.density.nngbn.batches import Batches
from drsl_cli.density.nngbn.cpu.trainer import CompiledTrainer
from drsl_cli.density.nngbn.ensemble import Ensemble, TorchTrainer, Trainer
from drsl_cli.density.nngbn.layout import ParameterLayout
from drsl_cli.density.nngbn.schedule import adam_steps
from drsl_cli.density.nngbn.settings import NNGBNRecipe, NNGBNSettings
from drsl_cli.dro.protocols import Sample


@dataclass(frozen=True)
class Course:
    """What all members have in common, from the first epoch to the last round."""

    train: Sample
    layout: ParameterLayout
    batches: Batches
    model: NNGBNSettings
    recipe: NNGBNRecipe
    rounds: int
    seed: int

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

    def train_epoch(self, trainer: Trainer, weights: Tensor, epoch: int, rows: Tensor | None = None) -> None:
        """`weights` (M, n) and any `rows` (M, n, d) are the adversary's, and `epoch` counts from 0."""
        steps = adam_steps(epoch, self.shared_epochs + self.rounds, len(self.batches.slices))
        on_device = upload(np.array(steps, np.float32), weights.device)
        trainer.train_epoch(
            self.batches.epoch(self._order(epoch), weights, self.recipe.loss, on_device, rows)
        )

    def _order(self, epoch: int) -> Tensor | slice:
        if not self.recipe.shuffle:
            return slice(None)
        # Seeded afresh in each epoch, so that a checkpoint needs no generator.
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.train.rows))
        return upload(order, self.train.rows.device)
