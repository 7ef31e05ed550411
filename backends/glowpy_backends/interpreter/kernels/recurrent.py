"""Recurrent layers. Sequences do not affect each other, so each is run to its end in turn."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import GRU, LSTM, RNN, LinearAttention
from glowpy.ir.generated.recurrent import RecurrentActivation as Function
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.activation import sigmoid, soft_plus
from glowpy_backends.interpreter.kernels.common import larger, smaller
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import flat, whole

Activation = tuple[int, float, float, float]
"""A function, its alpha and beta, and the limit on its argument."""


def _activate(activation: Activation, argument: float) -> float:
    function, alpha, beta, clip = activation
    x = y = smaller(larger(argument, -clip), clip)
    if function == Function.SIGMOID:
        y = sigmoid(x)
    elif function == Function.TANH:
        y = math.tanh(x)
    elif function == Function.RELU:
        y = larger(x, 0.0)
    elif function == Function.AFFINE:
        y = alpha * x + beta
    elif function == Function.LEAKY_RELU:
        y = alpha * x if x < 0 else x
    elif function == Function.THRESHOLDED_RELU:
        y = 0.0 if x < alpha else x
    elif function == Function.SCALED_TANH:
        y = alpha * math.tanh(beta * x)
    elif function == Function.HARD_SIGMOID:
        y = smaller(larger(alpha * x + beta, 0.0), 1.0)
    elif function == Function.ELU:
        y = alpha * math.expm1(x) if x < 0 else x
    elif function == Function.SOFTSIGN:
        y = x / (1 + abs(x))
    elif function == Function.SOFTPLUS:
        y = soft_plus(x)
    return float(y)


def _begin_sequence(outputs: Array, length: int, reverse: bool) -> range:
    """Zeroes the outputs beyond the sequence's end, and returns its steps in order."""
    if not 0 <= length <= len(outputs):
        raise IndexError("a sequence's length is negative, or exceeds the number of steps")
    for step in range(length, len(outputs)):
        for j in range(outputs.shape[1]):
            outputs[step, j] = 0
    return range(length - 1, -1, -1) if reverse else range(0, length, 1)


def _project(sums: Array, h: Array, weights: Array, bias: Array, begin: int, end: int) -> None:
    """`sums = h @ weights + bias`, on the columns from `begin` to `end`."""
    part = sums[begin:end]
    for j in range(part.size):
        part[j] = bias[begin + j]
    for k in range(h.size):
        factor, row = h[k], weights[k][begin:end]
        for j in range(part.size):  # Innermost, so that it vectorises.
            part[j] += factor * row[j]


def _round_to_bytes(h: Array) -> None:
    """Quantize to uint8 over the range of `h` and 0, and dequantize."""
    low = high = np.float32(0)
    for j in range(h.size):
        low, high = min(low, np.float32(h[j])), max(high, np.float32(h[j]))
    scale = (high - low) / np.float32(255) if low < high else np.float32(1)
    lowest = np.rint(low / scale)
    for j in range(h.size):
        h[j] = scale * smaller(larger(np.rint(h[j] / scale), lowest), lowest + np.float32(255))


@kernel(RNN, view=whole, sums=flat)
def rnn(
    dest: Array,
    hidden: Array,
    inputs: Array,
    weights: Array,
    bias: Array,
    lengths: Array,
    sums: Array,
    candidate: int,
    alphas: Array,
    betas: Array,
    clip: float,
    reverse: bool,
) -> None:
    batch, size = hidden.shape
    as_candidate = (candidate, alphas[0], betas[0], clip)
    for b in range(batch):
        h = hidden[b]
        for step in _begin_sequence(dest[:, b], lengths[b], reverse):
            _project(sums, h, weights, bias, 0, size)
            for j in range(size):
                dest[step, b, j] = h[j] = _activate(as_candidate, inputs[step, b, j] + sums[j])


