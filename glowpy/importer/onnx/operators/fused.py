"""The activations, matmuls and convolutions that ONNX Runtime's optimizers write."""

from __future__ import annotations

from typing import Annotated

from glowpy.errors import GlowError
from glowpy.importer.decompositions.sliding import AUTO_PADS
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.matrix import gemm, mat_mul
from glowpy.importer.onnx.operators.windows import conv
from glowpy.importer.onnx.registry import Floats, Ints, imports, operator_of
from glowpy.importer.staging.nodes import Node
from glowpy.ir.value import Value

_ACTIVATION_OPSET = 22
_ACTIVATIONS = (
    *("Elu", "HardSigmoid", "LeakyRelu", "Relu", "Selu"),
    *("Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"),
)
# Each with the attributes that `activation_params` lists.
_CONV_ACTIVATIONS = {
    "Clip": ("min", "max"),
    "HardSigmoid": ("alpha", "beta"),
    "HardSwish": (),
    "LeakyRelu": ("alpha",),
    "Relu": (),
    "Sigmoid": (),
    "Tanh": (),
}


@imports("com.microsoft.Gelu")
def gelu(g: OnnxBuilder, x: Value) -> Value:
    return g.gelu(x)


@imports("com.microsoft.BiasGelu")
def bias_gelu(g: OnnxBuilder, x: Value, bias: Value) -> Value:
    return g.gelu(g.add(x, bias))


@imports("com.microsoft.FastGelu")
def fast_gelu(g: OnnxBuilder, x: Value, bias: Value | None = None) -> Value:
    return g.gelu(x if bias is None else g.add(x, bias), approximate=True)


@imports("com.microsoft.QuickGelu")
def quick_gelu(g: OnnxBuilder, x: Value, *, alpha: float = 1.702) -> Value:
    return g.element_mul(x, g.sigmoid(g.element_mul(x, g.full_like(x, alpha))))


@imports("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul")
def fused_mat_mul(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
    trans_batch_a: bool = False,
    trans_batch_b: bool = False,
) -> Value:
    if (trans_batch_a or trans_batch_b) and not 3 <= a.type.rank == b.type.rank:
        raise GlowError(f"transposing a batch needs one rank of 3 or more: {a.type}, {b.type}")
    a, b = _transposed(g, a, trans_a, trans_batch_a), _transposed(g, b, trans_b, trans_batch_b)
    product = mat_mul(g, a, b)
    return g.element_mul(product, g.full_like(product, alpha))


def _transposed(g: OnnxBuilder, x: Value, swaps_matrix: bool, has_rows_first: bool) -> Value:
    axes = list(range(x.type.rank))
    if has_rows_first:
        axes = [*axes[1:-1], axes[0], axes[-1]]
    if swaps_matrix:
        axes[-2:] = reversed(axes[-2:])
    return g.transpose(x, shuffle=axes)


@imports("com.microsoft.FusedGemm")
def fused_gemm(
    g: OnnxBuilder,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    trans_a: bool = False,
    trans_b: bool = False,
    activation: Annotated[str, _ACTIVATIONS],
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
) -> Value:
    product = gemm(g, a, b, c, alpha=alpha, beta=beta, trans_a=trans_a, trans_b=trans_b)
    given = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    attributes = {name: number for name, number in given.items() if number is not None}
    return _activated(g, product, activation, attributes)


@imports("com.microsoft.FusedConv")
def fused_conv(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    b: Value | None = None,
    z: Value | None = None,
    *,
    activation: Annotated[str, _CONV_ACTIVATIONS] = "",
    activation_params: Floats = (),
    auto_pad: Annotated[str, AUTO_PADS] = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """Z is added before the activation."""
    y = conv(
        g,
        x,
        w,
        b,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    y = y if z is None else g.element_add(y, z)
    names = _CONV_ACTIVATIONS.get(activation, ())
    if len(activation_params) != len(names):
        raise GlowError(f"activation_params needs {len(names)} entries for {activation!r}")
    attributes = dict(zip(names, activation_params, strict=True))
    if activation == "Clip":
        return g.clip(y, min=attributes["min"], max=attributes["max"])
    return _activated(g, y, activation, attributes) if activation else y


def _activated(g: OnnxBuilder, x: Value, op_type: str, attributes: dict[str, float]) -> Value:
    """Apply the fused activation through that operator's own importer."""
    node = Node(op_type, _ACTIVATION_OPSET, g.origin, [x.name], [g.origin], attributes)
    operator = operator_of(node)
    operator.check(node)
    result: Value = operator.function(g, x, **attributes)
    return result
