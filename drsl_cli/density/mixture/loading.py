"""A saved MixMG as a distribution."""

from drsl_cli.compute.devices import DeviceName, select_device
from drsl_cli.density.distribution import ScaledDensity, guard_share
from drsl_cli.density.mixture.answers import MixtureAnswers
from drsl_cli.family import Stored
from drsl_cli.tables.schema import Schema


def load(stored: Stored, schema: Schema, device: DeviceName) -> ScaledDensity:
    """Only `cuda` takes the GPU: for most tables, looking for one costs more than it would save."""
    share = guard_share(stored)
    parts = [("density.base.", 1 - share), ("density.fallback.", share)] if share else [("density.", 1.0)]
    if device in ("auto", "cpu") or select_device(device).type == "cpu":
        return ScaledDensity(stored, MixtureAnswers.of(stored.arrays, *parts))
    from drsl_cli.density.mixture.model import CudaAnswers  # Late, since it loads torch.

    return ScaledDensity(stored, CudaAnswers.of(stored.arrays, *parts))
