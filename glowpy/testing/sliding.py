"""Convolutions and pools as whole-array operations, for oracles."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

ACTIVATIONS = {
    "NONE": ([], lambda x: x),
    "RELU": ([], lambda x: np.maximum(x, 0)),
    "CLIP": ([-3, 5], lambda x: np.clip(x, -3, 5)),
    "TANH": ([], np.tanh),
    "SIGMOID": ([], special.expit),
    "LEAKY_RELU": ([0.25], lambda x: np.maximum(x, x / 4)),
}


def activation_members(name):
    return {"fused_activation": name, "fused_activation_args": ACTIVATIONS[name][0]}


def channels_first(shape):
    return shape[0], shape[-1], *shape[1:-1]


def patches(x, kernels, strides=None, pads=None, dilation=None, fill=0):
    """The windows of channels-last `x`, as `[N, *positions, C, taps]`."""
    rank = len(kernels)
    strides, dilation = strides or [1] * rank, dilation or [1] * rank
    pads = np.array(pads or [0] * 2 * rank)
    margins = pads.reshape(2, 2).T if rank == 2 else pads.reshape(3, 2)
    padded = np.pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill)
    spans = [(k - 1) * d + 1 for k, d in zip(kernels, dilation, strict=True)]
    dense = sliding_window_view(padded, spans, axis=tuple(range(1, rank + 1)))
    picked = dense[tuple(slice(None, None, step) for step in (1, *strides, 1, *dilation))]
    return picked.reshape(*picked.shape[: rank + 2], np.prod(kernels))


def convolve(x, filter, bias, group=1, layout="NHWC", **window):
    if layout == "NCHW":
        x, filter = np.moveaxis(x, 1, -1), np.moveaxis(filter, 1, -1)
        return np.moveaxis(convolve(x, filter, bias, group, **window), -1, 1)
    taps = patches(x, **window)
    weights = filter.reshape(len(filter), taps.shape[-1], filter.shape[-1])
    groups = zip(np.split(taps, group, axis=-2), np.split(weights, group), strict=True)
    return np.concatenate([np.einsum("...ct,mtc->...m", *pair) for pair in groups], -1) + bias
