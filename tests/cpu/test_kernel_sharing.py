"""Instructions that differ only in names, extents or constants share a kernel, on every target."""

import itertools

import numpy as np
import pytest

from glowpy.graph.emission import emit
from glowpy.ir.regions import is_bookkeeping
from glowpy_backends.cpu import CpuBackend
from glowpy_backends.cpu.schedules.registry import scheduled_kernels
from glowpy_backends.loops.digest import digest
from tests.cpu.test_schedules import assert_agree, graph_of


def kernels(target, graph):
    CpuBackend(target).lower(function := emit(graph))
    instructions = itertools.filterfalse(is_bookkeeping, function)
    return {digest(part.kernel) for op in instructions for part in scheduled_kernels(op, target)}


def layer(*rows, scale=0.3):
    def build(g, x):
        flat = g.reshape(x, (x.type.size // 20, 20))
        y = g.mat_mul(flat, g.constant("w", np.ones((20, 40), np.float32)))
        return g.multiply(y, g.full_like(y, scale))

    return graph_of(build, x=(*rows, 20))


def transposed(*shape):
    return graph_of(lambda g, x: g.transpose(x, shuffle=(0, 2, 1)), x=shape)


def shifted(amount, *shape):
    return graph_of(lambda g, x: g.add(x, g.full_like(x, amount)), x=shape)


def concatenated(axis, *shape):
    return graph_of(lambda g, x: g.concat([x] * 5, axis=axis), x=shape)


ALIKE = {
    "names of symbols": [layer("a", "z"), layer("z", "a"), layer("n")],
    "constants in an epilogue": [layer("n", scale=0.3), layer("n", scale=-7.0)],
    "transposes": [transposed(1, 70, 50), transposed(3, "n", 192), transposed("b", "m", "n")],
    "elementwise loops": [shifted(1.5, 99), shifted(0.0, "n", 3), shifted(-2.0, "a", "b")],
    "tiny loops": [shifted(1.5, 1), shifted(2.5, 2, 3)],
    "long runs": [concatenated(0, "n", 3), concatenated(1, 7, 100), concatenated(1, "m", "n")],
    "short runs": [concatenated(1, "n", 3), concatenated(1, 50, 3)],
    "softmax": [graph_of(lambda g, x: g.soft_max(x), x=s) for s in [(3, "n"), ("a", "b", "c")]],
}


@pytest.mark.parametrize("name", ALIKE)
def test_one_kernel_serves_them_all(any_target, name):
    first, *others = (kernels(any_target, graph) for graph in ALIKE[name])
    assert first and all(other == first for other in others)


@pytest.mark.parametrize("name", ALIKE)
def test_each_still_gets_its_own_arguments(name):
    for graph in ALIKE[name]:
        assert_agree(graph, [{"a": 2, "b": 3, "c": 17, "m": 9, "n": 35, "z": 5}])


@pytest.mark.parametrize("kind", ["uint8", "float32"])
def test_copies_of_static_shapes_around_each_threshold(target, kind):
    for shape in [(2, 2, 4), (3, 2, 3), (5, 129, 3), (2, 32, 8), (2, 33, 9), (3, 7, 513)]:
        for shuffle in [(0, 2, 1), (1, 0, 2)]:
            graph = graph_of(lambda g, x, s=shuffle: g.transpose(x, shuffle=s), kind, x=shape)
            assert_agree(graph, [{}])


def test_rows_of_static_widths_around_each_threshold(target):
    for width in (1, 2, 17, 64, 65, 96, 4096, 4097, 8192 + 32):
        assert_agree(graph_of(lambda g, x, y: g.add(x, y), x=(2, 3, width), y=(3, 1)), [{}])
