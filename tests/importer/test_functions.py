"""A model's own functions, and their default attributes."""

import onnx
import pytest

from tests.importer.models import check, noise, parse

FUNCTIONS = """
    <domain: "local", opset_import: ["" : 17]>
    leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }

    <domain: "local", opset_import: ["" : 17, "local" : 1]>
    silent (a) => (b) { b = local.leak(a) }

    <domain: "local", opset_import: ["" : 17, "local" : 1]>
    forwarding <rate> (a) => (b) { b = local.leak<slope: float = @rate>(a) }

    <domain: "local", opset_import: ["" : 17, "local" : 1]>
    overriding <rate: float = 3.0> (a) => (b) { b = local.forwarding<rate: float = @rate>(a) }
"""


@pytest.mark.parametrize(
    "nodes",
    [
        "y = local.leak(x)",
        "y = local.leak<slope = 2.0>(x)",
        "y = local.silent(x)",
        "y = local.overriding(x)",
        "t = local.leak(x)  y = local.forwarding(t)",
        "t = local.leak(x)  y = local.forwarding<rate = 4.0>(t)",
        """on = Constant<value = bool {1}>()
        y = If(on) <then_branch = a () => (float[6] p) { p = local.leak(x) },
                    else_branch = b () => (float[6] q) { q = Neg(x) }>""",
    ],
)
def test_an_attribute_that_a_call_leaves_out_has_its_default(nodes):
    model = parse(f"(float[6] x) => (float[6] y) {{ {nodes} }} {FUNCTIONS}")
    model.opset_import.append(onnx.helper.make_opsetid("local", 1))
    before = model.SerializeToString()
    check(model, {"x": -abs(noise(6))}, backend="interpreter")
    assert model.SerializeToString() == before
