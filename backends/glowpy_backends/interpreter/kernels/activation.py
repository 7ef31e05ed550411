"""Activations."""

from __future__ import annotations

import math

from glowpy.ir import generated as ops
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar, elementwise, larger, smaller
from glowpy_backends.interpreter.registry import kernel

elementwise(ops.Tanh)(math.tanh)


@elementwise(ops.Relu)
def relu(x: Scalar) -> Scalar:
    return larger(x, type(x)(0))


@kernel(ops.ReluGrad)
def relu_grad(dest: Array, dest_grad: Array, src_grad: Array) -> None:
    for i in range(src_grad.size):
        src_grad[i] = dest_grad[i] if dest[i] > 0 else 0


@kernel(ops.LeakyRelu)
def leaky_relu(dest: Array, src: Array, alpha: float) -> None:
    for i in range(dest.size):
        dest[i] = src[i] if src[i] >= 0 else alpha * src[i]


@kernel(ops.Clip)
def clip(dest: Array, src: Array, min: float, max: float) -> None:
    for i in range(dest.size):
        dest[i] = smaller(larger(src[i], min), max)


@elementwise(ops.Sigmoid)
def sigmoid(x: Scalar) -> Scalar:
    return 1 / (1 + math.exp(-x))


@elementwise(ops.SoftPlus)
def soft_plus(x: Scalar) -> Scalar:
    return larger(x, 0.0) + math.log1p(math.exp(-abs(x)))


@elementwise(ops.Gelu)
def gelu(x: Scalar) -> Scalar:
    return x * 0.5 * math.erfc(-x / math.sqrt(2))


@elementwise(ops.Gelu, when=lambda op: op.approximate)
def approximate_gelu(x: Scalar) -> Scalar:
    return x * 0.5 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
