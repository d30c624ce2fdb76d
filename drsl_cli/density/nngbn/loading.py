"""A saved NN-GBN as a distribution."""

import torch

from drsl_cli.density.answers import Answers, GuardedAnswers
from drsl_cli.density.distribution import ScaledDensity, guard_share
from drsl_cli.density.mixture.answers import MixtureAnswers
from drsl_cli.density.nngbn.answers import NNGBNAnswers
from drsl_cli.density.nngbn.model import NNGBN
from drsl_cli.devices import DeviceName, select_device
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
    answers: Answers = NNGBNAnswers(NNGBN.from_tensors(tensors))
    if share:
        answers = GuardedAnswers(answers, MixtureAnswers.of(stored.arrays, ("density.fallback.", 1.0)), share)
    return ScaledDensity(stored, answers)
