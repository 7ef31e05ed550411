"""Graph text, and the saved model that holds it. The samples never change."""

from pathlib import Path

import numpy as np
import pytest

import glowpy

W = np.arange(20).reshape(10, 2)


@pytest.mark.parametrize("name", ["graph_v1.graph", "saved_nested_graph_v2.glow"])
def test_a_scan_a_loop_and_a_branch(name):
    model = glowpy.compile(Path(__file__).with_name(name))
    found = model.run({"x": [[1, 3], [1, 1]]})
    assert found["running sums"].tolist() == [[0, 0], [1, 3], [2, 4]]
    np.testing.assert_array_equal(found["y"], W @ [0.5, 1])
    np.testing.assert_array_equal(model.run({"x": [[-1, 0]]})["y"], -W[:, 0])
    with pytest.raises(glowpy.GlowError, match="too many rows"):
        model.run({"x": np.zeros((101, 2), np.float32)})
