"""Graph text, which is damaged as IR text is and held to the same."""

import glowpy
from glowpy import graph
from tests.formats.test_function_v1 import SAMPLE
from tests.fuzzing import originals
from tests.fuzzing.formats import ir_text

_NESTED = SAMPLE.with_name("graph_v1.graph")
"""It has a scan, a loop and a branch."""


def listing(trial):
    text, feeds = _NESTED.read_text(encoding="utf-8"), {}
    if trial.random.random() < 0.8:
        model, feeds = originals.draw(trial.random)
        text = glowpy.importer.to_graph(model).dump(constants=True)
    ir_text.attempt(trial, graph.parse, "model.graph", text, feeds)
