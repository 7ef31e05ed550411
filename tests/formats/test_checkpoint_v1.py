"""Users keep checkpoints, so the sample never changes: a new version gets a sample of its own."""

from pathlib import Path

import numpy as np
import pytest

from glowpy import ir, training
from glowpy.graph import Builder, Graph

SAMPLE = Path(__file__).with_name("checkpoint_v1.safetensors")


def test_the_sample_resumes():
    """It was saved after one step from `w = 0` with `x = 1`, at a rate of 0.5."""
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", [1]))
    g.output("loss", g.element_mul(x, g.state("w", np.zeros(1, np.float32))))
    trainer = training.Trainer(g.graph, "loss", training.Adam(beta1=0.5, beta2=0.5))
    trainer.load_checkpoint(SAMPLE)
    assert (trainer.steps, trainer.learning_rate) == (1, 0.5)
    assert trainer.step({"x": [4]}) == pytest.approx(-2)
    assert trainer.weights["w"] == pytest.approx([-0.5 - 0.5 * 3 / 11**0.5])
