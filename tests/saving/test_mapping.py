"""Weights stay in their file, and take memory only while they are read."""

import pickle
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import glowpy
from glowpy import GlowError
from glowpy.compiler.constants import resident
from glowpy.importer.onnx.loading import load_model
from glowpy.support.mapped_files import file_contents, is_mapped
from tests.saving.models import W, assert_right, product

pytestmark = pytest.mark.usefixtures("always_mapped")


def resident_kibibytes(path):
    """For each mapping of the file."""
    pattern = rf"{re.escape(str(path))}\n.*?^Rss: +(\d+)"
    return list(map(int, re.findall(pattern, Path("/proc/self/smaps").read_text(), re.S | re.M)))


@pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="needs Linux's /proc")
@pytest.mark.parametrize("name", ["m.onnx", "m.glow"])
@pytest.mark.posix
def test_pages_are_given_back_once_they_are_packed(tmp_path, name):
    onnx.save(product(), tmp_path / "m.onnx")
    glowpy.compile(product()).save(tmp_path / "m.glow")
    model = glowpy.compile(tmp_path / name)
    assert_right(model)
    assert resident_kibibytes(tmp_path / name) == [0]


@pytest.mark.posix
def test_an_inline_initializer_is_a_view_of_the_file_and_the_rest_is_parsed(tmp_path):
    original = product()
    original.doc_string = original.graph.node[0].doc_string = "long " * 999
    original.graph.initializer[0].data_location = onnx.TensorProto.DEFAULT
    onnx.save(original, tmp_path / "m.onnx")
    loaded = load_model(tmp_path / "m.onnx", detach=True)
    (raw,) = loaded.detached.values()
    assert is_mapped(raw) and raw.tobytes() == W.tobytes()
    for model in (loaded.proto, original):
        for field in ("raw_data", "external_data", "data_location"):
            model.graph.initializer[0].ClearField(field)
    assert loaded.proto == original


def test_a_model_with_a_large_tensor_that_is_truncated_anywhere_is_refused():
    data = product().SerializeToString()
    for length in range(len(data)):
        with pytest.raises(GlowError, match="the model"):
            glowpy.compile(data[:length])


def test_a_table_is_copied_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("glowpy.support.mapped_files._PIECE_BYTES", 100)
    (tmp_path / "table").write_bytes(W.tobytes())
    copy = resident(file_contents(tmp_path / "table").view(W.dtype).reshape(W.shape))
    np.testing.assert_array_equal(copy, W, strict=True)
    assert not is_mapped(copy)


@pytest.mark.parametrize("starts", [1, 2], ids=["compiled", "cached"])
@pytest.mark.posix
def test_an_overwritten_file_is_not_pickled(tmp_path, empty_cache, starts):
    onnx.save(product(), tmp_path / "m.onnx")
    *_, model = [glowpy.compile(tmp_path / "m.onnx") for _ in range(starts)]
    (tmp_path / "m.onnx").write_bytes(b"")
    with pytest.raises(GlowError, match="the file was overwritten"):
        pickle.dumps(model)
