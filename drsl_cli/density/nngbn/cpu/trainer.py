"""Each member runs a whole epoch in compiled code, with its numbers in one core's cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from drsl_cli.density.nngbn.batches import Batches
from drsl_cli.density.nngbn.cpu.layers import (
    adam,
    add_bias,
    gaussian_backward,
    gaussian_log_prob,
    normalise,
    normalise_backward,
)
from drsl_cli.density.nngbn.cpu.products import kernel, multiply, transpose
from drsl_cli.density.nngbn.ensemble import MAX_ACTIVATIONS, Ensemble
from drsl_cli.density.nngbn.layout import ALIGNMENT, Layout
from drsl_cli.density.nngbn.network import Wiring

EVALUATION_ROWS = 64
HEADS = 5
"""The index of the last layer."""

Matrices = tuple[ndarray, ...]


class _Scratch(NamedTuple):
    """One thread's working memory, with a matrix for each layer."""

    linear: Matrices
    activations: Matrices
    slopes: Matrices
    moments: Matrices
    transposed: Matrices
    gradients: Matrices
    flat_gradient: ndarray

    @classmethod
    def of(cls, layout: Layout, rows: int) -> "_Scratch":
        zeros = partial(torch.zeros, dtype=torch.float32)  # torch aligns its memory to whole registers.
        gradient = zeros(layout.size)
        return cls(
            *(
                _arrays([zeros(count, outputs) for _, outputs in layout.shapes])
                for count in (rows, rows, rows, 2)
            ),
            _arrays([zeros(outputs, inputs - inputs % ALIGNMENT) for inputs, outputs in layout.shapes]),
            _arrays(layout.layers(gradient)),
            gradient.numpy(),
        )


def _arrays(tensors: list[Tensor]) -> Matrices:
    return tuple(tensor.numpy() for tensor in tensors)


