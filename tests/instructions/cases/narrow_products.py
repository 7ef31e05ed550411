import numpy as np

from tests.instructions.cases.cpu import WINDOW, biased_relu, formula, patches, unpacked
from tests.instructions.harness import Case, Draw

BYTES = {"kinds": ("uint8", "int8"), "result_kinds": {"dest": "int32"}}
WIDE = {"low": -25, "high": 25}


def centred(codes, offsets):
    return codes.astype(np.int64) - offsets


def integer_convolved(src, filter, src_offset, filter_offsets):
    weights = centred(filter, filter_offsets.reshape(-1, 1, 1, 1))
    return np.einsum("nyxcij,mijc->nyxm", patches(centred(src, src_offset)), weights)


def in_blocks_of_4(weights, scales, offsets):
    blocks = np.arange(len(weights)) // 4
    return (weights - offsets[blocks]) * scales[blocks]


def dot_convolved(src, filter, inputs):
    by_term = unpacked(filter.swapaxes(-1, -2).reshape(2, 16, 3), 5).reshape(2, 2, 4, 5)
    return np.einsum("nyxcij,ijcm->nyxm", patches(src.astype(np.int64)), by_term)


def from_nibbles(lhs, weights, scales, offsets, inputs):
    codes = np.concatenate([(weights + 8) % 16 - 8, weights // 16], axis=-1)
    real = in_blocks_of_4(*(unpacked(panels, 5) for panels in (codes, scales, offsets)))
    return (lhs @ real + inputs[0]).clip(0)


def gathered(lhs, weights, indices, *parameters):
    if parameters:
        weights = np.stack(list(map(in_blocks_of_4, weights, *parameters)))
    return np.einsum("mk,mkn->mn", lhs, weights[indices])


def gathered_from_panels(lhs, weights, indices, *parameters):
    return gathered(lhs, unpacked(weights, 5), indices, *(unpacked(x, 5) for x in parameters))


EXPERTS = np.array([2, -3, 2, 1])

CASES = [
    Case("GatherMatMul", {"lhs": (4, 7), "weights": (3, 7, 5), "indices": EXPERTS}, gathered),
    Case(
        "GatherMatMul",
        {"lhs": (4, 7), "weights": Draw((3, 7, 5), "int8"), "indices": EXPERTS}
        | dict.fromkeys(("scales", "offsets"), (3, 2, 5)),
        gathered,
        {"block_size": 4},
        label="blocks",
    ),
    Case(
        "CPUGatherMatMul",
        {"lhs": (4, 7), "weights": Draw((3, 2, 7, 4), "int8"), "indices": EXPERTS}
        | dict.fromkeys(("scales", "offsets"), (3, 2, 2, 4)),
        gathered_from_panels,
        {"block_size": 4},
    ),
    Case(
        "IntegerMatMul",
        {"lhs": Draw((3, 7), **WIDE), "rhs": (7, 5), "lhs_offset": (), "rhs_offsets": (5,)},
        lambda a, b, a_offset, b_offsets: centred(a, a_offset) @ centred(b, b_offsets),
        **BYTES,
    ),
    Case(
        "IntegerConvolution",
        {"src": (2, 4, 5, 3), "filter": (5, 2, 2, 3), "src_offset": (), "filter_offsets": (5,)},
        integer_convolved,
        WINDOW,
        **BYTES,
    ),
    Case(
        "WeightOnlyMatMul",
        {"lhs": (3, 7), "weights": Draw((7, 5), "int8"), "scales": (2, 5), "offsets": (2, 5)},
        lambda lhs, *weights: lhs @ in_blocks_of_4(*weights),
        {"block_size": 4},
    ),
    Case(
        "WeightOnlyMatMul",
        {"lhs": (3, 7), "weights": Draw((7, 5), "bfloat16")},
        np.matmul,
        label="halves",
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
]
