import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glowpy.testing.harness import Case, Draw

BYTES = {"kinds": ("uint8", "int8"), "result_kinds": {"dest": "int32"}}
WINDOW = {"kernels": (2, 2), "pads": (1, 0, 0, 0)}
WIDE = {"low": -25, "high": 25}


def patches(image):
    """[N, OH, OW, C, 2, 2] for a 2x2 kernel, with one row of padding on top."""
    return sliding_window_view(np.pad(image, ((0, 0), (1, 0), (0, 0), (0, 0))), (2, 2), (1, 2))


def centred(codes, offsets):
    return codes.astype(np.int64) - offsets


def integer_convolved(src, filter, src_offset, filter_offsets):
    weights = centred(filter, filter_offsets.reshape(-1, 1, 1, 1))
    return np.einsum("nyxcij,mijc->nyxm", patches(centred(src, src_offset)), weights)


def in_blocks_of_4(weights, scales, offsets):
    blocks = np.arange(len(weights)) // 4
    return (weights - offsets[blocks]) * scales[blocks]


def gathered(lhs, weights, indices, *parameters):
    if parameters:
        weights = np.stack(list(map(in_blocks_of_4, weights, *parameters)))
    return np.einsum("mk,mkn->mn", lhs, weights[indices])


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
]