class CompiledTrainer:
    """A `Trainer` for the CPU. Threads share out the members, so results do not depend on their number."""

    def __init__(self, ensemble: Ensemble, layout: Layout, batches: Batches) -> None:
        self.ensemble = ensemble
        self._layout = layout
        self._inputs = np.array(layout.inputs)
        self._wiring = (
            torch.stack(Wiring.of(layout.structure, layout.head_stride, batches.x.device))
            .numpy()
            .astype(np.uint64)
        )
        self._data = (
            *_arrays([batches.x, batches.y, batches.shares]),
            np.array(batches.bounds),
            np.array(batches.unbias),
        )
        rows = max(batches.largest, EVALUATION_ROWS)
        room = max(MAX_ACTIVATIONS // (rows * sum(layout.normalised_widths)), 1)
        threads = min(torch.get_num_threads(), len(ensemble.parameters), room)
        self._scratch = [_Scratch.of(layout, rows) for _ in range(threads)]
        self._members = [self._member(ensemble.select(member)) for member in range(len(ensemble.parameters))]

    def _member(self, member: Ensemble) -> tuple:
        layers, norms = self._layout.layers(member.parameters), self._layout.norms(member.statistics)
        flat = _arrays([member.parameters, member.first_moments, member.second_moments])
        return _arrays(layers), _arrays(norms), *flat, float(member.peak_rates), float(member.weight_decays)

    def train_epoch(self, coefficients: Tensor, steps: Tensor) -> None:
        by_member, by_step = _arrays([coefficients.contiguous(), steps])
        self._for_each_member(
            lambda member, scratch: _epoch(
                self._members[member],
                self._data,
                by_member[member],
                by_step,
                self._inputs,
                self._wiring,
                scratch,
            )
        )

    def log_likelihood(self, x: Tensor, y: Tensor) -> Tensor:
        folded = _arrays(
            [
                layer.contiguous()
                for layer in self._layout.folded(self.ensemble.parameters, self.ensemble.statistics)
            ]
        )
        out = np.empty((len(self._members), len(x)))
        rows = _arrays([x, y])

        def evaluate(member: int, scratch: _Scratch) -> None:
            layers = tuple(layer[member] for layer in folded)
            _evaluate(layers, *rows, self._inputs, self._wiring, scratch.activations, out[member])

        self._for_each_member(evaluate)
        return torch.from_numpy(out)

    def _for_each_member(self, work: Callable[[int, _Scratch], None]) -> None:
        waiting = iter(range(len(self._members)))

        def serve(scratch: _Scratch) -> None:
            # Weight decay drives unused weights into the slow denormal range. The flag ends with the thread.
            torch.set_flush_denormal(True)
            for member in waiting:
                work(member, scratch)

        with ThreadPoolExecutor(len(self._scratch)) as pool:
            list(pool.map(serve, self._scratch))


@kernel()
def _heads(layer: ndarray, hidden: ndarray, nodes: int, out: ndarray) -> None:
    stride = len(layer) - 1
    for first in range(0, layer.shape[1], stride):
        multiply(hidden[:, first : first + nodes], layer[:, first:], out[:, first : first + stride])
    add_bias(out, layer[-1], -np.inf)


@kernel()
def _evaluate(
    folded: Matrices,
    x: ndarray,
    y: ndarray,
    inputs: ndarray,
    wiring: ndarray,
    activations: Matrices,
    out: ndarray,
) -> None:
    for start in range(0, len(x), EVALUATION_ROWS):
        rows = slice(start, start + EVALUATION_ROWS)
        below = x[rows]
        for depth in range(HEADS):
            above = activations[depth][: len(below)]
            multiply(below[:, : inputs[depth]], folded[depth], above)
            add_bias(above, folded[depth][-1], 0.0)
            below = above
        outputs = activations[HEADS][: len(below)]
        _heads(folded[HEADS], below, inputs[HEADS], outputs)
        gaussian_log_prob(outputs, y[rows], wiring, len(folded[HEADS]) - 1, out[rows])


@kernel(inline="always")
def _forward(
    layers: Matrices,
    norms: Matrices,
    x: ndarray,
    shares: ndarray,
    unbias: float,
    inputs: ndarray,
    scratch: _Scratch,
) -> None:
    below = x
    for depth in range(HEADS):
        linear, above = scratch.linear[depth][: len(x)], scratch.activations[depth][: len(x)]
        multiply(below[:, : inputs[depth]], layers[depth], linear)
        normalise(linear, shares, layers[depth], unbias, norms[depth], scratch.moments[depth], above)
        below = above
    _heads(layers[HEADS], below, inputs[HEADS], scratch.activations[HEADS][: len(x)])


@kernel(inline="always")
def _backward(layers: Matrices, x: ndarray, shares: ndarray, inputs: ndarray, scratch: _Scratch) -> None:
    """From the slopes in the outputs, the gradient of every parameter."""
    rows, nodes, stride = len(x), inputs[HEADS], len(layers[HEADS]) - 1
    transpose(layers[HEADS], scratch.transposed[HEADS])
    for first in range(0, layers[HEADS].shape[1], stride):
        units, padded = slice(first, first + nodes), slice(first, first + stride)
        slopes, hidden = scratch.slopes[HEADS][:rows], scratch.activations[HEADS - 1][:rows]
        multiply(hidden[:, units].T, slopes[:, padded], scratch.gradients[HEADS][:nodes, padded])
        multiply(slopes[:, units], scratch.transposed[HEADS][units], scratch.slopes[HEADS - 1][:rows, padded])
    for depth in range(HEADS - 1, -1, -1):
        layer, slopes, gradient = layers[depth], scratch.slopes[depth][:rows], scratch.gradients[depth]
        above = scratch.activations[depth]
        normalise_backward(
            scratch.linear[depth], shares, layer, scratch.moments[depth], above, slopes, gradient
        )
        below = scratch.activations[depth - 1][:rows] if depth else x
        multiply(below[:, : inputs[depth]].T, slopes, gradient[: inputs[depth]])
        if depth:
            outputs = inputs[depth + 1] if depth < HEADS - 1 else layer.shape[1]
            transpose(layer, scratch.transposed[depth])
            multiply(slopes[:, :outputs], scratch.transposed[depth], scratch.slopes[depth - 1][:rows])


@kernel()
def _epoch(
    member: tuple,
    data: tuple,
    coefficients: ndarray,
    steps: ndarray,
    inputs: ndarray,
    wiring: ndarray,
    scratch: _Scratch,
) -> None:
    layers, norms, parameters, first_moments, second_moments, peak_rate, decay = member
    x, y, shares, bounds, unbias = data
    outputs, slopes, by_bias = scratch.activations[HEADS], scratch.slopes[HEADS], scratch.gradients[HEADS][-1]
    for batch in range(len(steps)):
        rows = slice(bounds[batch], bounds[batch + 1])
        _forward(layers, norms, x[rows], shares[rows], unbias[batch], inputs, scratch)
        gaussian_backward(
            outputs, y[rows], wiring, len(layers[HEADS]) - 1, coefficients[rows], slopes, by_bias
        )
        _backward(layers, x[rows], shares[rows], inputs, scratch)
        adam(parameters, scratch.flat_gradient, first_moments, second_moments, peak_rate, decay, steps[batch])
