"""Training the VAE, an epoch at a time, so that it can continue after an interruption."""

import logging
import math
import time

import numpy as np
import torch
from torch import Tensor

from drsl_cli.datasets.mnist.vae import Vae, new_vae, repeatable_convolutions
from drsl_cli.datasets.settings import VaeSettings
from drsl_cli.density.nngbn.schedule import BETA2, one_cycle
from drsl_cli.errors import UserError
from drsl_cli.monitor import Arrays, Monitor

log = logging.getLogger(__name__)

CHECKPOINT = "vae"
TIMED_STEPS = 4
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


def train_vae(pixels: np.ndarray, settings: VaeSettings, device: torch.device, monitor: Monitor) -> Vae:
    training = _Training(torch.from_numpy(pixels).to(device), settings, monitor)
    if snapshot := monitor.checkpoints.load(CHECKPOINT):
        training.restore(snapshot)
    while training.epochs_done < settings.epochs:
        with repeatable_convolutions():
            training.run_epoch()
        if not all(tensor.isfinite().all() for tensor in training.vae.state_dict().values()):
            raise UserError("The VAE's training diverged", "Lower dataset.vae.learning_rate")
        monitor.checkpoints.save(CHECKPOINT, training.snapshot)
    return training.vae.eval()


class _Training:
    def __init__(self, pixels: Tensor, settings: VaeSettings, monitor: Monitor) -> None:
        self.vae = new_vae(settings, pixels.device)
        self.epochs_done = 0
        self._pixels = pixels
        self._settings = settings
        self._progress = monitor.progress
        self._optimiser = torch.optim.Adam(self.vae.parameters(), fused=True)
        self._steps_per_epoch = math.ceil(len(pixels) / settings.batch_size)
        self._steps = settings.epochs * self._steps_per_epoch
        self._step_seconds: list[float] = []

    def run_epoch(self) -> None:
        """Once the epoch's random numbers are on the device, nothing here waits for it."""
        order, noise = self._draw_epoch()
        batches = zip(
            order.split(self._settings.batch_size), noise.split(self._settings.batch_size), strict=True
        )
        for step, (rows, row_noise) in enumerate(batches, start=self.epochs_done * self._steps_per_epoch):
            start = time.perf_counter()
            share, beta = one_cycle(step, self._steps, self._settings.warm_up)
            self._optimiser.param_groups[0].update(
                lr=share * self._settings.learning_rate, betas=(beta, BETA2)
            )
            self._optimiser.zero_grad()
            self.vae.loss(self._pixels[rows], row_noise, self._settings.kl_weight).backward()
            self._optimiser.step()
            self._note_expected_time(time.perf_counter() - start, self._steps - step - 1)
            self._progress("Training the VAE", step + 1, self._steps)
        self.epochs_done += 1

    def snapshot(self) -> Arrays:
        tensors = {f"vae.{name}": tensor for name, tensor in self.vae.state_dict().items()}
        for name, parameter in self.vae.named_parameters():
            tensors |= {f"{key}.{name}": self._optimiser.state[parameter][key] for key in _ADAM_STATE}
        arrays = {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}
        return arrays | {"epochs_done": np.array(self.epochs_done)}

    def restore(self, snapshot: Arrays) -> None:
        self.epochs_done = int(snapshot["epochs_done"])
        self.vae.load_state_dict(
            {name: torch.tensor(snapshot[f"vae.{name}"]) for name in self.vae.state_dict()}
        )
        for name, parameter in self.vae.named_parameters():
            state = {
                key: torch.tensor(snapshot[f"{key}.{name}"], device=parameter.device) for key in _ADAM_STATE
            }
            # Fused Adam walks through memory, so the moments need their parameter's layout.
            moments = {key: torch.empty_like(parameter).copy_(state[key]) for key in _ADAM_STATE[1:]}
            self._optimiser.state[parameter] = state | moments

    def _draw_epoch(self) -> tuple[Tensor, Tensor]:
        """The rows' order and their noise depend on the seed and the epoch alone, not on the device."""
        rng = np.random.default_rng([self._settings.seed, self.epochs_done])
        order = rng.permutation(len(self._pixels))
        noise = rng.standard_normal((len(order), self._settings.latent_dimensions), dtype=np.float32)
        return torch.from_numpy(order).to(self._pixels.device), torch.from_numpy(noise).to(
            self._pixels.device
        )

    def _note_expected_time(self, seconds: float, steps_left: int) -> None:
        if self._pixels.is_cuda or len(self._step_seconds) == TIMED_STEPS:
            return
        self._step_seconds.append(seconds)
        if len(self._step_seconds) == TIMED_STEPS:
            log.info(
                "On this CPU the VAE's %d epochs need about %d more min. It is trained once, and continues "
                "if interrupted. dataset.vae.epochs=N sets the length.",
                self._settings.epochs,
                math.ceil(np.median(self._step_seconds) * steps_left / 60),
            )
