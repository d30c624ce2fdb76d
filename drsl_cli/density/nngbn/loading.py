"""A saved NN-GBN as a distribution."""

import torch

from drsl_cli.compute.devices import DeviceName, select_device
from drsl_cli.density.answers import Answers, GuardedAnswers
from drsl_cli.density.distribution import ScaledDensity, guard_share
from drsl_cli.density.mixture.answers import MixtureAnswers
from drsl_cli.density.nngbn.answers import NNGBNAnswers, RoughNNGBNAnswers
from drsl_cli.density.nngbn.model import NNGBN
from drsl_cli.family import Stored
from drsl_cli.tables.schema import Schema


def load(stored: Stored, schema: Schema, device: DeviceName) -> ScaledDensity:
    share, target = guard_share(stored), select_device(device)
    prefix = "density.base." if share else "density."
    tensors = {
        name.removeprefix(prefix): torch.tensor(array, device=target)
        for name, array in stored.arrays.items()
        if name.startswith(prefix)
    }
    model = NNGBN.from_tensors(tensors)
    both: list[Answers] = [NNGBNAnswers(model), RoughNNGBNAnswers(model)]
    if share:
        fallback = MixtureAnswers.of(stored.arrays, ("density.fallback.", 1.0))
        both = [GuardedAnswers(answers, fallback, share) for answers in both]
    return ScaledDensity(stored, *both)
