"""Users keep saved models, so the sample never changes: a new version gets a sample of its own."""

from pathlib import Path

import numpy as np

import glowpy


def test_a_model_whose_variable_had_come_to_hold_2_3_and_10():
    model = glowpy.load(Path(__file__).with_name("saved_tflite_v3.glow"))
    assert model.run({"sample": np.float32([100])}) == {"sum": 113}
