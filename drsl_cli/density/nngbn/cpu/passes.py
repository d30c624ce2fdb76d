"""One member's passes over the rows, compiled: evaluation, and an epoch with a hand-written backward."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from drsl_cli.density.nngbn.cpu.layers import (
    adam,
    add_bias,
    gaussian_backward,
    gaussian_log_prob,
    normalise,
    normalise_backward,
)
from drsl_cli.density.nngbn.cpu.products import kernel, multiply, transpose
from drsl_cli.density.nngbn.ensemble import Ensemble
from drsl_cli.density.nngbn.layout import ALIGNMENT, ParameterLayout

EVALUATION_ROWS = 64
HEADS = 5
"""The index of the last layer."""

Matrices = tuple[ndarray, ...]


class Scratch(NamedTuple):
    """One thread's working memory, with a matrix for each layer."""

    linear: Matrices
    activations: Matrices
    slopes: Matrices
    moments: Matrices
    transposed: Matrices
    gradients: Matrices
    flat_gradient: ndarray

    @classmethod
    def of(cls, layout: ParameterLayout, rows: int) -> "Scratch":
        zeros = partial(torch.zeros, dtype=torch.float32)  # torch aligns its memory to whole registers.
        gradient = zeros(layout.size)
        linear, activations, slopes, moments = (
            arrays(zeros(count, outputs) for _, outputs in layout.shapes) for count in (rows, rows, rows, 2)
        )
        transposed = arrays(zeros(outputs, inputs - inputs % ALIGNMENT) for inputs, outputs in layout.shapes)
        gradients = arrays(layout.layers(gradient))
        return cls(linear, activations, slopes, moments, transposed, gradients, gradient.numpy())


class Views(NamedTuple):
    """Views of one row of the ensemble."""

    layers: Matrices
    norms: Matrices
    parameters: ndarray
    first_moments: ndarray
    second_moments: ndarray
    peak_rate: float
    weight_decay: float

    @classmethod
    def of(cls, layout: ParameterLayout, row: Ensemble) -> "Views":
        layers, norms = arrays(layout.layers(row.parameters)), arrays(layout.norms(row.statistics))
        parameters, first, second = arrays([row.parameters, row.first_moments, row.second_moments])
        return cls(layers, norms, parameters, first, second, float(row.peak_rates), float(row.weight_decays))


def arrays(tensors: Iterable[Tensor]) -> Matrices:
    return tuple(tensor.numpy() for tensor in tensors)


@kernel()
def _heads(layer: ndarray, hidden: ndarray, nodes: int, out: ndarray) -> None:
    stride = len(layer) - 1
    for first in range(0, layer.shape[1], stride):
        multiply(hidden[:, first : first + nodes], layer[:, first:], out[:, first : first + stride])
    add_bias(out, layer[-1], -np.inf)


@kernel()
def evaluate_member(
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
    norm_weights: ndarray,
    unbias: float,
    inputs: ndarray,
    scratch: Scratch,
) -> None:
    below = x
    for depth in range(HEADS):
        linear, above = scratch.linear[depth][: len(x)], scratch.activations[depth][: len(x)]
        multiply(below[:, : inputs[depth]], layers[depth], linear)
        normalise(linear, norm_weights, layers[depth], unbias, norms[depth], scratch.moments[depth], above)
        below = above
    _heads(layers[HEADS], below, inputs[HEADS], scratch.activations[HEADS][: len(x)])


@kernel(inline="always")
def _backward(layers: Matrices, x: ndarray, norm_weights: ndarray, inputs: ndarray, scratch: Scratch) -> None:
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
            scratch.linear[depth], norm_weights, layer, scratch.moments[depth], above, slopes, gradient
        )
        below = scratch.activations[depth - 1][:rows] if depth else x
        multiply(below[:, : inputs[depth]].T, slopes, gradient[: inputs[depth]])
        if depth:
            outputs = inputs[depth + 1] if depth < HEADS - 1 else layer.shape[1]
            transpose(layer, scratch.transposed[depth])
            multiply(slopes[:, :outputs], scratch.transposed[depth], scratch.slopes[depth - 1][:rows])


@kernel()
def train_member(member: Views, data: tuple, inputs: ndarray, wiring: ndarray, scratch: Scratch) -> None:
    layers, norms, parameters, first_moments, second_moments, peak_rate, decay = member
    x, y, norm_weights, unbias, coefficients, steps, bounds = data
    outputs, slopes, by_bias = scratch.activations[HEADS], scratch.slopes[HEADS], scratch.gradients[HEADS][-1]
    for batch in range(len(steps)):
        rows = slice(bounds[batch], bounds[batch + 1])
        _forward(layers, norms, x[rows], norm_weights[rows], unbias[batch], inputs, scratch)
        gaussian_backward(
            outputs, y[rows], wiring, len(layers[HEADS]) - 1, coefficients[rows], slopes, by_bias
        )
        _backward(layers, x[rows], norm_weights[rows], inputs, scratch)
        adam(parameters, scratch.flat_gradient, first_moments, second_moments, peak_rate, decay, steps[batch])
