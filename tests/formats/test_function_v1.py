"""Users keep IR text, so the sample never changes: a new version gets a sample of its own."""

from pathlib import Path

import numpy as np

import glowpy
from glowpy.formats import open_model

SAMPLE = Path(__file__).with_name("function_v1.ir")


def test_the_sample_prints_as_it_was_read():
    assert str(open_model(SAMPLE).read()) == SAMPLE.read_text(encoding="utf-8")


def test_the_sample_runs_to_its_known_answer():
    model = glowpy.compile(open_model(SAMPLE).read(), "cpu")
    x = np.array([[1, -2, 3, -4], [0.5, 2, -1, 1]], np.float32)
    feeds = {"x": x, "row ids": np.array([2, 0])}
    assert {name: array.tolist() for name, array in model.run(feeds).items()} == {
        "y": [[1, -2, 1.5, -4], [0.5, 1.5, -1, 1], [1, -1, 9, -4], [0.5, 4, -0.75, 4]],
        "picked": [[4, -63.5], [0, 0]],
        "half": [[5, 5]],
        "image": [[[[5, 3.5], [1.5, 0]]]],
        "calls": 41,
    }
    assert model.run(feeds)["calls"] == 42
