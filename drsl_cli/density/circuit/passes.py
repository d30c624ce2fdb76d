"""The passes of a fit, on tensors: through the compiled kernels on the CPU, and through torch elsewhere."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from drsl_cli.compute.devices import upload
from drsl_cli.density.circuit import compiled
from drsl_cli.density.circuit.hidden_tree import HiddenTree

_BLOCK_CELLS = 2**25
_FLOOR = 1e-22


class Passes(Protocol):
    """Codes are int32 (n, d)."""

    def log_probabilities(self, tree: HiddenTree[Tensor], codes: Tensor) -> Tensor:
        """float64 (n,)."""

    def expected_counts(self, tree: HiddenTree[Tensor], codes: Tensor, weights: Tensor) -> HiddenTree[Tensor]:
        """The weighted sums of the posterior probabilities: of each pair of states, and of each leaf."""


def as_arrays(tree: HiddenTree[Tensor]) -> HiddenTree[np.ndarray]:
    return HiddenTree(tree.parents, tree.order, tree.transitions.cpu().numpy(), tree.leaves.cpu().numpy())


class CompiledPasses:
    def log_probabilities(self, tree: HiddenTree[Tensor], codes: Tensor) -> Tensor:
        return torch.from_numpy(compiled.log_probabilities(as_arrays(tree), codes.numpy()))

    def expected_counts(self, tree: HiddenTree[Tensor], codes: Tensor, weights: Tensor) -> HiddenTree[Tensor]:
        found = compiled.expected_counts(as_arrays(tree), codes.numpy(), weights.numpy())
        pairs, cells = map(torch.from_numpy, found)
        return tree._replace(transitions=pairs.mul_(tree.transitions), leaves=cells)


class TensorPasses:
    """All the columns at one depth of the tree share each product. Nothing here waits for a GPU."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._known: dict[bytes, list[tuple[Tensor, Tensor]]] = {}

    def log_probabilities(self, tree: HiddenTree[Tensor], codes: Tensor) -> Tensor:
        step = max(_BLOCK_CELLS // tree.transitions[..., 0].numel(), 1)
        return torch.cat([self._upward(tree, block)[2] for block in codes.split(step)])

    def expected_counts(self, tree: HiddenTree[Tensor], codes: Tensor, weights: Tensor) -> HiddenTree[Tensor]:
        beliefs, messages, _ = self._upward(tree, codes)
        pairs = torch.empty_like(tree.transitions)
        beliefs[-1] = 0
        beliefs[-1, :, 0] = weights
        for nodes, parents in self._levels(tree):
            ratios, own, transitions = (
                beliefs[parents] / messages[nodes],
                beliefs[nodes],
                tree.transitions[nodes],
            )
            pairs[nodes] = ratios.mT @ own * transitions
            beliefs[nodes] = own * (ratios @ transitions)
        cells = torch.zeros_like(tree.leaves).index_add_(0, codes.T.flatten(), beliefs[:-1].flatten(0, 1))
        return tree._replace(transitions=pairs, leaves=cells)

    def _upward(self, tree: HiddenTree[Tensor], codes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Siblings' messages are added up as logarithms, since their product may underflow."""
        beliefs = tree.leaves.log()[torch.cat([codes.T, torch.zeros_like(codes.T[:1])])]
        beliefs[-1] = 0
        messages, scores = torch.empty_like(beliefs), beliefs.new_zeros(len(codes), dtype=torch.float64)
        for nodes, parents in reversed(self._levels(tree)):
            logs = beliefs[nodes]
            peaks = logs.amax(-1, keepdim=True)
            beliefs[nodes] = own = (logs - peaks).exp_()
            messages[nodes] = sent = (own @ tree.transitions[nodes].mT).clamp_(min=_FLOOR)
            beliefs.index_add_(0, parents, sent.log())
            scores += peaks.sum((0, 2), dtype=torch.float64)
        return beliefs, messages, scores + beliefs[-1, :, 0]

    def _levels(self, tree: HiddenTree[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """From the root down, the columns at each depth and their parents."""
        if (key := tree.parents.tobytes()) not in self._known:
            depths = np.zeros(len(tree.parents) + 1, int)
            for node in tree.order:
                depths[node] = depths[tree.parents[node]] + 1
            levels = (np.flatnonzero(depths == depth) for depth in range(1, depths.max() + 1))
            self._known[key] = [
                (upload(nodes, self._device), upload(tree.parents[nodes] % len(depths), self._device))
                for nodes in levels
            ]
        return self._known[key]


def passes_on(device: torch.device) -> Passes:
    return CompiledPasses() if device.type == "cpu" else TensorPasses(device)
