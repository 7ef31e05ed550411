import numpy as np
import pytest
from numpy.testing import assert_array_equal

from glowpy import GlowError
from tests.instructions.nodes import compile_node, node_graph, typed


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_flip_takes_symbolic_sizes(backend):
    flip = compile_node(backend, "flip", ["f32 n m"], axis=1)
    for shape in [(3, 21), (2, 1), (2, 0)]:
        assert_array_equal(flip(counting(*shape)), counting(*shape)[:, ::-1])


def test_space_to_depth_checks_symbolic_sizes_at_each_call(backend):
    fold = compile_node(backend, "space_to_depth", ["f32 1 h w c"], block_size=2)
    x = counting(1, 4, 6, 3)
    expected = x.reshape(2, 2, 3, 2, 3).swapaxes(1, 2).reshape(1, 2, 3, 12)
    assert_array_equal(fold(x), expected)
    with pytest.raises(GlowError, match="BlockSize must divide"):
        fold(counting(1, 3, 6, 3))


@pytest.mark.parametrize(
    ("method", "types", "members", "message"),
    [
        ("transpose", ["f32 2 3"], {"shuffle": (0, 0)}, "no permutation"),
        ("concat", ["f32 2 3"], {"axis": -3}, "no axis -3"),
        ("concat", [], {"axis": 0}, "Inputs"),
        ("flip", ["f32 2 3"], {"axis": 2}, "no axis 2"),
        ("space_to_depth", ["f32 1 4 4 1"], {"block_size": 0}, "at least 1"),
        ("space_to_depth", ["f32 1 4 6 1"], {"block_size": 4}, "must divide"),
        ("insert_tensor", ["f32 5", "f32 2"], {"offsets": [2], "count": 2}, "does not fit"),
        ("insert_tensor", ["f32 5", "f32 2"], {"offsets": [-1]}, "negative"),
        ("insert_tensor", ["f32 5", "f32 2"], {"offsets": [0], "count": 2, "axis": 1}, "no axis"),
        ("extract_tensor", ["f32 5"], {"dest_type": typed("f32 2"), "offsets": [4]}, "not fit"),
        (
            "slice",
            ["f32 5"],
            {"dest_type": typed("f32 3"), "starts": [1], "steps": [-1]},
            "outside",
        ),
    ],
)
def test_bad_operands_and_members_are_refused(method, types, members, message):
    with pytest.raises(GlowError, match=message):
        node_graph(method, types, **members)
