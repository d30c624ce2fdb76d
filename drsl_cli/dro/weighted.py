"""Statistics of weighted rows, along the last axis. Nothing here waits for a GPU.

`probabilities` are (n,), or (..., n) where each model has its own.
"""

import torch
from torch import Tensor

_ROUNDING = 1e-9
"""A cumulative sum within this relative distance of a fraction counts as equal to it."""


def row_probabilities(per_row: Tensor, counts: Tensor | None) -> Tensor:
    """Each row's probability (n,) under the empirical distribution."""
    counts = per_row.new_ones(per_row.shape[-1]) if counts is None else counts.to(per_row)
    return counts / counts.sum()


def mean(values: Tensor, probabilities: Tensor) -> Tensor:
    """(...), of values (..., n)."""
    return values @ probabilities if probabilities.ndim == 1 else torch.linalg.vecdot(values, probabilities)


def normalised(weights: Tensor, probabilities: Tensor) -> Tensor:
    """The weights, scaled to a mean of 1."""
    return weights / mean(weights, probabilities).unsqueeze(-1)


def unit_gaps(scores: Tensor) -> Tensor:
    """The scores mapped onto [0, 1], with the lowest at 0. Equal scores are all 0."""
    gaps = scores - scores.amin(-1, keepdim=True)
    spread = gaps.amax(-1, keepdim=True)
    return torch.where(spread > 0, gaps / spread, 0.0)


def ascending(scores: Tensor, probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """The sorted scores, and their probabilities in that order."""
    # numpy's sort uses vector instructions, and takes a fraction of the time of torch's.
    order = torch.from_numpy(scores.numpy().argsort()) if scores.is_cpu else scores.argsort()
    return scores.gather(-1, order), probabilities.expand_as(scores).gather(-1, order)


def lower_tail(scores: Tensor, probabilities: Tensor, fraction: float) -> tuple[Tensor, Tensor]:
    """The part (..., n) of each row that lies in the lowest `fraction`, and the quantile (..., 1) there.

    The rows at the quantile all give the same part. So ties are treated alike, and a count acts as copies.
    """
    ordered, masses = ascending(scores, probabilities)
    inside = (masses.cumsum(-1)[..., :-1] <= fraction * (1 + _ROUNDING)).sum(-1, keepdim=True)
    quantile = ordered.gather(-1, inside)
    below, at = (scores < quantile).to(scores), (scores == quantile).to(scores)
    part = (fraction - mean(below, probabilities)) / mean(at, probabilities)
    return below.addcmul_(at, part.clamp(0, 1).unsqueeze(-1)), quantile
