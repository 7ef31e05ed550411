"""Recurrent layers and spectrograms take a new batch or length without compiling again."""

import numpy as np
import pytest

import glowpy
from glowpy.compiler import driver
from tests.importer.models import assert_same, noise, parse, reference

BIDIRECTIONAL_LSTM = parse(
    """(float[T,B,1] x) => (float[T,2,B,3] y, float[2,B,3] h) {
        y, h = LSTM<hidden_size=3, direction="bidirectional">(x, w, r)
    }""",
    w=noise(2, 12, 1),
    r=noise(2, 12, 3),
)
SPECTROGRAM = parse(
    "(float[B,T,1] x) => (float[B,F,3,2] y) { y = STFT(x, step, window) }",
    step=np.int64(3),
    window=noise(4),
)


@pytest.mark.parametrize("model", [BIDIRECTIONAL_LSTM, SPECTROGRAM], ids=["LSTM", "STFT"])
def test_one_compilation_serves_every_size(model, backend, monkeypatch):
    compiled = glowpy.compile(model, backend)
    monkeypatch.delattr(driver, "lower_stage")
    for x in (noise(1, 4, 1), noise(9, 5, 1), noise(2, 31, 1)):
        assert_same(compiled.run({"x": x}), reference(model, {"x": x}))
