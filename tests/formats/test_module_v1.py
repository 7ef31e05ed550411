"""Users keep what `instrgen` generated, so the sample never changes, and must go on importing."""

from glowpy import graph, ir
from tests.formats.module_v1 import KeptBlend

VECTOR = ir.TensorType("float32", ("n",))


def test_its_instruction_builds_verifies_and_parses():
    b = ir.Builder(ir.Function())
    x, y, total = b.input("x", VECTOR), b.output("y", VECTOR), b.state("total", [0.0])
    assert isinstance(b.kept_blend(y, x, total, [x, x], side="Left", how="MAX"), KeptBlend)
    b.function.verify()
    text = str(b.function)
    assert "kept_blend out %y, %x, inout %total, [%x, %x]" in text and "side=Left how=MAX" in text
    assert str(ir.parse(text)) == text


def test_its_node_is_typed():
    g = graph.Builder(graph.Graph())
    x = g.input("x", VECTOR)
    assert [value.type for value in g.kept_blend(x, x, [x])] == [VECTOR, VECTOR]
