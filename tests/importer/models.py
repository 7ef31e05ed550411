"""Small ONNX models written as text, and the answers that ONNX Runtime gives for them."""

import numpy as np
import onnx
import onnx.parser
import pytest

import glowpy

# Relative and absolute, by the size of a float.
TOLERANCES = {2: (2e-3, 2e-3), 4: (1e-4, 1e-5), 8: (1e-9, 1e-12)}


def parse(graph, opset=17, **initializers):
    header = f'<ir_version: 10, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} model {graph}")
    for name, data in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(data), name))
    return model


def noise(*shape, dtype=np.float32, seed=0):
    """Normal noise that differs with the shape and the seed. Integers are from -9 to 9."""
    generator = np.random.default_rng([seed, *shape])
    if np.issubdtype(dtype, np.integer):
        return np.asarray(generator.integers(-9, 10, shape)).astype(dtype)
    drawn = np.asarray(generator.standard_normal(shape))
    return np.asarray(drawn > 0) if dtype is bool else drawn.astype(dtype)


def reference(model, feeds):
    return oracle(model)(feeds)


def oracle(model):
    """A function that gives ONNX Runtime's outputs, with none of its own rewrites."""
    onnxruntime = pytest.importorskip("onnxruntime")  # It comes late to a new Python.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = False  # It would trust the names of axes.
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in model.graph.output]
    return lambda feeds: dict(zip(names, session.run(None, feeds), strict=True))


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        got = actual[name]
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, *TOLERANCES[wanted.itemsize], err_msg=name)
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=name)


def check(model, *calls, backend="cpu", **options):
    """Compile once, and hold each call to ONNX Runtime. Returns the compiled model."""
    compiled = glowpy.compile(model, backend, **options)
    for feeds in calls:
        assert_same(compiled.run(feeds), reference(model, feeds))
    return compiled


def mnemonics(compiled):
    return [op.mnemonic for function in compiled.functions for op in function]
