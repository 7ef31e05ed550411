"""The recurrent schedules around the vector width, against the interpreter, on every target."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph

PARTS = {"rnn": 1, "gru": 3, "lstm": 4}


def layer(cell, size, members):
    g, width = Builder(Graph()), PARTS[cell] * size
    shapes = {
        "hidden": ("batch", size),
        **({"cell": ("batch", size)} if cell == "lstm" else {}),
        "inputs": ("steps", "batch", width),
        "weights": (size, width),
        "bias": (width,),
        "lengths": ("batch",),
        **({"peepholes": (3 * size,)} if cell == "lstm" else {}),
    }
    operands = [
        g.input(name, ir.TensorType("int64" if name == "lengths" else "float32", shape))
        for name, shape in shapes.items()
    ]
    for number, result in enumerate(getattr(g, cell)(*operands, **members)):
        g.output(f"y{number}", result)
    return g.graph


@pytest.mark.parametrize("size", [1, 83])
@pytest.mark.parametrize(
    ("cell", "members"),
    [
        ("rnn", {"candidate": "RELU", "reverse": True}),
        ("gru", {"clip": 0.4}),
        ("gru", {"linear_before_reset": True, "reverse": True}),
        (
            "gru",
            {"gate": "HARD_SIGMOID", "candidate": "ELU", "alphas": (0.2, 0.7), "betas": (0.5, 0)},
        ),
        ("lstm", {}),
        ("lstm", {"input_forget": True, "clip": 0.4, "reverse": True}),
    ],
    ids=str,
)
def test_ragged_batches(target, cell, members, size):
    graph, random = layer(cell, size, members), np.random.default_rng(0)
    tuned, reference = glowpy.compile(graph, threads=2), glowpy.compile(graph, "interpreter")
    for steps, batch in ((0, 2), (3, 0), (3, 1), (2, 2), (40, 9), (3, 101)):
        feeds = {
            name: random.normal(0, 0.5, type.shape_at({"steps": steps, "batch": batch}))
            for name, type in tuned.inputs.items()
        }
        feeds["weights"] /= np.sqrt(size)
        feeds = {name: data.astype(np.float32) for name, data in feeds.items()}
        feeds["lengths"] = np.linspace(steps, 0, batch).astype(np.int64)
        actual = tuned.run(feeds)
        for name, expected in reference.run(feeds).items():
            np.testing.assert_allclose(actual[name], expected, rtol=1e-5, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("cell", PARTS)
def test_a_sequence_does_not_depend_on_its_batch_or_the_threads(target, cell):
    size, random = 70, np.random.default_rng(0)
    weights = random.normal(0, 0.1, (size, PARTS[cell] * size)).astype(np.float32)
    inputs = random.normal(0, 1, (30, 50, PARTS[cell] * size)).astype(np.float32)

    def outputs(batch, threads, is_fixed):
        g, own = Builder(Graph()), inputs[:, :batch]
        rows = batch if is_fixed else "batch"
        x = g.input("x", ir.TensorType("float32", (30, rows, own.shape[2])))
        states = [g.splat(x.type.with_shape((rows, size)), value=0)] * (1 + (cell == "lstm"))
        lengths = g.splat(ir.TensorType("int32", [rows]), value=30)
        rest = [g.constant("p", weights[1, : 3 * size])] * (cell == "lstm")
        operands = x, g.constant("w", weights), g.constant("b", weights[0]), lengths
        g.output("y", getattr(g, cell)(*states, *operands, *rest)[0])
        return glowpy.compile(g.graph, threads=threads).run({"x": own})["y"]

    whole = outputs(50, 1, is_fixed=False)
    for batch, threads, is_fixed in ((50, 3, False), (1, 1, False), (1, 1, True), (7, 2, True)):
        np.testing.assert_array_equal(outputs(batch, threads, is_fixed), whole[:, :batch])
