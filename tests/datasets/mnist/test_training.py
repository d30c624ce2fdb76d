import logging

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from drsl_cli.checkpoints import FolderCheckpoints
from drsl_cli.datasets.mnist.training import train_vae
from drsl_cli.datasets.mnist.vae import new_vae
from drsl_cli.datasets.settings import VaeSettings
from drsl_cli.errors import UserError
from drsl_cli.monitor import UNMONITORED, Monitor

CPU = torch.device("cpu")
PIXELS = np.random.default_rng(0).random((40, 784), dtype=np.float32) ** 4
SETTINGS = VaeSettings(epochs=3, batch_size=16)


def reconstructions(vae):
    with torch.no_grad():
        return vae.cpu().eval().decoder(vae.encode(torch.from_numpy(PIXELS))[0])


def test_training_equals_a_plain_loop_under_torchs_schedule():
    vae = new_vae(SETTINGS, CPU).to(memory_format=torch.contiguous_format)
    optimiser = torch.optim.Adam(vae.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=9, pct_start=0.25)
    for epoch in range(3):
        rng = np.random.default_rng([7, epoch])
        shuffled = torch.from_numpy(PIXELS[rng.permutation(40)])
        noise = torch.from_numpy(rng.standard_normal((40, 20), dtype=np.float32))
        for images, image_noise in zip(shuffled.split(16), noise.split(16), strict=True):
            mean, log_variance = vae.encode(images)
            code = Normal(mean, log_variance.exp().sqrt())
            error = (vae.decoder(code.loc + code.scale * image_noise) - images).square().mean()
            optimiser.zero_grad()
            (error + 5e-4 * kl_divergence(code, Normal(0, 1)).sum(1).mean()).backward()
            optimiser.step()
            schedule.step()
    trained = train_vae(PIXELS, SETTINGS, CPU, UNMONITORED)
    assert (reconstructions(trained) - reconstructions(vae)).abs().mean() < 1e-4
    assert (reconstructions(trained) - reconstructions(new_vae(SETTINGS, CPU))).abs().mean() > 1e-2


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_an_interrupted_training_continues_to_the_same_weights(tmp_path, device):
    device, checkpoints, steps = torch.device(device), FolderCheckpoints(tmp_path, "", 0), []

    def interrupt(stage, done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_vae(PIXELS, SETTINGS, device, Monitor(interrupt, checkpoints))
    resumed = train_vae(
        PIXELS, SETTINGS, device, Monitor(lambda _, done, __: steps.append(done), checkpoints)
    )

    assert steps == [4, 5, 6, 7, 8, 9]
    undisturbed = train_vae(PIXELS, SETTINGS, device, UNMONITORED)
    torch.testing.assert_close(resumed.state_dict(), undisturbed.state_dict(), rtol=0, atol=0)


def test_the_expected_time_is_noted_once_and_the_callers_seed_is_kept(caplog):
    caplog.set_level(logging.INFO, logger="drsl_cli")
    state = torch.get_rng_state()
    train_vae(PIXELS, SETTINGS, CPU, UNMONITORED)
    assert caplog.text.count("dataset.vae.epochs=") == 1
    assert torch.equal(torch.get_rng_state(), state)


def test_divergence_is_refused():
    with pytest.raises(UserError, match=r"diverged.*learning_rate"):
        train_vae(PIXELS, VaeSettings(epochs=3, batch_size=16, learning_rate=1e6), CPU, UNMONITORED)


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu():
    on_cpu, on_cuda = (
        train_vae(PIXELS, SETTINGS, torch.device(name), UNMONITORED) for name in ("cpu", "cuda")
    )
    assert (reconstructions(on_cpu) - reconstructions(on_cuda)).abs().mean() < 1e-3


@pytest.mark.cuda
def test_an_epoch_never_waits_for_the_gpu():
    def forbid_within_epochs(stage, done, total):
        torch.cuda.set_sync_debug_mode("error" if done % 3 else "default")

    try:
        vae = train_vae(PIXELS, SETTINGS, torch.device("cuda"), Monitor(forbid_within_epochs))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert next(vae.parameters()).is_cuda
