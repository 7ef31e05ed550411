"""A model's own functions, and their default attributes."""

import onnx
import pytest

import glowpy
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


@pytest.mark.parametrize(("opset", "is_alike"), [(21, True), (12, False)])
def test_a_function_may_have_another_opset_if_its_operators_mean_the_same(opset, is_alike):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 22, "own" : 1]>
        model (float[2, 3, 4] x) => (float[2, 3, 4] y) {{ y = own.F(x) }}
        <domain: "own", opset_import: ["" : {opset}]>
        F (a) => (b) {{ b = Softmax(a) }}""")
    if is_alike:
        check(model, {"x": noise(2, 3, 4)})
    else:
        with pytest.raises(glowpy.GlowError, match="incompatible opset"):
            glowpy.compile(model)
