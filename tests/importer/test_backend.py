"""glowpy as an `onnx.backend`. The node tests run whole models through it."""

import numpy as np
import onnx

from glowpy.importer import backend


def test_the_onnx_backend_runs_one_node():
    (y,) = backend.run_node(onnx.helper.make_node("Neg", ["x"], ["y"]), [np.float32([1, -2])])
    assert y.tolist() == [-1, 2]
