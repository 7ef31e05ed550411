"""Cuts a list of nodes into stages, wherever a shape depends on data."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from glowpy.importer.onnx.registry import operator_of
from glowpy.importer.onnx.source import Node

# No input of these is larger than the result or of another kind. So whatever a shape is made from
# through them is as small as a shape, and a stage can be specialised on that instead.
_SHAPE_ARITHMETIC = {
    "Identity",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "Concat",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Neg",
}


@dataclass
class Part:
    """The nodes of one stage."""

    nodes: dict[Node, None] = field(default_factory=dict)
    fixed: dict[str, None] = field(default_factory=dict)
    """Tensors from outside whose contents decide shapes."""
    decided: set[str] = field(default_factory=set)
    """Tensors whose contents will be known while the stage is built."""


class Splitter:
    """Takes nodes in order. Work on shapes is free, so each stage that needs it repeats it."""

    def __init__(self, constants: Collection[str]) -> None:
        self._constants = constants
        self._position: dict[Node, int] = {}
        self._makers: dict[str, Node] = {}
        self._from_shapes: set[str] = set()
        self._part = Part()

    def add(self, node: Node) -> Iterator[Part]:
        """Yields each part that this node brings to an end."""
        for piece in _with_trimming(node):
            operator = operator_of(piece)
            if deciding := operator.deciding_inputs(piece):
                yield from self._decide(deciding)
            self._part.nodes[piece] = None
            self._position[piece] = len(self._position)
            for name in filter(None, piece.outputs):
                self._makers[name] = piece
            read = piece.dependencies if operator.reads_data else deciding
            if all(map(self._is_static, read)) and not operator.is_random:
                self._from_shapes.update(piece.outputs)

    def _decide(self, names: list[str]) -> Iterator[Part]:
        """Make these tensors' contents known to the part, in a new one if they depend on it."""
        helpers, roots = self._trace(names)
        if any(self._makers.get(root) in self._part.nodes for root in roots):
            yield self.finish()
            helpers, roots = self._trace(names)
        self._part.nodes.update(dict.fromkeys(helpers))
        self._part.fixed.update(dict.fromkeys(roots))
        self._part.decided.update(roots, *(helper.outputs for helper in helpers))

    def finish(self) -> Part:
        part, self._part = self._part, Part()
        part.nodes = dict.fromkeys(sorted(part.nodes, key=self._position.__getitem__))
        return part

    def _is_static(self, name: str) -> bool:
        return name in self._constants or name in self._from_shapes

    def _trace(self, names: Iterable[str]) -> tuple[list[Node], list[str]]:
        """The nodes that give these tensors while a stage is built, and the data they read."""
        helpers, roots, pending, seen = [], [], list(names), set[str]()
        while pending:
            name = pending.pop()
            if name in seen or name in self._constants or name in self._part.decided:
                continue
            seen.add(name)
            maker = self._makers.get(name)
            if maker is None or not (self._is_static(name) or maker.op_type in _SHAPE_ARITHMETIC):
                roots.append(name)
            else:
                helpers.append(maker)
                pending += _data_inputs(maker)
        return helpers, roots


def _data_inputs(node: Node) -> list[str]:
    """The inputs on whose contents the node's results depend."""
    operator = operator_of(node)
    return node.dependencies if operator.reads_data else operator.deciding_inputs(node)


def _with_trimming(node: Node) -> Iterator[Node]:
    """A node whose results' lengths depend on data gives them at full capacity, to be cut later."""
    if (trims := operator_of(node).trims) is None:
        yield node
        return
    axes, count = trims(node.attributes), f"{node.name} (count of {node.outputs[0]})"
    wanted = [*node.outputs, *[""] * len(axes)][: len(axes)]
    padded = [
        f"{n} (padded)" if n and axis is not None else n
        for n, axis in zip(wanted, axes, strict=True)
    ]
    yield replace(node, outputs=[*padded, count])
    for name, full, axis in zip(wanted, padded, axes, strict=True):
        if name != full:
            yield Node("glowpy.Trim", 1, node.name, [full, count], [name], {"axis": axis})
