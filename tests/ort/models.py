"""The models that the sessions open, and a way to hold a script to ONNX Runtime."""

import numpy as np
import onnxruntime

from glowpy import ort
from tests.importer.models import noise, parse

X = noise(2, 3)
SCALING = parse(
    """(float[N,?] x, float[1] gain) => (float[N,?] y, int64[2] shape) {
        y = Mul(x, gain)
        shape = Shape(x)
    }""",
    gain=np.float32([2]),
)
SCALING.producer_name = "an exporter"
SCALING.metadata_props.add(key="licence", value="none")


def session(engine, model=SCALING, options=None):
    model = parse(model) if isinstance(model, str) else model
    return engine.InferenceSession(model.SerializeToString(), options)


def plain(value):
    """As something that `==` compares exactly."""
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tolist()
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return (value.name, value.type, value.shape) if type(value).__name__ == "NodeArg" else value


def assert_alike(script):
    """`script` takes the engine's module."""
    assert plain(script(ort)) == plain(script(onnxruntime))
