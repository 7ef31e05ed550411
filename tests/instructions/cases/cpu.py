import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glowpy import ir
from glowpy_backends.cpu.layout.winograd import packed_filter
from tests.instructions.harness import REAL, Case


def formula(text):
    function = ir.parse(f"function f {{\n%y = output f32<>\ncpu_elementwise %y, [] body={text}\n}}")
    return function.instructions[0].body


def biased_relu(rows, columns):
    return formula(
        f"{{over [{rows}, {columns}] (%0: f32<{rows}x{columns}>, %1: f32<1x{columns}>)"
        "; %2: f32<> = element_add %0, %1; %3: f32<> = relu %2}"
    )


def unpacked(panels, columns):
    return np.concatenate(np.moveaxis(panels, -3, 0), axis=-1)[..., :columns]


def patches(image):
    """[N, OH, OW, C, 2, 2] for a 2x2 kernel, with one row of padding on top."""
    return sliding_window_view(np.pad(image, ((0, 0), (1, 0), (0, 0), (0, 0))), (2, 2), (1, 2))


def convolved(src, filter, inputs):
    sums = np.einsum("nyxcij,ijcm->nyxm", patches(src), unpacked(filter, 5).reshape(2, 2, 3, 5))
    return (sums + inputs[0]).clip(0)


def convolved_3x3(src, filter, transformed, inputs):
    sums = np.einsum("nyxcij,ijcm->nyxm", sliding_window_view(src, (3, 3), (1, 2)), filter)
    return (sums + inputs[0]).clip(0)


def convolved_depthwise(src, filter, inputs):
    groups = patches(src).reshape(2, 4, 4, 11, 2, 2, 2)
    sums = np.einsum("nyxgdij,ijdgm->nyxgm", groups, filter.reshape(2, 2, 2, 11, 2))
    return (sums.reshape(2, 4, 4, 22) + inputs[0]).clip(0)


def convolved_dkkc8(src, filter, bias):
    sums = np.einsum("nyxcij,bijcm->nyxbm", patches(src), filter)
    return sums.reshape(*sums.shape[:3], -1) + bias


FILTER = np.random.default_rng(0).standard_normal((3, 3, 3, 5), np.float32)
WINDOW = {"kernels": (2, 2), "pads": (1, 0, 0, 0)}
CASES = [
    Case(
        "CPUMaxSplat",
        {"src": (3, 37)},
        lambda x: np.maximum(x, 0.5),
        {"splat_value": 0.5},
        REAL,
        same_scale=True,
    ),
    Case(
        "CPUConvDKKC8",
        {"src": (2, 4, 5, 3), "filter": (2, 2, 2, 3, 8), "bias": (16,)},
        convolved_dkkc8,
        WINDOW,
    ),
    Case(
        "CPUElementwise",
        {"inputs": [(3, 37), (37,)]},
        lambda inputs: (inputs[0] + inputs[1]).clip(0),
        {"body": biased_relu(3, 37)},
    ),
    Case(
        "CPUMatMul",
        {"lhs": (2, 7, 9), "rhs": (2, 9, 5), "inputs": [(5,)]},
        lambda a, b, inputs: (a @ b + inputs[0]).clip(0),
        {"epilogue": biased_relu(14, 5)},
    ),
    Case(
        "CPUMatMul",
        {"lhs": (7, 9), "rhs": (2, 9, 3), "inputs": [(5,)]},
        lambda a, b, inputs: (a @ unpacked(b, 5) + inputs[0]).clip(0),
        {"epilogue": biased_relu(7, 5)},
        label="packed",
    ),
    Case(
        "CPUMatMul",
        {"lhs": (7, 9), "rhs": (5, 9), "inputs": [(5,)]},
        lambda a, b, inputs: (a @ b.T + inputs[0]).clip(0),
        {"transposed_rhs": True, "epilogue": biased_relu(7, 5)},
        label="transposed",
    ),
    *(
        Case(
            "CPURowReduction",
            {"inputs": [(3, 37), (37,)]},
            lambda inputs, reduce=reduce: reduce((inputs[0] + inputs[1]).clip(0), axis=1),
            {"reduction": name, "body": biased_relu(3, 37)},
            label=name,
        )
        for name, reduce in {"SUM": np.sum, "MAX": np.max, "MIN": np.min}.items()
    ),
    Case(
        "CPUWinogradConvolution",
        {
            "src": (2, 4, 5, 3),
            "filter": FILTER,
            "transformed": packed_filter(FILTER, side=2, width=4),
            "inputs": [(5,)],
        },
        convolved_3x3,
        {"tile": 2, "epilogue": biased_relu(12, 5)},
    ),
    Case(
        "CPUConvolution",
        {"src": (2, 4, 5, 3), "filter": (1, 2, 12, 4), "inputs": [(5,)]},
        convolved,
        {**WINDOW, "epilogue": biased_relu(32, 5)},
    ),
    Case(
        "CPUGatherColumns",
        {"data": (2, 3, 4), "indices": np.array([[6, 0], [-1, 4]])},
        lambda data, indices: unpacked(data, 7).T[indices],
        {"columns": 7},
    ),
    Case(
        "CPUFilterGrad",
        {"src": (2, 4, 5, 3), "dest_grad": (2, 3, 4, 5)},
        lambda src, dest_grad: np.einsum("nyxcij,nyxm->ijcm", patches(src)[:, 1:], dest_grad),
        {"kernels": (2, 2)},
    ),
    Case(
        "CPUDepthwiseConvolution",
        {"src": (2, 4, 5, 22), "filter": (2, 2, 2, 22), "inputs": [(22,)]},
        convolved_depthwise,
        {**WINDOW, "epilogue": biased_relu(32, 22)},
    ),
]
