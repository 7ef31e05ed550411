"""Keeps an activation in 8 bits through the nodes that lie between quantized matmuls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Set

from glowpy.graph.graph import Graph
from glowpy.ir.generated import ElementAdd, MaxPool, Slice, TensorView, Transpose
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.quantization.layer import Layer, QuantizedTypes
from glowpy.quantization.matmuls import MatMulLayer
from glowpy.types.tensors import TensorType

# They only select elements, so they commute with quantization.
_SELECTIONS = (MaxPool, Transpose, Slice, TensorView)


def find_propagating_nodes(
    graph: Graph, layers: Collection[Layer], types: QuantizedTypes, excluded: Set[Instruction]
) -> dict[Instruction, QuantizedTypes]:
    """The nodes that are to read quantized operands, with the types of those operands.

    That pays only if nothing else needs the floats, which then never reach memory.
    """
    readers: defaultdict[Value, set[Instruction]] = defaultdict(set)
    for node in graph.nodes:
        for value in graph.arguments(node):
            readers[value].add(node)
    matmuls = {layer.node: layer.source for layer in layers if isinstance(layer, MatMulLayer)}
    lasting = graph.lasting()
    propagating: defaultdict[Instruction, dict[Value, TensorType]] = defaultdict(dict)
    for value in set(matmuls.values()) - lasting:
        type, residuals = types[value], readers[value] - matmuls.keys()
        if not all(isinstance(node, ElementAdd) and node not in excluded for node in residuals):
            continue
        for node in residuals:
            propagating[node][value] = type
        while (
            isinstance(selection := graph.producers.get(value), _SELECTIONS)
            and selection not in excluded
        ):
            value = selection.src
            if readers[value] != {selection} or value in lasting:
                break
            propagating[selection][value] = type
    return dict(propagating)
