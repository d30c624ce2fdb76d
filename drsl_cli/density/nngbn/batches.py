"""The training rows cut into fixed batches, and what each row weighs in its batch's loss."""

from itertools import pairwise

import torch
from torch import Tensor

from drsl_cli.density.nngbn.settings import Loss
from drsl_cli.density.nngbn.structure import Structure
from drsl_cli.density.protocols import Sample

MIN_LAST_BATCH = 16
"""A shorter remainder joins the batch before it: batch norm would learn noise from it."""
MAX_MEAN_COUNT = 1e4
"""Larger counts are scaled down together, to keep squared gradients within float32."""


def split_columns(rows: Tensor, structure: Structure) -> tuple[Tensor, Tensor]:
    """x and y, in the precision that the networks train in."""
    return rows[:, structure.x].float().contiguous(), rows[:, structure.y].float().contiguous()


class Batches:
    """A row that counts c times acts as c copies of it within its batch, in batch norm and in the loss."""

    def __init__(self, sample: Sample, structure: Structure) -> None:
        rows, device = len(sample.rows), sample.rows.device
        size = max(rows // 100, 64)
        self.bounds = [0, *range(size, rows - MIN_LAST_BATCH + 1, size), rows]
        self.slices = [slice(start, stop) for start, stop in pairwise(self.bounds)]
        self.x, self.y = split_columns(sample.rows, structure)

        counts = torch.ones_like(sample.rows[:, 0]) if sample.counts is None else sample.counts
        self._counts = counts / counts.mean()
        self._mean_count = float(counts.mean().clamp(1, MAX_MEAN_COUNT))
        self._sizes = torch.tensor(self.bounds, device=device).diff()
        totals = torch.stack([self._counts[batch].sum() for batch in self.slices])
        self.shares = (self._counts / totals.repeat_interleave(self._sizes)).float()
        copies = torch.maximum(totals * self._mean_count, self._sizes)
        self.unbias: list[float] = (copies / (copies - 1)).tolist()

    @property
    def largest(self) -> int:
        return max(batch.stop - batch.start for batch in self.slices)

    def coefficients(self, weights: Tensor, loss: Loss) -> Tensor:
        """From the adversary's weights (M, n), the c (M, n) for which a batch's loss is -Σ c log p(y | x)."""
        if loss == "row":
            return (weights * self._counts / self._spread(self._sizes)).float()
        means = torch.stack([(weights[:, batch] * self.shares[batch]).sum(1) for batch in self.slices], dim=1)
        return (self._spread(means) * self._counts * self._mean_count).float()

    def _spread(self, values: Tensor) -> Tensor:
        return values.repeat_interleave(self._sizes, dim=-1, output_size=len(self.x))
