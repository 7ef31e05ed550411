"""A layer: the group of nodes that is quantized, or left in float, as one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from glowpy.graph.builder import Builder
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType

QuantizedTypes = Mapping[Value, TensorType]
"""For each activation, the scalar type that holds its dtype, scale and zero point."""


@dataclass(frozen=True, eq=False)
class Layer(ABC):
    node: Instruction
    """The node that gives the layer's result."""

    @property
    def result(self) -> Value:
        return self.node.results[0]

    @property
    def name(self) -> str:
        return self.node.name or self.result.name

    @property
    def nodes(self) -> Sequence[Instruction]:
        """The nodes that its quantized form replaces."""
        return [self.node]

    @property
    def activations(self) -> Sequence[Value]:
        """The activations that it quantizes, each of which needs a calibrated range."""
        return []

    @abstractmethod
    def quantized(self, g: Builder, types: QuantizedTypes) -> Value:
        """Build the layer's quantized form, and return its dequantized result."""


def quantize_value(g: Builder, value: Value, types: QuantizedTypes) -> Value:
    return g.quantize(value, types[value].with_shape(value.type.shape))


def fake_quantize(g: Builder, value: Value, types: QuantizedTypes) -> Value:
    """A quantize and dequantize pair, which the compiler folds into the nodes on either side."""
    return g.dequantize(quantize_value(g, value, types), value.type)


def duplicate(g: Builder, node: Instruction, operands: Mapping[Value, Value]) -> Value:
    """Add a copy of `node` with other operands of the same types, and return its result."""
    twin = node.clone({**operands, **{result: replace(result) for result in node.results}})
    return g.add_node(twin)[0]
