"""What fuses and what must not. Every case is also run against the interpreter."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.ir.regions import is_bookkeeping


def function_of(body):
    return ir.parse(
        f"""function f {{
            %x = input f32<(n)x4>
            %w = input f32<4x4>
            %row = input f32<1x4>
            %y = output f32<(n)x4>
            %t = alloc_activation ty=f32<(n)x4>
            %u = alloc_activation ty=f32<(n)x4>
            {body}
            dealloc_activation %t
            dealloc_activation %u
        }}"""
    )


def described(op):
    """Its mnemonic, and then those of its formula's steps."""
    formula = op.members.get("body") or op.members.get("epilogue")
    return " ".join(each.mnemonic for each in (op, *(formula.steps if formula else ())))


def lowered(body):
    function = function_of(body)
    model, random = glowpy.compile(function), np.random.default_rng(0)
    assert str(ir.parse(str(model.ir))) == str(model.ir)
    feeds = {
        name: random.standard_normal(t.shape_at({"n": 9}), np.float32)
        for name, t in model.inputs.items()
    }
    expected = glowpy.compile(function, "interpreter", passes=[]).run(feeds)["y"]
    np.testing.assert_allclose(model.run(feeds)["y"], expected, 1e-5, 1e-6)
    return [described(op) for op in model.ir if not is_bookkeeping(op)]


CASES = [
    pytest.param(
        "tanh %t, %x\nrelu %u, %t\nelement_mul %y, %t, %u",
        ["cpu_elementwise tanh relu element_mul"],
        id="a value read twice inside the run",
    ),
    pytest.param(
        "mat_mul %y, %x, %w\nbroadcast %t, %row\nelement_add %y, %y, %t\nrelu %y, %y",
        ["cpu_mat_mul element_add relu"],
        id="a bias and an activation, in place",
    ),
    pytest.param(
        "tanh %t, %x\nmat_mul %u, %t, %w\nelement_add %y, %u, %t",
        ["cpu_elementwise tanh", "cpu_mat_mul element_add"],
        id="a residual that the product reads too",
    ),
    pytest.param(
        "copy %y, %x\nmat_mul %t, %y, %w\nrelu %y, %t",
        ["cpu_elementwise copy", "cpu_mat_mul", "cpu_elementwise relu"],
        id="a result that would overwrite the product's operand",
    ),
    pytest.param(
        "soft_max %u, %x\ntanh %t, %u\nlog_soft_max %u, %x\nelement_add %y, %t, %u",
        ["soft_max", "cpu_elementwise tanh", "log_soft_max", "cpu_elementwise element_add"],
        id="an operand that changes in between",
    ),
    pytest.param(
        "tanh %t, %x\nsoft_max %u, %t\nelement_add %y, %t, %u",
        ["cpu_elementwise tanh", "soft_max", "cpu_elementwise element_add"],
        id="a value that something else reads",
    ),
    pytest.param(
        """mat_mul %t, %x, %w
               %pairs = tensor_view %t ty=f32<(2*n)x2>
               %pair = tensor_view %row ty=f32<1x2>
               %repeated = tensor_view %u ty=f32<(2*n)x2>
               %result = tensor_view %y ty=f32<(2*n)x2>
               broadcast %repeated, %pair
               element_add %result, %pairs, %repeated""",
        ["cpu_mat_mul", "cpu_elementwise element_add"],
        id="a broadcast that splits the product's columns",
    ),
]


@pytest.mark.parametrize(("body", "expected"), CASES)
def test_fusion(body, expected):
    assert lowered(body) == expected


def test_a_long_chain_is_cut_into_runs():
    assert len(lowered("copy %y, %x\n" + "tanh %y, %y\n" * 40)) == 2


@pytest.mark.parametrize("mnemonic", ["copy", "relu"])
def test_a_size_that_is_zero_only_by_a_requirement(mnemonic, backend):
    function = ir.parse(
        f"""function f {{
            %x = input f32<0>
            %sizes = input f32<(n)>
            %y = output f32<(n)>
            %t = alloc_activation ty=f32<0>
            tanh %t, %x
            {mnemonic} %y, %t
            dealloc_activation %t
        }}"""
    )
    again = glowpy.compile(glowpy.compile(function).ir, backend)
    assert again.run({"x": [], "sizes": []})["y"].shape == (0,)
