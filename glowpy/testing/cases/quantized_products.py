"""The oracles work in Python's integers and fractions, and every code must match."""

from fractions import Fraction
from functools import partial

import numpy as np

from glowpy import ir
from glowpy.testing.cases.convolution import (
    EVERYTHING,
    UNEVEN,
    UNEVEN_3D,
    operand_shapes,
)
from glowpy.testing.harness import FLOATS, Case, Draw, Tensor
from glowpy.testing.sliding import ACTIVATIONS, activation_members, convolve

RANDOM = np.random.default_rng(0)
fractions = np.frompyfunc(lambda number: Fraction(float(number)), 1, 1)
nearest = np.frompyfunc(round, 1, 1)

# Label: the data's kind, the bias's kind, how far codes lie from their offset, and the scales of
# data, weights, bias and result. Small codes and a fine result show how the bias was rounded.
SETTINGS = {
    "": ("int8q", "int32q", 128, (0.031, 0.017, 0.0023, 0.11)),
    "fine": ("int8q", "int8q", 3, (0.7, 0.3, 0.13, 0.09)),
    "ties": ("int8q", "int32q", 4, (0.5, 0.25, 0.0625, 0.25)),
    "unsigned": ("uint8q", "uint8q", 128, (0.031, 0.017, 0.023, 0.11)),
    "long-sums": ("int16q", "int32q", 2**15, (3e-4, 1e-4, 7e-5, 0.004)),
    "short-bias": ("int16q", "int16q", 9, (0.7, 0.3, 0.13, 0.009)),
}


def codes(kind, shape, scale, reach):
    limits = np.iinfo(ir.ElemKind.of(kind).dtype)
    offset = (limits.min + limits.max + 1) // 2 + RANDOM.integers(-9, 9)
    drawn = np.clip(offset + RANDOM.integers(-reach, reach + 1, shape), limits.min, limits.max)
    return Tensor(ir.TensorType(kind, shape, scale, offset), drawn.astype(limits.dtype))


def by_tensor(tensor):
    """The codes less their offset, and their scale."""
    return tensor.data.astype(np.int64) - tensor.type.offset, Fraction(tensor.type.scale)


def by_channel(tensor, axis):
    """Draws scales and offsets. Gives them as operands, and the tensor as `by_tensor` would."""
    count = tensor.type.shape[axis]
    scales = (tensor.type.scale * RANDOM.choice([0.5, 1, 1.3, 2], count)).astype(np.float32)
    offsets = tensor.type.offset + RANDOM.integers(-2, 3, count).astype(np.int32)
    centred = np.moveaxis(tensor.data.astype(np.int64), axis, -1) - offsets
    return scales, offsets, (np.moveaxis(centred, -1, axis), fractions(scales))


def exact_result(multiply, kind, scale, data, weights, bias=None, activation="NONE"):
    unit = data[1] * weights[1]
    whole_bias = [nearest(bias[0] * bias[1] / unit)] if bias else []
    real = multiply(data[0], weights[0], *whole_bias) * unit
    if activation in ("TANH", "SIGMOID"):
        real = fractions(ACTIVATIONS[activation][1](real.astype(float)))
    else:
        real = ACTIVATIONS[activation][1](real)
    type = ir.TensorType(kind, real.shape, scale, offset=131 if kind == "uint8q" else -3)
    limits, steps = np.iinfo(type.dtype), nearest(real / Fraction(type.scale))
    return Tensor(type, np.clip(steps + type.offset, limits.min, limits.max).astype(type.dtype))


def drawn(setting, shapes):
    kind, bias_kind, reach, scales = SETTINGS[setting]
    rows = zip(shapes.items(), (kind, kind, bias_kind), scales, strict=False)
    return {name: codes(kind, shape, scale, reach) for (name, shape), kind, scale in rows}


def row(op, setting, label, inputs, factors, multiply, members=None, activation="NONE"):
    kind, *_, scales = SETTINGS[setting]
    return Case(
        op,
        inputs,
        lambda *_: exact_result(multiply, kind, scales[-1], *factors, activation=activation),
        (members or {}) | (activation_members(activation) if activation != "NONE" else {}),
        (kind,),
        label="-".join(filter(None, ("quantized", setting, label))),
    )


def plain(op, setting, shapes, multiply, members=None, activation="NONE", label=""):
    inputs = drawn(setting, shapes)
    factors = [by_tensor(tensor) for tensor in inputs.values()]
    return row(op, setting, label, inputs, factors, multiply, members, activation)


