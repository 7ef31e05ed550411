"""The cases of the cpu back end's own instructions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glowpy import ir
from glowpy.testing.cases.narrow_products import EXPERTS, WINDOW, gathered, in_blocks_of_4, patches
from glowpy.testing.cases.recurrent import lstm
from glowpy.testing.harness import REAL, Case, Draw
from glowpy_backends.cpu.layout.winograd import Tiling, packed_filter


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


def dot_convolved(src, filter, inputs):
    by_term = unpacked(filter.swapaxes(-1, -2).reshape(2, 16, 3), 5).reshape(2, 2, 4, 5)
    return np.einsum("nyxcij,ijcm->nyxm", patches(src.astype(np.int64)), by_term)


def from_nibbles(lhs, weights, scales, offsets, inputs):
    codes = np.concatenate([(weights + 8) % 16 - 8, weights // 16], axis=-1)
    real = in_blocks_of_4(*(unpacked(panels, 5) for panels in (codes, scales, offsets)))
    return (lhs @ real + inputs[0]).clip(0)


def quantized_blocks(src):
    blocks = src.reshape(3, 3, 16)
    scales = abs(blocks).max(axis=-1) / 127
    codes = np.rint(blocks / scales[..., None])
    return codes.reshape(src.shape), np.dstack([scales, codes.sum(axis=-1)])


def from_blocks(codes, blocks, weights, scales, offsets, inputs):
    panels = weights.swapaxes(-1, -2).reshape(2, 32, 2)
    integers = unpacked(np.concatenate([panels % 16, panels // 16], axis=-1), 5)
    scales, offsets = (unpacked(each, 5).repeat(16, axis=0) for each in (scales, offsets))
    lhs = codes * blocks[..., 0].repeat(16, axis=1)
    return (lhs @ ((integers - offsets - 3) * scales) + inputs[0]).clip(0)


def gathered_from_panels(lhs, weights, indices, *parameters):
    return gathered(lhs, unpacked(weights, 5), indices, *(unpacked(x, 5) for x in parameters))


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


def convolved_separably(src, filter, expansion, projection, inputs):
    expanded = (src @ unpacked(expansion, 22)[0] + inputs[0]).clip(0)
    filtered = convolved_depthwise(expanded, filter, inputs[1:])
    return (filtered @ unpacked(projection, 5)[0] + inputs[2]).clip(0)


def convolved_planes(src, filter, inputs):
    groups = sliding_window_view(src, (2, 2), axis=(2, 3)).reshape(2, 2, 2, 2, 19, 2, 2)
    sums = np.einsum("ngcyxij,gmcij->ngmyx", groups, filter.reshape(2, 3, 2, 2, 2))
    return (sums.reshape(2, 6, 2, 19) + inputs[0]).clip(0)


def convolved_dkkc8(src, filter, bias):
    sums = np.einsum("nyxcij,bijcm->nyxbm", patches(src), filter)
    return sums.reshape(*sums.shape[:3], -1) + bias


CODES = np.random.default_rng(0).integers(-127, 128, (3, 32))
FILTER = np.random.default_rng(0).standard_normal((3, 3, 3, 5), np.float32)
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
            "transformed": packed_filter(FILTER, Tiling.of((3, 3), (1, 1), side=2), width=4),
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
        "CPUTopK",
        {"input": (3, 7)},
        lambda input: (-np.sort(-input)[:, :2], np.argsort(-input)[:, :2]),
        {"k": 2},
        result_kinds={"indices": "int64"},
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
    Case(
        "CPUSeparableConvolution",
        {
            "src": (2, 4, 5, 3),
            "filter": (2, 2, 2, 22),
            "expansion": (1, 2, 3, 16),
            "projection": (1, 1, 22, 8),
            "inputs": [(22,), (22,), (5,)],
        },
        convolved_separably,
        {
            **WINDOW,
            "after_expansion": biased_relu(40, 22),
            "after_filter": biased_relu(32, 22),
            "after_projection": biased_relu(32, 5),
        },
    ),
    Case(
        "CPUPlanarConvolution",
        {"src": (2, 4, 3, 20), "filter": (6, 2, 2, 2), "inputs": [(19,)]},
        convolved_planes,
        {"group": 2, "epilogue": biased_relu(24, 19)},
        kinds=("float32",),
    ),
    Case(
        "CPURecurrent",
        {
            "hidden": (2, 3),
            "cell": (2, 3),
            "inputs": (4, 2, 12),
            "weights": Draw((4, 2, 3, 2), low=-1, high=1),
        }
        | {"bias": (12,), "lengths": np.array([4, 1], np.int32), "peepholes": (9,)},
        lambda h, c, x, weights, *others: lstm(h, c, x, np.hstack(unpacked(weights, 3)), *others),
        {"kind": "LSTM"},
    ),
    Case(
        "CPUSlidingMax",
        {"src": (3, 21)},
        lambda x: np.maximum(x[:, :-2], x[:, 2:]),
        {"axis": 1, "kernel": 2, "dilation": 2},
    ),
    Case(
        "CPUGatherMatMul",
        {"lhs": (4, 7), "weights": Draw((3, 2, 7, 4), "int8"), "indices": EXPERTS}
        | dict.fromkeys(("scales", "offsets"), (3, 2, 2, 4)),
        gathered_from_panels,
        {"block_size": 4},
    ),
    Case("CPUConvert", {"src": Draw((3, 37), "int8")}, lambda x: x.astype(float)),
    Case(
        "CPUDotConvolution",
        {"src": Draw((2, 4, 5, 4), "uint8"), "filter": Draw((1, 2, 4, 3, 4), "int8"), "inputs": []},
        dot_convolved,
        {**WINDOW, "epilogue": formula("{over [32, 5] (%0: i32<32x5>)}")},
        kinds=("int32",),
        free_shapes=("inputs",),
        free_kinds=("inputs",),
    ),
    Case(
        "CPUWeightOnlyMatMul",
        {
            "lhs": (3, 7),
            "weights": Draw((2, 7, 2), "int8", low=-24, high=24),
            "scales": (2, 2, 4),
            "offsets": (2, 2, 4),
            "inputs": [(5,)],
        },
        from_nibbles,
        {"block_size": 4, "nibbles": True, "epilogue": biased_relu(3, 5)},
    ),
    Case(
        "CPUQuantizeBlocks",
        {"src": (3, 48)},
        quantized_blocks,
        {"block_size": 16},
        result_kinds={"codes": "int8"},
    ),
    Case(
        "CPUBlockMatMul",
        {
            "codes": Draw(values=CODES, kind="int8"),
            "blocks": Draw(
                values=np.dstack([[[1, 2], [3, 4], [5, 6]], CODES.reshape(3, 2, 16).sum(-1)])
            ),
            "weights": Draw((2, 8, 2, 4), "uint8", low=0, high=60),
            "scales": (2, 2, 4),
            "offsets": (2, 2, 4),
            "inputs": [(5,)],
        },
        from_blocks,
        {"block_size": 16, "offset": 3, "nibbles": True, "epilogue": biased_relu(3, 5)},
    ),
]
