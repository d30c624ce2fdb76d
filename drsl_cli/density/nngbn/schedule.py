"""Adam under a one-cycle schedule, with the constants that torch uses by default."""

import math

BETA2 = 0.999
ADAM_EPSILON = 1e-8
RISING_FRACTION = 0.2


def one_cycle(epoch: int, epochs: int, rising: float = RISING_FRACTION) -> tuple[float, float]:
    """The fraction of the peak rate, and Adam's β₁, that torch's OneCycleLR sets for `epoch` (from 0)."""
    peak = rising * epochs - 1
    if epoch < peak:
        return _cosine(1 / 25, 1, epoch / peak), _cosine(0.95, 0.85, epoch / peak)
    done = (epoch - peak) / (epochs - 1 - peak)
    return _cosine(1, 1 / 25e4, done), _cosine(0.85, 0.95, done)


def _cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) / 2 * (math.cos(math.pi * done) + 1)


def adam_steps(epoch: int, epochs: int, batches: int) -> list[tuple[float, float, float]]:
    """For each step of an epoch: β₁, the fraction of the peak rate over the first moment's bias correction,
    and the inverse of the second moment's."""
    fraction, beta1 = one_cycle(epoch, epochs)
    steps = range(epoch * batches + 1, (epoch + 1) * batches + 1)
    return [(beta1, fraction / (1 - beta1**step), 1 / (1 - BETA2**step)) for step in steps]
