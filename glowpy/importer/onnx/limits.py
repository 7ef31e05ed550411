"""Refuses a model that is too large or too deep, before anything expands it or recurses in it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from glowpy.errors import GlowError
from glowpy.importer.onnx.protos import ModelProto, NodeProto
from glowpy.importer.onnx.walking import subgraphs_of

_MOST_NODES = 1_000_000
MOST_NESTING = 16


def check_limits(model: ModelProto) -> None:
    if (nodes := _Census(model).count(model.graph.node, depth=0)) > _MOST_NODES:
        problem = f"it has {nodes:,} nodes with its functions expanded"
        raise GlowError(f"{problem}, over the limit of {_MOST_NODES:,}")
    for entry in chain(model.opset_import, *(part.opset_import for part in model.functions)):
        if not 0 <= entry.version < 2**31:
            raise GlowError(f"it is damaged: {entry.version} is no version of an opset")


class _Census:
    """A call of one of the model's functions counts with its body, which is one level down."""

    def __init__(self, model: ModelProto) -> None:
        self._bodies = {(each.domain, each.name): each.node for each in model.functions}
        self._counted: dict[tuple[str, str, int], int] = {}

    def count(self, nodes: Iterable[NodeProto], depth: int) -> int:
        return sum(1 + self._count_within(node, depth) for node in nodes)

    def _count_within(self, node: NodeProto, depth: int) -> int:
        if depth > MOST_NESTING:
            problem = f"its subgraphs and functions nest more than {MOST_NESTING} deep"
            raise GlowError(f"{problem}, down to {node.op_type}")
        if (call := (node.domain, node.op_type, depth)) not in self._counted:
            body = self._bodies.get((node.domain, node.op_type))
            self._counted[call] = 0 if body is None else self.count(body, depth + 1)
        inner = (self.count(graph.node, depth + 1) for graph in subgraphs_of(node))
        return self._counted[call] + sum(inner)
