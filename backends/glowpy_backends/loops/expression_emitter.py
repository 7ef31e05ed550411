"""Emits expressions as LLVM IR."""

from __future__ import annotations

from collections.abc import Callable

from glowpy.types.dims import Dim
from glowpy_backends.loops import nodes
from glowpy_backends.loops.expressions import narrower_vector
from glowpy_backends.loops.function_writer import Value
from glowpy_backends.loops.index_emitter import IndexEmitter
from glowpy_backends.loops.instructions import Instructions, literal
from glowpy_backends.loops.nodes import BinaryOp, CompareOp, Expr, Node, UnaryOp, post_order
from glowpy_backends.loops.types import I64, Type


class ExpressionEmitter:
    def __init__(self, instructions: Instructions, indices: IndexEmitter) -> None:
        self._build, self._indices = instructions, indices
        self._variables: dict[str, Value] = {}
        self._values: dict[Node, Value] = {}
        self._orders: dict[tuple[Expr, ...], list[Node]] = {}

    def __call__(self, *roots: Expr) -> list[Value]:
        """Each call loads anew, since a store in between may change what a load gives."""
        if (order := self._orders.get(roots)) is None:
            self._orders[roots] = order = post_order(*roots)  # Unrolling asks again.
        values = self._values
        for node in order:
            values[node] = _RULES[type(node)](self, *node.fields)
        return [values[root] for root in roots]

    def bind(self, variable: nodes.Variable, value: Value) -> None:
        if variable.type == I64:
            self._indices.variables[variable.name] = value, 0
        else:
            self._variables[variable.name] = value

    # A rule takes the fields of a node, whose children have their values by then.

    def _constant(self, type: Type, value: float) -> Value:
        return literal(type, value)

    def _variable(self, type: Type, name: str) -> Value:
        if type == I64:
            return self._indices.joined(self._indices.variables[name])
        return self._variables[name]

    def _index(self, type: Type, dim: Dim) -> Value:
        return self._indices(dim)

    def _unary(self, type: Type, op: UnaryOp, operand: Expr) -> Value:
        return self._build.unary(op, type, self._values[operand])

    def _binary(self, type: Type, op: BinaryOp, lhs: Expr, rhs: Expr) -> Value:
        return self._build.binary(op, type, self._values[lhs], self._values[rhs])

    def _multiply_add(self, type: Type, a: Expr, b: Expr, c: Expr) -> Value:
        values = self._values
        return self._build.intrinsic("fmuladd", type, values[a], values[b], values[c])

    def _compare(self, type: Type, op: CompareOp, lhs: Expr, rhs: Expr) -> Value:
        return self._build.compare(op, lhs.type, self._values[lhs], self._values[rhs])

    def _select(self, type: Type, condition: Expr, if_true: Expr, if_false: Expr) -> Value:
        values = self._values
        return self._build.select(type, values[condition], values[if_true], values[if_false])

    def _cast(self, type: Type, operand: Expr, saturating: bool) -> Value:
        return self._build.cast(self._values[operand], operand.type, type, saturating)

    def _bit_cast(self, type: Type, operand: Expr) -> Value:
        return self._build.convert("bitcast", self._values[operand], operand.type, type)

    def _ramp(self, type: Type, base: Expr, stride: Expr) -> Value:
        return self._build.ramp(type, self._values[base], self._values[stride])

    def _broadcast(self, type: Type, operand: Expr) -> Value:
        return self._build.broadcast(type, self._values[operand])

    def _shuffle(self, type: Type, lhs: Expr, rhs: Expr, picks: tuple[int, ...]) -> Value:
        return self._build.shuffle(lhs.type, self._values[lhs], self._values[rhs], picks)

    def _reduce(self, type: Type, op: BinaryOp, operand: Expr) -> Value:
        return self._build.reduce(op, operand.type, self._values[operand])

    def _address(self, type: Type, pointer: Expr, offset: Dim) -> Value:
        return self._indices.address(self._values[pointer], offset)

    def _load(self, type: Type, address: Expr, mask: Expr | None) -> Value:
        values = self._values
        # A masked access waits for any store that its idle lanes overlap, and a plain one does not.
        if lanes := narrower_vector(mask):
            narrow = type.with_lanes(lanes)
            loaded, picks = self._build.load(narrow, values[address], None), range(type.lanes)
            return self._build.shuffle(
                narrow, loaded, literal(narrow, 0), tuple(min(at, lanes) for at in picks)
            )
        return self._build.load(type, values[address], None if mask is None else values[mask])

    def _intrinsic(self, type: Type, name: str, arguments: tuple[Expr, ...]) -> Value:
        return self._build.intrinsic(name, type, *[self._values[x] for x in arguments])

    def _patched(
        self, type: Type, usual: Expr, is_wrong: Expr, name: str, arguments: tuple[Expr, ...]
    ) -> Value:
        values = [self._values[x] for x in (usual, is_wrong, *arguments)]
        return self._build.patched(name, type, *values)

    def _native(self, type: Type, name: str, arguments: tuple[Expr, ...]) -> Value:
        types, values = [x.type for x in arguments], [self._values[x] for x in arguments]
        return self._build.call(f"llvm.{name}", type, types, values)


_RULES: dict[type[Node], Callable[..., Value]] = {
    nodes.Constant: ExpressionEmitter._constant,
    nodes.Variable: ExpressionEmitter._variable,
    nodes.Index: ExpressionEmitter._index,
    nodes.Unary: ExpressionEmitter._unary,
    nodes.Binary: ExpressionEmitter._binary,
    nodes.MultiplyAdd: ExpressionEmitter._multiply_add,
    nodes.Compare: ExpressionEmitter._compare,
    nodes.Select: ExpressionEmitter._select,
    nodes.Cast: ExpressionEmitter._cast,
    nodes.BitCast: ExpressionEmitter._bit_cast,
    nodes.Ramp: ExpressionEmitter._ramp,
    nodes.Broadcast: ExpressionEmitter._broadcast,
    nodes.Shuffle: ExpressionEmitter._shuffle,
    nodes.Reduce: ExpressionEmitter._reduce,
    nodes.Address: ExpressionEmitter._address,
    nodes.Load: ExpressionEmitter._load,
    nodes.Intrinsic: ExpressionEmitter._intrinsic,
    nodes.Patched: ExpressionEmitter._patched,
    nodes.Native: ExpressionEmitter._native,
}
