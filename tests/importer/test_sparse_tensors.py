"""Constants that are stored as values and their positions."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import glowpy
from glowpy import GlowError
from tests.importer.models import assert_same, check, noise, parse, reference

# Enough values for the loader to keep them outside the protobuf.
PRUNED = noise(24, 40) * (noise(24, 40, seed=1) > 0)
FEEDS = {"x": noise(24, 40, seed=2)}


def sparse(values, indices, shape=PRUNED.shape):
    parts = numpy_helper.from_array(values, "w"), numpy_helper.from_array(np.asarray(indices))
    return helper.make_sparse_tensor(*parts, shape)


def adding(tensor, place="initializer"):
    model = parse("(float[24,40] x) => (y) { y = Add(x, w) }")
    if place == "initializer":
        model.graph.sparse_initializer.append(tensor)
    else:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=tensor))
    return model


@pytest.mark.parametrize("place", ["initializer", "node"])
@pytest.mark.parametrize("find", [np.flatnonzero, np.argwhere])
def test_from_a_file_and_saved_again(place, find, tmp_path):
    model = adding(sparse(PRUNED[PRUNED != 0], find(PRUNED)), place)
    onnx.save(model, tmp_path / "model.onnx")
    glowpy.compile(tmp_path / "model.onnx").save(tmp_path / "saved")
    check(model, FEEDS)
    assert_same(glowpy.load(tmp_path / "saved").run(FEEDS), reference(model, FEEDS))


def test_with_no_values():
    check(adding(sparse(noise(0), np.zeros(0, np.int64))), FEEDS)


def test_as_a_chosen_output_and_as_an_input_with_a_default():
    model = adding(sparse(PRUNED[PRUNED != 0], np.flatnonzero(PRUNED)))
    assert_same(glowpy.compile(model, outputs=["w"]).run({}), {"w": PRUNED})
    model.graph.input.append(helper.make_tensor_value_info("w", 1, PRUNED.shape))
    compiled, x = glowpy.compile(model), FEEDS["x"]
    assert_same(compiled.run({"x": x}), {"y": x + PRUNED})
    assert_same(compiled.run({"x": x, "w": x}), {"y": x + x})


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (sparse(noise(2), [0, 960]), "outside its shape"),
        (sparse(noise(2), [-1, 3]), "outside its shape"),
        (sparse(noise(1), [[0, 40]]), "outside its shape"),
        (sparse(noise(2), [1, 2, 3]), "position for each value"),
        (sparse(noise(2), [1.0, 2.0]), "position for each value"),
        (sparse(noise(1), [0], [-1, 2]), "negative dimension"),
        (sparse(noise(1), [0], [2**40, 2**40]), "large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_one_is_named(tensor, cause):
    with pytest.raises(GlowError, match=f"initializer 'w': .*{cause}"):
        glowpy.compile(adding(tensor))
