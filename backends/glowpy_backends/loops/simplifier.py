"""Folds constants, drops identities, decides branches and unrolls short loops."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from glowpy.types import dims
from glowpy_backends.loops import folding
from glowpy_backends.loops.expressions import index
from glowpy_backends.loops.nodes import (
    Address,
    Binary,
    Block,
    Broadcast,
    Cast,
    Compare,
    Constant,
    For,
    If,
    Index,
    Let,
    Load,
    Node,
    Ramp,
    Select,
    Stmt,
    Store,
    Unary,
    Variable,
)
from glowpy_backends.loops.types import I64

N = TypeVar("N", bound=Node)

_EMPTY = Block(())
# `x op value` is `x`. Adding 0.0 is not here, since it would turn -0.0 into 0.0.
_RIGHT_IDENTITIES = {"mul": 1, "div": 1}
_INTEGER_RIGHT_IDENTITIES = _RIGHT_IDENTITIES | dict.fromkeys(
    ("add", "sub", "or", "xor", "shl", "shr"), 0
)


def simplify(node: N) -> Any:
    return _Simplifier({})(node)


class _Simplifier:
    """Works from the leaves up, given the index variables whose values are known."""

    def __init__(self, known: Mapping[str, int]) -> None:
        self._known = known
        self._done: dict[Node, Node] = {}

    def __call__(self, node: Node) -> Any:
        if node not in self._done:
            self._done[node] = self._simplified(node)
        return self._done[node]

    def _simplified(self, node: Node) -> Node:
        match node:
            case Index():
                return index(dims.substitute(node.dim, self._known))
            case Variable() if node.name in self._known:
                return index(self._known[node.name])
            case Block():
                return self._block(node)
            case For():
                return self._loop(node)
            case If() if isinstance(condition := self(node.condition), Constant):
                branch: Node = self(node.if_true if condition.value else node.if_false)
                return branch
        return _rewritten(node.map(self))

    def _knowing(self, variable: Variable, value: float) -> _Simplifier:
        return _Simplifier({**self._known, variable.name: int(value)})

    def _block(self, block: Block) -> Stmt:
        simplifier = self
        statements: list[Stmt] = []
        for statement in block.statements:
            match simplifier(statement):
                case Let(variable, Constant(value=value)) if variable.type == I64:
                    simplifier = simplifier._knowing(variable, value)
                case Block(inner):
                    statements += inner
                case other:
                    statements.append(other)
        return Block(tuple(statements))

    def _loop(self, loop: For) -> Stmt:
        begin, end = self(loop.begin), self(loop.end)
        if isinstance(begin, Constant) and isinstance(end, Constant):
            values = range(int(begin.value), int(end.value))
            if len(values) <= loop.unroll:
                copies = (self._knowing(loop.variable, value)(loop.body) for value in values)
                return Block(tuple(s for copy in copies for s in _statements(copy)))
        body = self(loop.body)
        return _EMPTY if body is _EMPTY else For(loop.variable, begin, end, loop.unroll, body)


def _statements(statement: Stmt) -> tuple[Stmt, ...]:
    return statement.statements if isinstance(statement, Block) else (statement,)


def _rewritten(node: Node) -> Node:
    """One rule, on a node whose children are already simple."""
    match node:
        case Unary(type, op, Constant(value=value)):
            return Constant(type, folding.apply(op, type, value))
        case Binary(type, op, Constant(value=a), Constant(value=b)):
            return Constant(type, folding.apply(op, type, a, b))
        case Binary(type, "min" | "max" as op, lhs, Constant() as rhs):
            # With the constant first, one x86 instruction lets a NaN win.
            return Binary(type, op, rhs, lhs)
        case Binary(type, "add" | "mul" as op, Constant() as lhs, rhs):
            return _rewritten(Binary(type, op, rhs, lhs))
        case Binary(type, op, lhs, Constant(value=value)):
            identities = _RIGHT_IDENTITIES if type.is_float else _INTEGER_RIGHT_IDENTITIES
            return lhs if identities.get(op) == value else node
        case Compare(type, op, Constant(value=a), Constant(value=b)):
            return Constant(type, folding.compare(op, a, b))
        case Compare(
            type, "<", Ramp(_, Constant(value=0), Constant(value=1)), Constant(value=count)
        ):
            return Constant(type, 1) if count >= type.lanes else node
        case Cast(type, Constant(value=value), saturating):
            return Constant(type, folding.convert(value, type, saturating))
        case Broadcast(type, Constant(value=value)):
            return Constant(type, value)
        case Select(_, Constant(value=value), if_true, if_false):
            return if_true if value else if_false
        case Select(_, _, if_true, if_false) if if_true is if_false:
            return if_true
        case Address(_, pointer, Constant(value=0)):
            return pointer
        case Load(type, address, Constant(value=1)):
            return Load(type, address, None)
        case Store(address, value, Constant(value=1)):
            return Store(address, value, None)
    return node
