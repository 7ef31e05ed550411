"""Files that are not valid by the letter of ONNX, but have one plain meaning."""

import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from tests.importer.models import check, noise, parse

X = noise(2, 3)


def test_a_domain_that_is_not_declared():
    model = parse("(float[2,3] x) => (y) { y = com.microsoft.Gelu(x) }")
    check(model, {"x": X})
    assert len(model.opset_import) == 1


def test_a_domain_that_is_not_declared_inside_a_branch():
    model = parse(
        """(float[2,3] x, bool c) => (y) {
            y = If(c) <then_branch = a () => (float[2,3] a) { a = com.microsoft.QuickGelu(x) },
                       else_branch = b () => (float[2,3] b) { b = Neg(x) }>
        }"""
    )
    check(model, {"x": X, "c": np.array(True)})


def test_the_default_domain_is_at_its_newest_unless_it_is_declared():
    # Until opset 13, Softmax would take the last two axes together.
    model = parse("(float[2,3,4] x) => (y) { y = Softmax(x) }")
    model.opset_import[0].domain, model.opset_import[0].version = "com.microsoft", 1
    check(model, {"x": noise(2, 3, 4)})


def test_an_operator_of_an_unknown_domain_is_still_refused():
    with pytest.raises(GlowError, match=r"unsupported operator own\.Relu"):
        glowpy.compile(parse("(float[2,3] x) => (y) { y = own.Relu(x) }"))
