import numpy as np

from glowpy.testing.harness import FLOATS, INTEGERS, Case


def counting(shape, label, kinds):
    def oracle():
        return np.arange(np.prod(shape, dtype=int)).reshape(shape)

    return Case("Iota", {}, oracle, kinds=kinds, free_shapes=("dest",), label=label)


CASES = [
    counting((3, 2, 50), "past 8 bits", FLOATS + INTEGERS),
    counting((), "scalar", ("int64",)),
    counting((2, 0), "empty", ("float32",)),
]
