"""The size that Resize computes from a scale, as one compiled model meets many sizes."""

import numpy as np
import pytest

from tests.importer.models import check, noise, parse


def resized(scale, lengths):
    text = '(float[1,1,N] x) => (y) { y = Resize(x, "", scales) }'
    model = parse(text, scales=np.float32([1, 1, scale]))
    return check(model, *({"x": noise(1, 1, n)} for n in lengths), backend="interpreter")


@pytest.mark.parametrize("scale", [31 / 7, 13 / 22, 7 / 23, 1.2345678])
def test_it_is_that_of_onnx_runtime(scale):
    resized(scale, [*range(5, 50), 4000, 23 * 22 * 7])


def test_a_product_that_falls_just_short_is_rounded_down():
    compiled = resized(np.float32(224) / np.float32(201), [201])
    assert compiled.run({"x": noise(1, 1, 201)})["y"].size == 223


@pytest.mark.parametrize("scale", [2, 0.5, 0.7, 1 / 3, 1.1])
def test_a_usual_scale_compiles_once(scale):
    assert len(resized(scale, range(10, 50)).functions) == 1