def convolution(op, setting, src, members, activation="NONE", label=""):
    shapes, multiply = operand_shapes(src, 6, members), partial(convolve, **members)
    return plain(op, setting, shapes, multiply, members, activation, label)


def channelwise(setting, src, members, activation="NONE", label=""):
    inputs = drawn(setting, operand_shapes(src, 6, members))
    inputs["filter_scales"], inputs["filter_offsets"], filter = by_channel(inputs["filter"], 0)
    inputs["bias_scales"], inputs["bias_offsets"], bias = by_channel(inputs["bias"], 0)
    factors, multiply = (by_tensor(inputs["src"]), filter, bias), partial(convolve, **members)
    op = "ChannelwiseQuantizedConvolution"
    return row(op, setting, label, inputs, factors, multiply, members, activation)


def rowwise(setting, depth=7, label=""):
    inputs = drawn(setting, {"src": (5, depth), "weights": (6, depth), "bias": (6,)})
    inputs["scales"], inputs["offsets"], weights = by_channel(inputs["weights"], 0)
    factors = by_tensor(inputs["src"]), weights, by_tensor(inputs["bias"])
    op = "RowwiseQuantizedFullyConnected"
    return row(op, setting, label, inputs, factors, lambda x, w, b: x @ w.T + b)


def as_quantized(row):
    """The real values that a row has once it is quantized to fit an int8."""
    if not np.isfinite(row).all():
        return np.full_like(row, np.nan)
    if not row.any():
        return row
    step = max(Fraction(row.min()) / -128, Fraction(row.max()) / 127)
    return (nearest(fractions(row) / step) * step).astype(float)


def dynamic(label, src, depth, kinds=("float32",)):
    weights = codes("int8q", (depth, 6), 0.02, 128)
    inputs = {"src": src, "weights": weights, "bias": Draw((6,), "float32")}
    scales, offsets, (centred, _) = by_channel(weights, 1)

    def oracle(x, weights, bias):
        return np.reshape([as_quantized(row) for row in x], x.shape) @ weights + bias

    yield Case("DynamicQuantizedFullyConnected", inputs, oracle, kinds=kinds, label=label)
    yield Case(
        "DynamicRowwiseQuantizedFullyConnected",
        inputs | {"scales": scales, "offsets": offsets},
        lambda x, weights, bias, scales, offsets: oracle(x, centred * scales, bias),
        kinds=kinds,
        label=label,
    )


AWKWARD_ROWS = [
    [0, 0, 0, 0],
    [127, 0.5, 1.5, -2.5],
    [-128, 3.5, 127, -0.5],
    [1, 2.1, 3, 4],
    [-1, -2.1, -3, -5],
    [1, np.nan, 2, 3],
    [1, -np.inf, 2, 3],
]
IMAGES, VOLUMES = (2, 5, 6, 4), (1, 3, 4, 3, 4)


def all_rows():
    for setting, (kind, *_) in SETTINGS.items():
        yield plain("MatMul", setting, {"lhs": (5, 9), "rhs": (9, 6)}, np.matmul)
        yield plain("BatchMatMul", setting, {"lhs": (2, 5, 9), "rhs": (2, 9, 6)}, np.matmul)
        shapes = {"src": (5, 9), "weights": (9, 6), "bias": (6,)}
        yield plain("FullyConnected", setting, shapes, lambda x, w, b: x @ w + b)
        yield convolution("Convolution", setting, IMAGES, EVERYTHING)
        yield convolution("Convolution3D", setting, VOLUMES, UNEVEN_3D | {"group": 2})
        if kind == "int8q":
            yield channelwise(setting, IMAGES, EVERYTHING)
            yield channelwise(setting, VOLUMES, UNEVEN_3D | {"group": 2}, "RELU", "3D")
            yield rowwise(setting)
    yield convolution("Convolution", "fine", IMAGES, EVERYTHING | {"layout": "NCHW"}, label="NCHW")
    for name in list(ACTIVATIONS)[1:]:
        yield convolution("Convolution", "fine", IMAGES, UNEVEN, name, label=name)
    yield channelwise("fine", IMAGES, UNEVEN, "CLIP", "CLIP")
    yield channelwise("", (0, 5, 6, 4), UNEVEN, label="no-images")
    yield rowwise("fine", depth=0, label="no-depth")
    yield from dynamic("", (5, 9), 9, FLOATS)
    yield from dynamic("awkward", Draw(values=AWKWARD_ROWS), 4, FLOATS[:3])
    yield from dynamic("no-rows", (0, 4), 4)
    yield from dynamic("no-depth", (3, 0), 0)


CASES = list(all_rows())
