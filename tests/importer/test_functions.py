"""A model's own functions, and their default attributes."""

import numpy as np
import onnx
import pytest

import glowpy
from tests.importer.models import assert_same, check, noise, parse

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


def test_a_function_keeps_the_meaning_of_its_own_opset():
    """Softmax flattens its input before opset 13."""
    model = parse(
        """(float[2,3,4] x) => (float[2,3,4] y) { t = local.old(x)  y = Softmax<axis = 1>(t) }
        <domain: "local", opset_import: ["" : 11]> old (a) => (b) { b = Softmax<axis = 1>(a) }"""
    )
    model.opset_import.append(onnx.helper.make_opsetid("local", 1))
    powers = np.exp(x := noise(2, 3, 4))
    powers = np.exp(powers / powers.sum((1, 2), keepdims=True))
    expected = {"y": powers / powers.sum(1, keepdims=True)}
    assert_same(glowpy.compile(model, "interpreter").run({"x": x}), expected)


def test_a_body_of_onnx_gets_the_types_of_initializers_and_of_a_branch():
    model = parse(
        """(uint8[4] x, bool c) => (uint8[?] y) {
            y = If(c) <then_branch = a () => (uint8[?] p) { t = Add(x, x)  p = Pack<bits = 4>(t) },
                       else_branch = b () => (uint8[?] q) { q = Pack<bits = 4>(held) }>
        }""",
        opset=29,
        held=np.uint8([1, 2]),
    )
    compiled, x = glowpy.compile(model, "interpreter"), np.uint8([1, 2, 3, 4])
    found = [compiled.run({"x": x, "c": np.array(c)})["y"].tolist() for c in (True, False)]
    assert found == [[0x42, 0x86], [0x21]]
