"""Convolutions and matmuls of an activation with constant weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.generated import Convolution, Convolution3D, ConvTranspose, FullyConnected, MatMul
from glowpy.ir.value import Value
from glowpy.quantization.layer import Layer, QuantizedTypes, duplicate, fake_quantize
from glowpy.quantization.weights import Weights, is_weight

# Each row: the instruction, its activation, its weights, and their axis of output channels.
_FORMS = [
    (Convolution, "src", "filter", 0),
    (Convolution3D, "src", "filter", 0),
    (ConvTranspose, "src", "filter", 0),
    (FullyConnected, "src", "weights", 1),
    (MatMul, "lhs", "rhs", 1),
    (MatMul, "rhs", "lhs", 0),
]


@dataclass(frozen=True, eq=False)
class MatMulLayer(Layer):
    source: Value
    factor: Value
    channel_axis: int
    weights: Weights

    @property
    def activations(self) -> Sequence[Value]:
        return [self.source]

    def quantized(self, g: Builder, types: QuantizedTypes) -> Value:
        operands = {
            self.source: fake_quantize(g, self.source, types),
            self.factor: self.weights.dequantized(g, self.factor, self.channel_axis),
        }
        return duplicate(g, self.node, operands)


def find_matmuls(graph: Graph, weights: Weights) -> Iterator[Layer]:
    for node in graph.nodes:
        for op, source, factor, axis in _FORMS:
            if isinstance(node, op) and is_weight(getattr(node, factor)):
                yield MatMulLayer(node, getattr(node, source), getattr(node, factor), axis, weights)
                break
