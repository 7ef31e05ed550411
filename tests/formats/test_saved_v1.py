"""Users keep saved models, so the samples never change: a new version gets samples of its own."""

from pathlib import Path

import numpy as np

import glowpy

X = np.array([[1, -2], [0.5, 3]], np.float32)
W = np.arange(256, dtype=np.float32).reshape(2, 128)


def sample(kind):
    return glowpy.load(Path(__file__).with_name(f"saved_{kind}_v1.glow"))


def test_an_onnx_model_that_was_cut_to_an_output_that_needs_no_b():
    np.testing.assert_array_equal(sample("onnx").run({"x": X, "b": W[0]})["y"], X @ W)


def test_a_graph_that_had_counted_to_41():
    outputs = sample("graph").run({"x": X})
    np.testing.assert_array_equal(outputs["y"], X @ W)
    assert outputs["total"] == [42]


def test_a_function_that_had_counted_to_41():
    outputs = sample("function").run({"x": np.ones((2, 4), "float32"), "row ids": np.array([2, 0])})
    assert (outputs["picked"].tolist(), outputs["calls"]) == ([[4, -63.5], [0, 0]], 42)


def test_an_onnx_model_that_carries_what_it_has_been_fed():
    model = sample("carrying")
    state = model.new_state()
    assert [model.run({"x": row}, state=state) for row in X] == [{"sum": -1}, {"sum": 2.5}]
