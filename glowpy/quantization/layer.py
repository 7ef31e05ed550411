"""The unit that is quantized, measured, and kept in float."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from glowpy.graph.builder import Builder
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType

CodeTypes = Mapping[Value, TensorType]
"""For each activation, the scalar type of its codes."""


@dataclass(frozen=True, eq=False)
class Layer(ABC):
    node: Instruction
    """The one that gives the layer's result."""

    @property
    def result(self) -> Value:
        return self.node.results[0]

    @property
    def name(self) -> str:
        return self.node.name or self.result.name

    @property
    def nodes(self) -> Sequence[Instruction]:
        """All that it replaces."""
        return [self.node]

    @property
    def activations(self) -> Sequence[Value]:
        """Those that it holds as codes, and so needs a range for."""
        return []

    @abstractmethod
    def quantized(self, g: Builder, types: CodeTypes) -> Value:
        """Compute the float result again, by way of codes."""


def codes_of(g: Builder, value: Value, types: CodeTypes) -> Value:
    return g.quantize(value, types[value].with_shape(value.type.shape))


def rounded(g: Builder, value: Value, types: CodeTypes) -> Value:
    """A quantize and dequantize pair, which the compiler folds into the nodes on either side."""
    return g.dequantize(codes_of(g, value, types), value.type)


def repeated(g: Builder, node: Instruction, operands: Mapping[Value, Value]) -> Value:
    """The result of another such node, which reads other values of the same types."""
    twin = node.clone({**operands, **{result: replace(result) for result in node.results}})
    return g.add_node(twin)[0]
