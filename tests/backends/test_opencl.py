"""The OpenCL example, on whatever device there is."""

import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import glowpy
from glowpy.testing import check_backend

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def device():
    cl = pytest.importorskip("pyopencl")
    try:
        cl.create_some_context(interactive=False)
    except cl.Error as error:
        pytest.skip(f"there is no OpenCL device, such as Debian's pocl-opencl-icd: {error}")
    return runpy.run_path(EXAMPLES / "opencl_backend/opencl_backend.py")["OpenCL"]()


def test_the_instruction_cases(device):
    ran = check_backend(device, ["Convolution", "FullyConnected", "Gelu", "ElementMax"])
    assert ran["FullyConnected-float32"] and not ran["FullyConnected-float64"]


def test_a_network_is_split_with_the_cpu(device):
    path = EXAMPLES / "digits/digits.onnx"
    model, peer = glowpy.compile(path, [device, "cpu"]), onnxruntime.InferenceSession(path)
    assert "# on OpenCL" in str(model.ir) and "# on cpu" in str(model.ir)
    for batch in (3, 1):
        feeds = {"images": np.random.default_rng(0).random((batch, 1, 8, 8), np.float32)}
        np.testing.assert_allclose(model.run(feeds)["logits"], peer.run(None, feeds)[0], atol=1e-4)
    assert model.run({"images": np.zeros((0, 1, 8, 8), np.float32)})["logits"].shape == (0, 10)
