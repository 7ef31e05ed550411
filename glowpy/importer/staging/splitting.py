"""Cuts a list of nodes into stages, wherever a shape depends on what only kernels can compute."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from glowpy.importer.staging.nodes import Node
from glowpy.importer.staging.signatures import Operator
from glowpy.runtime.program import Role, Use
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

_FOLLOWED_KINDS = (ElemKind.FLOAT32, ElemKind.FLOAT64, ElemKind.INT32, ElemKind.INT64)
_MOST_FED_NUMBERS = 16


class Dialect(NamedTuple):
    """What staging must know of a format's operators."""

    operator_of: Callable[[Node], Operator]
    shape_arithmetic: Collection[str]
    """No input of these is larger than the result or of another kind. So whatever a shape is made
    from through them is as small as a shape, and a stage can be specialised on that instead."""
    is_followed: Callable[[Node, list[str], bool], bool]
    """Whether `shape_values` can tell a node's results, given the inputs that are symbolic and
    whether they are fed. It must then leave no guards, which fed numbers would keep breaking."""


@dataclass
class Part:
    """The nodes of one stage."""

    nodes: dict[Node, None] = field(default_factory=dict)
    fixed: dict[str, Use] = field(default_factory=dict)
    """Tensors from outside whose contents decide shapes."""
    decided: dict[str, Role] = field(default_factory=dict)
    """Tensors whose contents will be known while the stage is built."""


class Splitter:
    """Splits nodes, in order, into stages. Shape arithmetic is repeated in each that needs it."""

    def __init__(
        self,
        dialect: Dialect,
        constants: Collection[str],
        fed: Mapping[str, TensorType],
        shapes_vary: bool,
    ) -> None:
        """`shapes_vary` says whether those of the first stage may differ between calls."""
        self._dialect, self._operator_of = dialect, dialect.operator_of
        self._constants, self._shapes_vary = constants, shapes_vary
        self._position: dict[Node, int] = {}
        self._producers: dict[str, Node] = {}
        self._from_shapes: set[str] = set()
        self._varying: set[str] = set()
        """Those of `_from_shapes` that may differ between calls."""
        self._from_feeds = {name for name, type in fed.items() if _is_a_few_numbers(type)}
        self._part = Part()

    def add(self, node: Node) -> Iterator[Part]:
        """Yields each part that this node brings to an end."""
        for piece in _with_counting(node, self._operator_of(node)):
            yield from self._decide(piece)
            self._part.nodes[piece] = None
            self._position[piece] = len(self._position)
            for name in filter(None, piece.outputs):
                self._producers[name] = piece
            if not self._operator_of(piece).is_random:
                self._classify(piece)

    def _classify(self, node: Node) -> None:
        """Note its results if they can be known while a stage is built."""
        read = self._data_inputs(node)
        if not all(name in self._from_feeds or self._is_static(name) for name in read):
            return
        unknown = [name for name in read if name in self._from_feeds or name in self._varying]
        if not self._from_feeds.isdisjoint(read):
            if self._is_followed(node, unknown, is_fed=True):
                self._from_feeds.update(node.outputs)
        elif not unknown or self._is_followed(node, unknown, is_fed=False):
            self._from_shapes.update(node.outputs)
            # The length of a shape is a rank.
            measures = not all(map(self._is_static, node.dependencies))
            if unknown or (measures and self._shapes_vary):
                self._varying.update(node.outputs)

    def _decide(self, node: Node) -> Iterator[Part]:
        """Trace what decides the node's shapes, and start a new part if this one computes that."""
        deciding = self._operator_of(node).deciding_inputs(node)
        roots = (root for name, role in deciding for root in self._trace(name, role)[1])
        if any(self._producers.get(root) in self._part.nodes for root in roots):
            yield self.finish()
        for name, role in deciding:
            helpers, read = self._trace(name, role)
            self._part.nodes.update(dict.fromkeys(helpers))
            self._part.fixed.update(dict.fromkeys(read, Use(role, str(node))))
            made = (output for helper in helpers for output in helper.outputs)
            self._part.decided.update(dict.fromkeys((*read, *made), role))

    def finish(self) -> Part:
        part, self._part, self._shapes_vary = self._part, Part(), True
        part.nodes = dict.fromkeys(sorted(part.nodes, key=self._position.__getitem__))
        return part

    def _is_static(self, name: str) -> bool:
        return name in self._constants or name in self._from_shapes

    def _trace(self, wanted: str, role: Role) -> tuple[list[Node], list[str]]:
        """The nodes that give this tensor while a stage is built, and the data that they read."""
        helpers, roots, pending, seen = [], [], [wanted], set[str]()
        while pending:
            name = pending.pop()
            if name in seen or name in self._constants or self._part.decided.get(name, -1) >= role:
                continue
            seen.add(name)
            producer, is_known = (
                self._producers.get(name),
                self._is_static(name) or name in self._from_feeds,
            )
            if producer is None or not (
                is_known or producer.op_type in self._dialect.shape_arithmetic
            ):
                roots.append(name)
            else:
                helpers.append(producer)
                pending += self._data_inputs(producer)
        return helpers, roots

    def _is_followed(self, node: Node, unknown: list[str], is_fed: bool) -> bool:
        if any(name in unknown for name, _ in self._operator_of(node).deciding_inputs(node)):
            return False  # Not even the number of its results' elements would be known.
        return self._dialect.is_followed(node, unknown, is_fed)

    def _data_inputs(self, node: Node) -> list[str]:
        """The inputs on whose contents the node's results depend."""
        if (operator := self._operator_of(node)).reads_data:
            return node.dependencies
        return [name for name, _ in operator.deciding_inputs(node)]


def _is_a_few_numbers(type: TensorType) -> bool:
    is_small = isinstance(type.size, int) and type.size <= _MOST_FED_NUMBERS
    return is_small and type.kind in _FOLLOWED_KINDS


def _with_counting(node: Node, operator: Operator) -> Iterator[Node]:
    """A node whose results' lengths depend on data gives a count, for a later stage to bind."""
    if not (operator.trims or operator.selects):
        yield node
        return
    count = f"{node.name} (count of {node.outputs[0]})"
    if operator.selects:
        flags = f"{node.name} (flags of {node.outputs[0]})"
        yield replace(node, outputs=[flags, count])
        yield replace(node, op_type=operator.selects, inputs=[flags, count, *node.inputs])
        return
    assert operator.trims
    axes = operator.trims(node.attributes)
    wanted = [*node.outputs, *[""] * len(axes)][: len(axes)]
    padded = [
        f"{n} (padded)" if n and axis is not None else n
        for n, axis in zip(wanted, axes, strict=True)
    ]
    yield replace(node, outputs=[*padded, count])
    for name, full, axis in zip(wanted, padded, axes, strict=True):
        if name != full:
            yield Node("glowpy.Trim", 1, node.name, [full, count], [name], {"axis": axis})
