"""Builds the graph in which chosen layers are quantized."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Set
from dataclasses import dataclass
from functools import partial

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.graph.passes import movement
from glowpy.graph.rewriting import rewrite_graph
from glowpy.ir.generated import Copy
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.quantization.layer import Layer, QuantizedTypes, duplicate, fake_quantize
from glowpy.quantization.propagation import find_propagating_nodes

Substitute = Callable[[Builder], Value]


@dataclass(frozen=True)
class Plan:
    """A float graph, and all that is needed to quantize any of its layers."""

    graph: Graph
    layers: tuple[Layer, ...]
    """The layers that are not excluded."""
    types: QuantizedTypes
    excluded: Set[Instruction]

    def graph_with(self, chosen: Collection[Layer]) -> Graph:
        propagating = find_propagating_nodes(self.graph, chosen, self.types, self.excluded)
        propagated = {
            node: partial(_with_quantized_inputs, node, types)
            for node, types in propagating.items()
        }
        quantized = {layer.node: partial(layer.quantized, types=self.types) for layer in chosen}
        return substituted(self.graph, {**propagated, **quantized})


def _with_quantized_inputs(node: Instruction, types: QuantizedTypes, g: Builder) -> Value:
    operands = {value: fake_quantize(g, value, types) for value in node.reads if value in types}
    return duplicate(g, node, operands)


def substituted(graph: Graph, substitutes: Mapping[Instruction, Substitute]) -> Graph:
    """A copy in which these nodes' results are built anew, from the values of the original."""
    g = Builder(graph.clone())
    g.graph.set_nodes([])
    for node in graph.nodes:
        if node in substitutes:
            g.origin = node.name
            value = substitutes[node](g)
            # The copy keeps the old value defined until `rewrite_graph` has replaced it.
            value.name, node = node.results[0].name, Copy(node.results[0], value, name=node.name)
        g.add_node(node)
    rewrite_graph(g.graph, movement.RULES)
    return g.graph
