"""Gradients of elementwise instructions. At a kink they follow PyTorch."""

from __future__ import annotations

import math
from collections.abc import Callable

from glowpy.graph.builder import Builder
from glowpy.graph.lowering.quantization import expand_dequantize, expand_quantize
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient, through


def _sqrt(x: Term) -> Term:
    return x.apply(x.g.element_sqrt)


def _exp(x: Term) -> Term:
    return x.apply(x.g.element_exp)


# Each takes the result's gradient d, the operand x and the result y.
_UNARY: dict[type[Instruction], Callable[[Term, Term, Term], Term]] = {
    ops.ElementAbs: lambda d, x, y: d * x.apply(x.g.element_sign),
    ops.ElementSqrt: lambda d, x, y: d / (y * 2),
    ops.ElementRsqrt: lambda d, x, y: d * y * y * y * -0.5,
    ops.ElementReciprocal: lambda d, x, y: -d * y * y,
    ops.ElementExp: lambda d, x, y: d * y,
    ops.ElementExpm1: lambda d, x, y: d * _exp(x),
    ops.ElementLog: lambda d, x, y: d / x,
    ops.ElementLog1p: lambda d, x, y: d / (x + 1),
    ops.ElementErf: lambda d, x, y: d * _exp(-x * x) * (2 / math.sqrt(math.pi)),
    ops.ElementSin: lambda d, x, y: d * x.apply(x.g.element_cos),
    ops.ElementCos: lambda d, x, y: -d * x.apply(x.g.element_sin),
    ops.ElementTan: lambda d, x, y: d * (y * y + 1),
    ops.ElementAsin: lambda d, x, y: d / _sqrt(1 - x * x),
    ops.ElementAcos: lambda d, x, y: -d / _sqrt(1 - x * x),
    ops.ElementAtan: lambda d, x, y: d / (x * x + 1),
    ops.ElementSinh: lambda d, x, y: d * x.apply(x.g.element_cosh),
    ops.ElementCosh: lambda d, x, y: d * x.apply(x.g.element_sinh),
    ops.ElementAsinh: lambda d, x, y: d / _sqrt(x * x + 1),
    ops.ElementAcosh: lambda d, x, y: d / _sqrt(x * x - 1),
    ops.ElementAtanh: lambda d, x, y: d / (1 - x * x),
    ops.Tanh: lambda d, x, y: d * (1 - y * y),
    ops.Sigmoid: lambda d, x, y: d * y * (1 - y),
    ops.SoftPlus: lambda d, x, y: d * x.apply(x.g.sigmoid),
}


def _share_of_larger(d: Term, own: Term, rival: Term) -> Term:
    return (d * 0.5).where(own.equals(rival), d.where(own > rival, 0))


def _of_power(d: Term, a: Term, b: Term, y: Term) -> tuple[Term, Term]:
    """Where the formulas would give 0 times infinity, the power does not vary."""
    of_base, of_exponent = d * b * a ** (b - 1), d * y * a.apply(a.g.element_log)
    return of_base.where(abs(b) > 0, 0), of_exponent.where(abs(a) > 0, 0)


# Each takes the result's gradient d, the operands a and b, and the result y.
_BINARY: dict[type[Instruction], Callable[[Term, Term, Term, Term], tuple[Term, Term]]] = {
    ops.ElementAdd: lambda d, a, b, y: (d, d),
    ops.ElementSub: lambda d, a, b, y: (d, -d),
    ops.ElementMul: lambda d, a, b, y: (d * b, d * a),
    ops.ElementDiv: lambda d, a, b, y: (d / b, -d * y / b),
    ops.ElementFmod: lambda d, a, b, y: (d, -d * ((a - y) / b).apply(d.g.element_round)),
    ops.ElementMax: lambda d, a, b, y: (_share_of_larger(d, a, b), _share_of_larger(d, b, a)),
    ops.ElementMin: lambda d, a, b, y: (_share_of_larger(d, b, a), _share_of_larger(d, a, b)),
    ops.ElementPow: _of_power,
    ops.ElementAtan2: lambda d, a, b, y: (d * b / (a * a + b * b), -d * a / (a * a + b * b)),
}


