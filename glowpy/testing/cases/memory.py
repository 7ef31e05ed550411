from functools import partial

import numpy as np

from glowpy import ir
from glowpy.testing.harness import FLOATS, QUANTIZED, STORAGE, Case, Tensor

filling = partial(Case, "Splat", {}, free_shapes=("dest",), free_kinds=("dest",))
SATURATED = Tensor(ir.TensorType("int8q", (5,), 0.5, 3), np.full(5, 127, np.int8))


def splat(value, expected, kinds, label, shape=(3, 7)):
    return filling(lambda: np.full(shape, expected), {"value": value}, kinds, label=label)


CASES = [
    Case("Copy", {"src": (3, 37)}, np.copy, kinds=STORAGE, same_scale=True),
    Case("Copy", {"src": ()}, np.copy, label="scalar"),
    Case("Copy", {"src": (2, 0)}, np.copy, label="empty"),
    splat(-2.7, -2.7, (*FLOATS, *QUANTIZED, "complex64", "complex128"), "fraction"),
    splat(-2.7, -2, ("int8", "int32"), "truncated"),
    splat(0.25, True, ("bool",), "true"),
    splat(0, False, ("bool",), "false"),
    splat(2**62 + 1, 2**62 + 1, ("int64",), "exact"),
    splat(2**64 - 1, 2**64 - 1, ("uint64",), "highest"),
    splat(np.nan, np.nan, FLOATS, "nan"),
    splat(1e6, np.inf, ("float16",), "overflow"),
    splat(1, 1, ("float32",), "empty", shape=(0, 3)),
    filling(lambda: SATURATED, {"value": 100}, ("int8q",), label="saturated"),
]
