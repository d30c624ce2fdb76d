"""Everything in a step but the matrix products: batch norm, the Gaussian network's loss, and Adam.

`TorchTrainer` is the plain statement of the same arithmetic. Each loop runs along a row, to be vectorised.
"""

import math

import numpy as np
from numpy import float32, ndarray

from drsl_cli.density.nngbn.cpu.products import kernel
from drsl_cli.density.nngbn.layout import NORM_EPSILON, NORM_MOMENTUM
from drsl_cli.density.nngbn.network import LOG_2PI, MAX_PRECISION, MIN_PRECISION
from drsl_cli.density.nngbn.schedule import ADAM_EPSILON, BETA2

ZERO = float32(0)


@kernel()
def normalise(
    linear: ndarray,
    norm_weights: ndarray,
    layer: ndarray,
    unbias: float,
    running: ndarray,
    moments: ndarray,
    out: ndarray,
) -> None:
    """Batch norm and ReLU. Leaves the batch's means and inverse deviations in `moments`."""
    width = linear.shape[1]
    mean, spread, scale, shift = moments[0], moments[1], layer[-2], layer[-1]
    for unit in range(width):
        mean[unit] = spread[unit] = 0
    # Moments about the first row need one pass, and do not cancel as moments about zero would.
    for row in range(len(norm_weights)):
        weight = norm_weights[row]
        for unit in range(width):
            offset = linear[row, unit] - linear[0, unit]
            mean[unit] += weight * offset
            spread[unit] += weight * offset * offset
    for unit in range(width):
        variance = abs(spread[unit] - mean[unit] * mean[unit])
        mean[unit] += linear[0, unit]
        spread[unit] = float32(1) / np.sqrt(variance + float32(NORM_EPSILON))
        running[0, unit] += float32(NORM_MOMENTUM) * (mean[unit] - running[0, unit])
        running[1, unit] += float32(NORM_MOMENTUM) * (variance * float32(unbias) - running[1, unit])
    for row in range(len(norm_weights)):
        for unit in range(width):
            value = (linear[row, unit] - mean[unit]) * spread[unit] * scale[unit] + shift[unit]
            out[row, unit] = ZERO if value < ZERO else value


@kernel()
def normalise_backward(
    linear: ndarray,
    norm_weights: ndarray,
    layer: ndarray,
    moments: ndarray,
    out: ndarray,
    slopes: ndarray,
    gradient: ndarray,
) -> None:
    """Turn the loss's `slopes` in `out` into its slopes in `linear`, and fill the last rows of `gradient`."""
    width = linear.shape[1]
    mean, spread, scale, by_scale, by_shift = moments[0], moments[1], layer[-2], gradient[-2], gradient[-1]
    for unit in range(width):
        by_scale[unit] = by_shift[unit] = 0
    for row in range(len(norm_weights)):
        for unit in range(width):
            slope = slopes[row, unit] * float32(out[row, unit] > ZERO)
            slopes[row, unit] = slope
            by_shift[unit] += slope
            by_scale[unit] += slope * (linear[row, unit] - mean[unit])
    for unit in range(width):
        by_scale[unit] *= spread[unit]
    for row in range(len(norm_weights)):
        weight = norm_weights[row]
        for unit in range(width):
            shared = by_shift[unit] + by_scale[unit] * spread[unit] * (linear[row, unit] - mean[unit])
            slopes[row, unit] = scale[unit] * spread[unit] * (slopes[row, unit] - weight * shared)


@kernel()
def add_bias(values: ndarray, bias: ndarray, floor: float) -> None:
    for row in range(len(values)):
        for unit in range(len(bias)):
            value = values[row, unit] + bias[unit]
            values[row, unit] = float32(floor) if value < float32(floor) else value


@kernel(inline="always")
def _clamped(precision: float32) -> float32:
    if precision < float32(MIN_PRECISION):
        return float32(MIN_PRECISION)
    return float32(MAX_PRECISION) if precision > float32(MAX_PRECISION) else precision


@kernel()
def _subtract_y(outputs: ndarray, y: ndarray, wiring: ndarray) -> None:
    """Replace the biases, the first outputs, with each node's mean less its value."""
    for edge in range(wiring.shape[1]):
        parent, child, weight = wiring[0, edge], wiring[1, edge], wiring[2, edge]
        for row in range(len(y)):
            outputs[row, child] += outputs[row, weight] * y[row, parent]
    for row in range(len(y)):
        for node in range(y.shape[1]):
            outputs[row, node] -= y[row, node]


@kernel()
def gaussian_log_prob(outputs: ndarray, y: ndarray, wiring: ndarray, stride: int, out: ndarray) -> None:
    _subtract_y(outputs, y, wiring)
    for row in range(len(y)):
        total, determinant, precisions = -LOG_2PI * y.shape[1], 1.0, outputs[row, stride:]
        for node in range(y.shape[1]):
            precision, error = _clamped(precisions[node]), np.float64(outputs[row, node])
            total -= precision * error * error
            determinant *= precision
            if node % 64 == 63:  # Before the product can leave float64's range.
                total, determinant = total + math.log(determinant), 1.0
        out[row] = 0.5 * (total + math.log(determinant))


@kernel()
def gaussian_backward(
    outputs: ndarray,
    y: ndarray,
    wiring: ndarray,
    stride: int,
    coefficients: ndarray,
    slopes: ndarray,
    by_bias: ndarray,
) -> None:
    """The slopes of -Σ coefficient · log p(y | x) in the outputs, and their sums over rows."""
    _subtract_y(outputs, y, wiring)
    for row in range(len(y)):
        precisions, by_precision = outputs[row, stride:], slopes[row, stride:]
        for node in range(y.shape[1]):
            precision, error = _clamped(precisions[node]), outputs[row, node]
            slopes[row, node] = coefficients[row] * precision * error
            slope = float32(0.5) * coefficients[row] * (error * error - float32(1) / precision)
            by_precision[node] = slope * float32(precision == precisions[node])
    for edge in range(wiring.shape[1]):
        parent, child, weight = wiring[0, edge], wiring[1, edge], wiring[2, edge]
        for row in range(len(y)):
            slopes[row, weight] = slopes[row, child] * y[row, parent]
    for unit in range(len(by_bias)):
        by_bias[unit] = 0
    for row in range(len(y)):
        for unit in range(len(by_bias)):
            by_bias[unit] += slopes[row, unit]


@kernel()
def adam(
    parameters: ndarray,
    gradient: ndarray,
    first: ndarray,
    second: ndarray,
    peak_rate: float,
    decay: float,
    step: ndarray,
) -> None:
    fresh, rate, variance_factor = float32(1) - step[0], float32(peak_rate) * step[1], step[2]
    for index in range(len(parameters)):
        slope = gradient[index] + float32(decay) * parameters[index]
        mean = first[index] + fresh * (slope - first[index])
        square = float32(BETA2) * second[index] + float32(1 - BETA2) * slope * slope
        first[index], second[index] = mean, square
        parameters[index] -= rate * mean / (np.sqrt(square * variance_factor) + float32(ADAM_EPSILON))
