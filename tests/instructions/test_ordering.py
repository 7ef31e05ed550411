import numpy as np
import pytest
from numpy.testing import assert_array_equal

from glowpy import GlowError
from glowpy.types.dims import symbol
from tests.instructions.nodes import compile_node, node_graph, run_node, typed


def test_top_k_of_a_long_ascending_row(backend):
    """Each element displaces another, which would take an insertion sort 10**11 steps."""
    x = np.arange(1_000_000, dtype=np.float32)
    values, indices = run_node(backend, "top_k", x, k=x.size // 2)
    assert_array_equal(values, x[::-1][: x.size // 2])
    assert_array_equal(indices, values)


def test_top_k_takes_a_symbolic_k(backend):
    top_half = compile_node(backend, "top_k", ["f32 n"], k=symbol("n") // 2)
    assert_array_equal(top_half(np.float32([1, 5, 2, 7, 3])), [[7, 5], [3, 1]])


@pytest.mark.parametrize(
    ("method", "members", "message"),
    [("top_k", {"k": 1}, "K exceeds"), ("arg_max", {"axis": 0}, "is empty")],
)
def test_a_symbolic_axis_is_checked_at_each_call(method, members, message, backend):
    with pytest.raises(GlowError, match=message):
        compile_node(backend, method, ["f32 n"], **members)(np.float32([]))


def test_non_zero_gives_an_int32_column(backend):
    found = compile_node(backend, "non_zero", ["bool n"])(np.array([False, True, True]))
    assert_array_equal(found, np.int32([[1], [2], [0]]), strict=True)


@pytest.mark.parametrize(
    ("method", "types", "members", "message"),
    [
        ("arg_min", ["f32 3 0"], {"axis": 1}, "is empty"),
        ("arg_max", ["f32 3"], {"axis": -2}, "no axis -2"),
        ("arg_max", ["f32 3000000000"], {"axis": 0, "dest_type": typed("i32")}, "cannot hold"),
        ("top_k", ["f32 3"], {"k": 4}, "K exceeds"),
        ("top_k", ["f32 3"], {"k": -1}, "K is negative"),
        ("top_k", ["f32"], {"k": 0}, "rank 1 or more"),
        ("non_zero", ["bool 3"], {"dest_type": typed("i32 2 1")}, "no room"),
        ("bucketize", ["f32 3"], {"boundaries": []}, "empty"),
        ("bucketize", ["f32 3"], {"boundaries": [2, 1]}, "ascend"),
        ("bucketize", ["f32 3"], {"boundaries": [np.nan]}, "NaN"),
    ],
)
def test_bad_operands_and_members_are_refused(method, types, members, message):
    with pytest.raises(GlowError, match=message):
        node_graph(method, types, **members)
