"""One script, run under ONNX Runtime and under glowpy."""

import numpy as np
import onnx
import onnxruntime
import pytest

import glowpy
from glowpy.importer import backend
from tests.importer.models import noise, parse

MODEL = parse(
    """(float[N,?] x, float[1] gain) => (float[N,?] y, int64[2] shape) {
        y = Mul(x, gain)
        shape = Shape(x)
    }""",
    gain=np.float32([2]),
)
MODEL.producer_name = "an exporter"
onnx.helper.set_model_props(MODEL, {"licence": "none"})


def script(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    listed = (
        *session.get_inputs(),
        *session.get_overridable_initializers(),
        session.get_outputs()[1],
    )
    meta, feeds = session.get_modelmeta(), {"x": noise(2, 3)}
    return (
        [(port.name, port.type, port.shape) for port in listed],
        (meta.producer_name, meta.graph_name, meta.custom_metadata_map, session.get_providers()),
        [array.tolist() for array in session.run(None, feeds)],
        [
            array.tolist()
            for array in session.run(["shape", "y"], feeds | {"gain": np.float32([3])})
        ],
    )


def test_the_usual_script_gives_the_same(tmp_path):
    onnx.save(MODEL, path := tmp_path / "model.onnx")
    for model in (str(path), MODEL.SerializeToString()):
        assert script(glowpy, model) == script(onnxruntime, model)


def test_another_provider_is_ignored_with_a_warning_and_a_wrong_output_is_refused():
    with pytest.warns(UserWarning, match="ignores CUDAExecutionProvider"):
        session = glowpy.InferenceSession(
            MODEL.SerializeToString(), providers=["CUDAExecutionProvider"]
        )
    with pytest.raises(glowpy.GlowError, match="did you mean 'shape'"):
        session.run(["shapes"], {"x": noise(2, 3)})


def test_the_onnx_backend_runs_one_node():
    (y,) = backend.run_node(onnx.helper.make_node("Neg", ["x"], ["y"]), [np.float32([1, -2])])
    assert y.tolist() == [-1, 2]


def test_providers_in_the_wrong_place_or_form_are_refused():
    for arguments in (["CPUExecutionProvider"],), (None, "CPUExecutionProvider"):
        with pytest.raises(glowpy.GlowError, match="providers must be a list"):
            glowpy.InferenceSession(MODEL.SerializeToString(), *arguments)