@kernel(GRU, view=whole, sums=flat)
def gru(
    dest: Array,
    hidden: Array,
    inputs: Array,
    weights: Array,
    bias: Array,
    lengths: Array,
    sums: Array,
    gate: int,
    candidate: int,
    alphas: Array,
    betas: Array,
    clip: float,
    reverse: bool,
    linear_before_reset: bool,
) -> None:
    batch, size = hidden.shape
    as_gate = (gate, alphas[0], betas[0], clip)
    as_candidate = (candidate, alphas[1], betas[1], clip)
    update, reset, recalled = sums[:size], sums[size : 2 * size], sums[2 * size : 3 * size]
    for b in range(batch):
        h = hidden[b]
        for step in _begin_sequence(dest[:, b], lengths[b], reverse):
            x = inputs[step, b]
            _project(sums, h, weights, bias, 0, (3 if linear_before_reset else 2) * size)
            for j in range(2 * size):
                sums[j] = _activate(as_gate, x[j] + sums[j])
            if linear_before_reset:
                for j in range(size):
                    recalled[j] *= reset[j]
            else:
                for j in range(size):
                    reset[j] *= h[j]
                _project(sums, reset, weights, bias, 2 * size, 3 * size)
            for j in range(size):
                new = _activate(as_candidate, x[2 * size + j] + recalled[j])
                dest[step, b, j] = h[j] = (1 - update[j]) * new + update[j] * h[j]


@kernel(LSTM, view=whole, sums=flat)
def lstm(
    dest: Array,
    hidden: Array,
    cell: Array,
    inputs: Array,
    weights: Array,
    bias: Array,
    lengths: Array,
    peepholes: Array,
    sums: Array,
    gate: int,
    candidate: int,
    readout: int,
    alphas: Array,
    betas: Array,
    clip: float,
    reverse: bool,
    input_forget: bool,
    quantize_hidden: bool,
    cell_clip: float,
) -> None:
    batch, size = hidden.shape
    as_gate = (gate, alphas[0], betas[0], clip)
    as_candidate = (candidate, alphas[1], betas[1], clip)
    as_readout = (readout, alphas[2], betas[2], math.inf)
    for b in range(batch):
        h, c = hidden[b], cell[b]
        for step in _begin_sequence(dest[:, b], lengths[b], reverse):
            if quantize_hidden:
                _round_to_bytes(h)
            _project(sums, h, weights, bias, 0, 4 * size)
            for j in range(4 * size):
                sums[j] += inputs[step, b, j]
            for j in range(size):
                i, o, f, n = j, size + j, 2 * size + j, 3 * size + j
                admitted = _activate(as_gate, sums[i] + peepholes[i] * c[j])
                if input_forget:
                    kept = 1 - admitted
                else:
                    kept = _activate(as_gate, sums[f] + peepholes[f] * c[j])
                c[j] = kept * c[j] + admitted * _activate(as_candidate, sums[n])
                if abs(c[j]) > cell_clip:
                    c[j] = math.copysign(cell_clip, c[j])
                shown = _activate(as_gate, sums[o] + peepholes[o] * c[j])
                dest[step, b, j] = h[j] = shown * _activate(as_readout, c[j])


@kernel(LinearAttention, view=whole)
def linear_attention(
    dest: Array,
    state: Array,
    query: Array,
    key: Array,
    values: Array,
    decay: Array,
    rate: Array | None,
) -> None:
    batch, steps, heads, groups, depth = query.shape
    for b, h, step, j in np.ndindex(batch, heads, steps, values.shape[3]):
        column, k = state[b, h, :, j], key[b, step, h]
        update, recalled = values[b, step, h, j], np.float32(0)
        for i in range(depth):
            column[i] *= decay[b, step, h, i]
            recalled += k[i] * column[i]
        if rate is not None:
            update = rate[b, step, h] * (update - recalled)
        for i in range(depth):
            column[i] += k[i] * update
        for row in range(groups):
            total = np.float32(0)
            for i in range(depth):
                total += query[b, step, h, row, i] * column[i]
            dest[b, step, h, row, j] = total
