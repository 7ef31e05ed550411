"""Users also keep IR that `cpu` has lowered. This sample was packed for AVX2, and never changes."""

from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import glowpy
from glowpy.formats import open_model

SAMPLE = Path(__file__).with_name("lowered_v1.ir")


def counting(*shape):
    return (np.arange(np.prod(shape)) % 5 - 2).reshape(shape).astype(np.float32)


@pytest.mark.parametrize("backend", ["cpu", "interpreter"])
def test_the_sample_computes_what_it_was_lowered_from(backend):
    image, ids, table = counting(2, 3, 3, 2), np.array([2, 0]), counting(3, 4)
    mixed = (image @ counting(4, 2).T + counting(4)).clip(0)
    windows = sliding_window_view(mixed, (2, 2), (1, 2))
    filtered = np.einsum("nyxcij,cij->nyxc", windows, counting(4, 2, 2)) + counting(4)
    scores = table[ids] @ table.T
    outputs = glowpy.compile(open_model(SAMPLE).read(), backend).run({"image": image, "ids": ids})
    np.testing.assert_array_equal(outputs["sums"], abs(filtered).sum(3))
    np.testing.assert_array_equal(outputs["scores"], scores)
    np.testing.assert_array_equal(outputs["squares"], image * image)
