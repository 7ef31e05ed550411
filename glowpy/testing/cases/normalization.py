from functools import partial

import numpy as np
from scipy import special

from glowpy.testing.derivatives import gradients
from glowpy.testing.harness import FLOATS, REAL, Case, Draw

EXTREME_ROWS = [[1000, 999, -1000], [-np.inf, 0, 1], [np.nan, 0, 1], [-9000, -9000, -9001]]
STRONG = {"half_window_size": 1, "alpha": 0.6, "beta": 0.9, "k": 2.0}


def batch_normalization(label, shape, axis, kinds=("float32",), parameter_kind=None):
    def oracle(x, scale, bias, mean, var):
        last = np.moveaxis(x, axis, -1)
        return np.moveaxis(bias + scale * (last - mean) * (var + 0.01) ** -0.5, -1, axis)

    parameter = partial(Draw, (shape[axis],), parameter_kind)
    inputs = {"src": shape, **dict.fromkeys(("scale", "bias", "mean"), parameter())}
    inputs["var"] = parameter(low=0)
    members = {"channel_idx": axis, "epsilon": 0.01}
    return Case("BatchNormalization", inputs, oracle, members, kinds, label=label)


def layer_normalization(label, src, layer, kinds=("float32",)):
    def oracle(x, scale, bias):
        over = {"axis": tuple(range(-len(layer), 0)), "keepdims": True}
        return (x - x.mean(**over)) / np.sqrt(x.var(**over) + 0.01) * scale + bias

    inputs = {"src": src, "scale": layer, "bias": layer}
    return Case("LayerNormalization", inputs, oracle, {"epsilon": 0.01}, kinds, label=label)


def soft_maxes(label, src, kinds=("float32",)):
    for op, function in (("SoftMax", special.softmax), ("LogSoftMax", special.log_softmax)):
        yield Case(op, {"src": src}, partial(function, axis=-1), kinds=kinds, label=label)


def band(channels, half_window_size):
    """Averages each window of channels, as if those that do not exist were zero."""
    distances = np.abs(np.subtract.outer(range(channels), range(channels)))
    return (distances <= half_window_size) / (2 * half_window_size + 1)


def response(x, half_window_size=2, alpha=1e-4, beta=0.75, k=1.0):
    scale = k + alpha * (x * x) @ band(x.shape[-1], half_window_size)
    return x / scale**beta, scale


def local_response(label, shape, members, kinds=("float32",)):
    forward = partial(response, **members)
    yield Case("LocalResponseNormalization", {"src": shape}, forward, members, kinds, label=label)

    def backward(dest, src, scale, dest_grad):
        return gradients(lambda x: forward(x)[0], dest_grad, src, step=1e-30j)

    x = np.random.default_rng(0).integers(-64, 64, shape) / 16
    dest, scale = (Draw(values=result) for result in forward(x))
    inputs = {"dest": dest, "src": Draw(values=x), "scale": scale, "dest_grad": shape}
    yield Case("LocalResponseNormalizationGrad", inputs, backward, members, kinds, label=label)


CASES = [
    batch_normalization("", (2, 3, 4, 5), 1, FLOATS),
    batch_normalization("float32-parameters", (2, 3, 4, 5), 3, REAL, "float32"),
    batch_normalization("first-axis", (4, 3), 0),
    batch_normalization("middle-axis", (2, 3, 4, 5), 2),
    batch_normalization("empty", (0, 3), 1),
    layer_normalization("", (3, 37), (37,), FLOATS),
    layer_normalization("two-axes", (2, 3, 4, 5), (4, 5)),
    layer_normalization("constant", Draw(values=np.full((2, 16), 1024)), (16,)),
    layer_normalization("far-from-zero", Draw(values=4096 + np.arange(32).reshape(2, 16)), (16,)),
    layer_normalization("no-rows", (0, 5), (5,)),
    *soft_maxes("", (3, 37), FLOATS),
    *soft_maxes("rank-1", (5,)),
    *soft_maxes("rank-3", (2, 3, 4)),
    *soft_maxes("extreme", Draw(values=EXTREME_ROWS), FLOATS[:2]),
    *soft_maxes("no-rows", (0, 4)),
    *local_response("", (2, 2, 3, 5), STRONG, FLOATS),
    *local_response("defaults", (1, 2, 2, 7), {}),
    *local_response("alone", (1, 2, 2, 3), STRONG | {"half_window_size": 0}),
    *local_response("wide", (4, 3), STRONG | {"half_window_size": 9}),
    *local_response("empty", (0, 2, 2, 3), STRONG),
]
