"""A file's graphs as plain Python. A compiled model keeps this, to specialise from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from glowpy.support.arrays import Array
from glowpy.types.ports import PortType


@dataclass(frozen=True, eq=False)
class Node:
    op_type: str
    """The operator's name, with its domain in front unless that is the default one."""
    opset: int
    """The opset, or whatever else versions an operator in this format."""
    name: str
    inputs: Sequence[str]
    """An empty name stands for an optional input that is left out."""
    outputs: Sequence[str]
    """An empty name stands for one that nobody wants. A Split still makes that part."""
    attributes: Mapping[str, Any]

    @property
    def subgraphs(self) -> list[SourceGraph]:
        return [value for value in self.attributes.values() if isinstance(value, SourceGraph)]

    @cached_property
    def dependencies(self) -> list[str]:
        """Its inputs, and what its subgraphs take from outside themselves."""
        names = list(filter(None, self.inputs))
        for value in self.attributes.values():
            if isinstance(value, SourceGraph):
                names += filter(None, value.captured)
        return names

    def __str__(self) -> str:
        return f"{self.op_type} {self.name!r} (opset {self.opset})"


@dataclass(frozen=True, eq=False)
class SourceGraph:
    name: str
    inputs: Mapping[str, PortType | None]
    overridable: Mapping[str, PortType]
    """The constants that are declared as inputs too."""
    constants: Mapping[str, Array]
    nodes: Sequence[Node]
    """Every node comes after those that it depends on."""
    outputs: Sequence[str]
    output_types: Sequence[PortType | None]
    updates: Sequence[str] = ()
    """The new values of its state, which are computed though no output needs them."""

    @cached_property
    def captured(self) -> list[str]:
        """The names that it uses and does not define."""
        defined = {*self.inputs, *self.constants, *(n for node in self.nodes for n in node.outputs)}
        used = [*(name for node in self.nodes for name in node.dependencies), *self.outputs]
        return [name for name in dict.fromkeys(used) if name not in defined]

    def without_last_copies(self) -> SourceGraph:
        """A branch or a body may hand on a value that it was given, where ONNX makes it copy."""
        sources: dict[str, str] = {}
        for node in self.nodes:
            if node.op_type == "Identity":
                sources[node.outputs[0]] = sources.get(node.inputs[0], node.inputs[0])
        return replace(self, outputs=[sources.get(name, name) for name in self.outputs])

    def pruned(self) -> SourceGraph:
        """The graph without the nodes that no output needs."""
        live, kept = {*self.outputs, *self.updates}, []
        for node in reversed(self.nodes):
            if not live.isdisjoint(node.outputs):
                live.update(node.dependencies)
                kept.append(node)
        return replace(self, nodes=kept[::-1])