@gradient(*_UNARY)
def unary(g: Builder, node: Instruction, grad: Value) -> Gradients:
    """A branch that was not chosen passes nothing, even where it overflowed, as in ONNX's Elu."""
    d, x, y = (Term(g, value) for value in (grad, *node.reads, *node.results))
    return [d.where(d.equals(0), _UNARY[type(node)](d, x, y)).value]


@gradient(*_BINARY)
def binary(g: Builder, node: Instruction, grad: Value) -> Gradients:
    terms = (Term(g, value) for value in (grad, *node.reads, *node.results))
    return [share.value for share in _BINARY[type(node)](*terms)]


@gradient(ops.ElementSign, ops.ElementFloor, ops.ElementCeil, ops.ElementTruncate, ops.ElementRound)
def step_function(g: Builder, node: Instruction, grad: Value) -> Gradients:
    return []


@gradient(ops.Copy)
def copy(g: Builder, node: ops.Copy, grad: Value) -> Gradients:
    return [grad]


@gradient(ops.ElementNeg)
def negation(g: Builder, node: ops.ElementNeg, grad: Value) -> Gradients:
    return [g.element_neg(grad)]


@gradient(ops.Relu)
def relu(g: Builder, node: ops.Relu, grad: Value) -> Gradients:
    return [g.relu_grad(node.dest, grad)]


@gradient(ops.ReluGrad)
def relu_grad(g: Builder, node: ops.ReluGrad, grad: Value) -> Gradients:
    return [None, g.relu_grad(node.dest, grad)]


@gradient(ops.LeakyRelu)
def leaky_relu(g: Builder, node: ops.LeakyRelu, grad: Value) -> Gradients:
    d = Term(g, grad)
    return [d.where(Term(g, node.src) > 0, d * node.alpha).value]


@gradient(ops.Clip)
def clip(g: Builder, node: ops.Clip, grad: Value) -> Gradients:
    return [Term(g, grad).where(Term(g, node.src).is_within(node.min, node.max), 0).value]


@gradient(ops.Gelu)
def gelu(g: Builder, node: ops.Gelu, grad: Value) -> Gradients:
    """The result is `x * gate(x)`."""
    x = Term(g, node.src)
    if node.approximate:
        scale, cubic = math.sqrt(8 / math.pi), 0.044715
        gate = (x * (x * x * cubic + 1) * scale).apply(g.sigmoid)
        slope = gate * (1 - gate) * (x * x * (3 * cubic) + 1) * scale
    else:
        gate = ((x * math.sqrt(0.5)).apply(g.element_erf) + 1) * 0.5
        slope = _exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
    return [(Term(g, grad) * (gate + x * slope)).value]


@gradient(ops.ElementSelect)
def select(g: Builder, node: ops.ElementSelect, grad: Value) -> Gradients:
    zeros = g.full_like(grad, 0)
    return [
        None,
        g.element_select(node.cond, grad, zeros),
        g.element_select(node.cond, zeros, grad),
    ]


@gradient(ops.ConvertTo)
def convert(g: Builder, node: ops.ConvertTo, grad: Value) -> Gradients:
    return [g.convert_to(grad, node.input.type)]


@gradient(ops.QuantizeLinear, ops.DequantizeLinear)
def quantization(
    g: Builder, node: ops.QuantizeLinear | ops.DequantizeLinear, grad: Value
) -> Gradients:
    def expanded(*operands: Value) -> Value:
        op = node.clone(**dict(zip(("src", "scale", "zero_point"), operands, strict=False)))
        if isinstance(op, ops.QuantizeLinear):
            return expand_quantize(g, op)
        return expand_dequantize(g, op)

    return through(g, expanded, node.reads, grad)


@gradient(ops.BatchedAdd)
def batched_add(g: Builder, node: ops.BatchedAdd, grad: Value) -> Gradients:
    return [grad, g.batched_reduce_add(grad, axis=0)]
