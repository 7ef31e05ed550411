"""Prints loop IR for people to read."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator

from glowpy.types.dims import Dim
from glowpy_backends.loops import nodes
from glowpy_backends.loops.nodes import Expr, Node, Stmt, post_order

_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^"}


def format_node(node: Node) -> str:
    return "\n".join(_lines(node))


def _name(name: str) -> str:
    """A symbol may have any name, even one that reads as an expression."""
    return name if name.isidentifier() else json.dumps(name)


def _index(dim: Dim) -> str:
    return str(dim) if isinstance(dim, int) else f"{{{dim}}}"


def _indented(node: Node) -> list[str]:
    return [f"  {line}" for line in _lines(node)]


def _lines(node: Node) -> Iterator[str]:
    if isinstance(node, nodes.Block):
        for statement in node.statements:
            is_nested = isinstance(statement, nodes.Block)
            yield from ["block:", *_indented(statement)] if is_nested else _lines(statement)
        return
    text = _Expressions(node)
    match node:
        case nodes.Kernel():
            parameters = ", ".join(f"{text(p)}: {p.type}" for p in node.parameters)
            items = f"{text(node.begin)}..{text(node.end)} on {text(node.worker)}"
            line = f"kernel {_name(node.name)}({parameters}) for {items}:"
        case nodes.For():
            unroll = f" unroll {node.unroll}" if node.unroll != 1 else ""
            bounds = f"{_index(node.begin)}..{_index(node.end)}"
            line = f"for {text(node.variable)} in {bounds}{unroll}:"
        case nodes.If():
            line = f"if {text(node.condition)}:"
        case nodes.Let():
            line = f"{text(node.variable)}: {node.variable.type} = {text(node.value)}"
        case nodes.Allocate():
            line = f"{text(node.variable)} = allocate {node.count} of {node.element}"
        case nodes.Store():
            mask = "" if node.mask is None else f" where {text(node.mask)}"
            line = f"[{text(node.address)}] = {text(node.value)}{mask}"
        case nodes.Require():
            line = f"require {text(node.condition)} else return {node.status}"
        case nodes.Call():
            line = f"call {_name(node.name)}({', '.join(map(text, node.arguments))})"
        case _:
            assert isinstance(node, Expr)
            line = text(node)
    yield from (*text.definitions, line)
    for number, body in enumerate(child for child in node.children() if isinstance(child, Stmt)):
        if indented := _indented(body):
            yield from ["else:"] * number + indented


class _Expressions:
    """Prints the expressions of one statement, and gives a name to those that recur."""

    def __init__(self, root: Node) -> None:
        self.definitions: list[str] = []
        self._texts: dict[Node, str] = {}
        operands = [child for child in root.children() if isinstance(child, Expr)]
        below = post_order(*([root] if isinstance(root, Expr) else operands))
        uses = Counter(child for node in {root, *below} for child in node.children())
        for node in below:
            assert isinstance(node, Expr)
            self._texts[node] = text = self._text(node)
            if uses[node] > 1 and node.children():
                self._texts[node] = name = f"${len(self.definitions)}"
                self.definitions.append(f"{name} = {text}")

    def __call__(self, node: Expr) -> str:
        return self._texts[node]

    def _text(self, node: Expr) -> str:
        match node:
            case nodes.Constant(type, value):
                return str(value) if str(type) == "i64" else f"{type}({value})"
            case nodes.Variable(_, name):
                return _name(name)
            case nodes.Index(_, dim):
                return _index(dim)
            case nodes.Compare(_, op, lhs, rhs):
                return f"({self(lhs)} {op} {self(rhs)})"
            case nodes.Binary(_, op, lhs, rhs) if op in _INFIX:
                return f"({self(lhs)} {_INFIX[op]} {self(rhs)})"
            case nodes.Address(_, pointer, offset):
                return f"{self(pointer)} @ {_index(offset)}"
        _, *fields = node.fields
        arguments = ", ".join(self._field(field) for field in fields if field is not None)
        return f"{node.__class__.__name__.lower()}.{node.type}({arguments})"

    def _field(self, field: object) -> str:
        if isinstance(field, tuple):
            return f"[{', '.join(map(self._field, field))}]"
        return self(field) if isinstance(field, Expr) else str(field)
