"""The pass of `passes.py` as batched torch products, for a GPU. It waits for the device once, at its end."""

import numpy as np
import torch
from torch import Tensor

from drsl_cli.density.blend.fitting.passes import Moments, Rows
from drsl_cli.density.blend.members import Members, extend

_BATCH_NUMBERS = 2**26


class TensorPasses:
    def __init__(self, rows: Rows, device: torch.device) -> None:
        self._device = device
        gaps = np.isnan(rows.coordinates)
        self._batches = []
        """Rows with as many gaps: the extended rows, their gaps' columns, their patterns and their counts."""
        for count in np.unique(gaps.sum(axis=1)):
            own = gaps.sum(axis=1) == count
            columns = np.nonzero(gaps[own])[1].reshape(own.sum(), count)
            parts = (extend(rows.coordinates[own]), columns, rows.patterns[own], rows.counts[own])
            self._batches.append([self._tensor(part) for part in parts])

    def moments(self, members: Members, log_labels: np.ndarray) -> Moments:
        components, width = members.centres.shape
        arrays = (members.centres, members.precisions, members.dof, members.log_heights, log_labels)
        centres, precisions, dof, log_heights, labels = map(self._tensor, arrays)
        occupancy, label_masses = torch.zeros_like(dof), torch.zeros_like(labels)
        products = dof.new_zeros(components, width + 1, width + 1)
        spreads = dof.new_zeros(width, width, components)
        for batch in self._batches:
            count = batch[1].shape[1]
            step = max(_BATCH_NUMBERS // (components * (width + 1 + count**2)), 1)
            for rows, columns, patterns, counts in zip(*(part.split(step) for part in batch), strict=True):
                completed, inverses, distances, log_pivots = _complete(rows, columns, centres, precisions)
                heavier = dof + (width - count)
                terms = log_heights[width - count] - (log_pivots + heavier * (distances / dof).log1p()) / 2
                terms += labels[patterns].sum(dim=1)
                own = [part.softmax(dim=1) for part in terms.split(members.sizes.tolist(), dim=1)]
                resp = torch.cat(own, dim=1) * counts[:, None]
                weights = resp * heavier / (dof + distances)
                occupancy += resp.sum(dim=0)
                products += (completed * weights.T[:, :, None]).mT @ completed
                # With `accumulate`, and unlike `index_add_`, a GPU adds in a fixed order.
                pairs = (columns[:, :, None], columns[:, None, :])
                spreads.index_put_(pairs, inverses * resp[:, None, None], accumulate=True)
                label_masses.index_put_((patterns,), resp[:, None], accumulate=True)
        products[:, :width, :width] += spreads.permute(2, 0, 1)
        return Moments(*(total.cpu().numpy() for total in (occupancy, products, label_masses)))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), device=self._device)


def _complete(rows: Tensor, columns: Tensor, centres: Tensor, precisions: Tensor) -> tuple[Tensor, ...]:
    """The filled rows (C, n, d + 1), inv(P_mm) (n, m, m, C), distances (n, C) and log det P_mm (n, C)."""
    residuals = rows[:, :-1] - centres[:, None]
    gradients = residuals @ precisions
    distances = (gradients * residuals).sum(dim=2).T
    places = columns.expand(len(centres), -1, -1)
    own_gradients = gradients.gather(2, places).permute(1, 2, 0)
    swept = precisions.permute(1, 2, 0)[columns[:, :, None], columns[:, None, :]]
    log_pivots = torch.zeros_like(distances)
    for step in range(columns.shape[1]):
        line = swept[:, step].clone()
        pivot = line[:, step]
        scaled = line / pivot[:, None]
        log_pivots += pivot.log()
        swept -= line[:, :, None] * scaled[:, None]
        swept[:, step] = swept[:, :, step] = scaled
        swept[:, step, step] = -1 / pivot
    shifts = (swept * own_gradients[:, None]).sum(dim=2)
    completed = rows.expand(len(centres), -1, -1).scatter(2, places, shifts.permute(2, 0, 1))
    return completed, -swept, (distances + (shifts * own_gradients).sum(dim=1)).clamp(min=0), log_pivots
