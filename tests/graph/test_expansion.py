"""Rules that replace an instruction by nodes."""

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.graph.lowering.expansion import expand


@pytest.mark.parametrize("operands", ["%y, %x", "%y, %y"])
def test_a_rule_may_answer_with_a_constant(operands):
    function = ir.parse(
        f"""function f {{
            %x = input f32<2>
            %y = output f32<2>
            copy %y, %x
            relu {operands}
        }}"""
    )
    answer = np.float32([3, 4])
    expand(function, lambda g, op: g.constant("c", answer) if op.mnemonic == "relu" else None)
    np.testing.assert_array_equal(glowpy.compile(function).run({"x": [1, 2]})["y"], answer)


def test_a_node_with_a_list_of_results_is_rebuilt():
    function = ir.parse(
        """function f {
            %a = input f32<1x2>
            %b = input f32<1x2>
            %grad = input f32<1x1>
            %da = output f32<1x2>
            %db = output f32<1x2>
        }"""
    )
    (a, b, grad), grads = function.inputs, function.outputs
    ir.Builder(function).batched_pairwise_dot_product_grad(
        dest_grad=grad, input_grads=grads, inputs=[a, b], num_inputs=2, vector_size=2
    )
    assert expand(function, lambda g, op: g.rebuild(op, {a: b, b: a}, a.type, b.type))
    results = glowpy.compile(function).run({"a": [[1, 2]], "b": [[3, 4]], "grad": [[2]]})
    assert [array.tolist() for array in results.values()] == [[[2, 4]], [[6, 8]]]
