"""Keeps an activation in 8 bits through the nodes that lie between quantized products."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Set

from glowpy.graph.graph import Graph
from glowpy.ir.generated import ElementAdd, MaxPool, Slice, TensorView, Transpose
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.quantization.layer import CodeTypes, Layer
from glowpy.quantization.matmuls import Product
from glowpy.types.tensors import TensorType

# They only pick elements, so rounding before them gives what rounding after them does.
_PICKERS = (MaxPool, Transpose, Slice, TensorView)


def find_carriers(
    graph: Graph, layers: Collection[Layer], types: CodeTypes, excluded: Set[Instruction]
) -> dict[Instruction, CodeTypes]:
    """Each node that is to read codes, with those of its operands that are codes.

    That pays only if nothing else needs the floats, which then never reach memory.
    """
    readers: defaultdict[Value, set[Instruction]] = defaultdict(set)
    for node in graph.nodes:
        for value in graph.arguments(node):
            readers[value].add(node)
    products = {layer.node: layer.source for layer in layers if isinstance(layer, Product)}
    lasting = graph.lasting()
    carriers: defaultdict[Instruction, dict[Value, TensorType]] = defaultdict(dict)
    for value in set(products.values()) - lasting:
        type, residuals = types[value], readers[value] - products.keys()
        if not all(isinstance(node, ElementAdd) and node not in excluded for node in residuals):
            continue
        for node in residuals:
            carriers[node][value] = type
        while isinstance(picker := graph.producers.get(value), _PICKERS) and picker not in excluded:
            value = picker.src
            if readers[value] != {picker} or value in lasting:
                break
            carriers[picker][value] = type
    return dict(carriers)
