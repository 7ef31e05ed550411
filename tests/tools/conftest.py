import numpy as np
import onnx
import pytest

from tests.tools.models import FEEDS, layers


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(layers(), "model.onnx")
    np.savez("in.npz", **FEEDS)
