from functools import partial

import numpy as np

from glowpy.testing.derivatives import gradients
from glowpy.testing.harness import FLOATS, Case, Draw
from glowpy.testing.sliding import ACTIVATIONS, activation_members, channels_first, convolve

UNEVEN = {"kernels": [3, 2], "strides": [2, 1], "pads": [1, 0, 2, 3]}
UNEVEN_3D = {"kernels": [2, 3, 2], "strides": [1, 2, 3], "pads": [1, 0, 2, 1, 0, 3]}
EVERYTHING = UNEVEN | {"group": 2, "dilation": [1, 2]}

# Label: the channels-last shape of Src, the number of filters, and the members.
PLANAR = {
    "": ((2, 5, 6, 4), 6, EVERYTHING),
    "NCHW": ((2, 5, 6, 4), 6, EVERYTHING | {"layout": "NCHW"}),
    "defaults": ((1, 4, 5, 3), 5, {"kernels": [2, 3]}),
    "depthwise": ((1, 5, 4, 3), 6, UNEVEN | {"group": 3}),
    "only-padding": ((1, 2, 2, 2), 3, {"kernels": [1, 1], "pads": [2, 1, 1, 2]}),
    "no-images": ((0, 5, 6, 4), 6, EVERYTHING),
    "no-channels": ((1, 5, 6, 0), 3, UNEVEN),
    "no-filters": ((1, 5, 6, 2), 0, UNEVEN),
}
VOLUMETRIC = {
    "": ((2, 3, 4, 3, 4), 6, UNEVEN_3D | {"group": 2}),
    "defaults": ((1, 3, 3, 4, 2), 3, {"kernels": [3, 1, 2]}),
    "no-volumes": ((0, 3, 4, 3, 2), 3, UNEVEN_3D),
}


def operand_shapes(src, filters, members):
    filter = (filters, *members["kernels"], src[-1] // members.get("group", 1))
    if members.get("layout") == "NCHW":
        src, filter = channels_first(src), channels_first(filter)
    return {"src": src, "filter": filter, "bias": (filters,)}


def forward_and_backward(op, label, src, filters, members):
    shapes, forward = operand_shapes(src, filters, members), partial(convolve, **members)
    kinds = FLOATS if label in ("", "NCHW") else ("float32",)
    yield Case(op, shapes, forward, members, kinds, label=label)

    def backward(src, filter, dest_grad):
        return gradients(forward, dest_grad, src, filter, np.zeros(filters), step=1.0)

    dest = forward(*map(np.zeros, shapes.values())).shape
    inputs = {"src": shapes["src"], "filter": shapes["filter"], "dest_grad": dest}
    yield Case(f"{op}Grad", inputs, backward, members, kinds, label=label)


def activated(name):
    shapes = operand_shapes((1, 4, 4, 2), 5, UNEVEN)
    return Case(
        "Convolution",
        {operand: Draw(shape, low=-1.5, high=1.5) for operand, shape in shapes.items()},
        lambda *operands: ACTIVATIONS[name][1](convolve(*operands, **UNEVEN)),
        UNEVEN | activation_members(name),
        FLOATS[:3],
        label=name,
    )


def transposed(label, src, filters, members, extra=(0, 0), kinds=("float32",)):
    """The oracle convolves the flipped filter with Src, once that is spread out with zeros."""
    kernels, group = members["kernels"], members.get("group", 1)
    (sh, sw), dilation = members.get("strides", [1, 1]), members.get("dilation", [1, 1])
    top, left, bottom, right = members.get("pads", [0] * 4)

    def oracle(x, filter, bias):
        n, height, width, channels = x.shape
        spread = np.zeros((n, (height - 1) * sh + 1, (width - 1) * sw + 1, channels))
        spread[:, ::sh, ::sw] = x
        flipped = np.concatenate(np.split(filter[:, ::-1, ::-1], group, axis=-1))
        reach = (np.array(kernels) - 1) * dilation
        pads = [*reach, *(reach + extra)]
        full = convolve(spread, flipped, bias, group, kernels=kernels, pads=pads, dilation=dilation)
        return full[:, top : full.shape[1] - bottom, left : full.shape[2] - right]

    inputs = {"src": src, "filter": (filters // group, *kernels, src[-1]), "bias": (filters,)}
    return Case("ConvTranspose", inputs, oracle, members, kinds, label=label)


CASES = [
    *(
        case
        for op, table in (("Convolution", PLANAR), ("Convolution3D", VOLUMETRIC))
        for label, row in table.items()
        for case in forward_and_backward(op, label, *row)
    ),
    *(activated(name) for name in ACTIVATIONS if name != "NONE"),
    transposed("", (2, 4, 5, 4), 6, EVERYTHING, kinds=FLOATS),
    transposed("defaults", (1, 3, 2, 3), 2, {"kernels": [2, 3]}),
    transposed("larger-dest", (1, 3, 4, 2), 3, UNEVEN, extra=(1, 5)),
    transposed("gaps", (1, 3, 2, 2), 3, {"kernels": [2, 1], "strides": [3, 4]}),
    transposed("no-images", (0, 3, 4, 2), 3, UNEVEN),
    transposed("no-channels", (1, 3, 4, 0), 3, UNEVEN),
]
