"""The contents of small integer tensors that are made from shapes, as symbolic dimensions."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from glowpy.compiler.guards import ShapeEnv
from glowpy.graph.constant_views import constant_data
from glowpy.graph.graph import Graph
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.conditions import Condition, Relation
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

_MOST_ELEMENTS = 256
_RANGES = {kind: kind.limits for kind in (ElemKind.INT32, ElemKind.INT64)} | {ElemKind.BOOL: (0, 1)}
_ARITHMETIC: dict[type[Instruction], Callable[..., Any]] = {
    ops.ElementAdd: operator.add,
    ops.ElementSub: operator.sub,
    ops.ElementMul: operator.mul,
    ops.ElementNeg: operator.neg,
    ops.ElementMin: dims.minimum,
    ops.ElementMax: dims.maximum,
    ops.ElementNot: lambda x: 1 - x,
    ops.ElementAnd: operator.mul,
    ops.ElementSelect: lambda condition, a, b: a if condition else b,
}
_RELATIONS: dict[type[Instruction], Relation] = {
    ops.ElementCmpEQ: "==",
    ops.ElementCmpNEQ: "!=",
    ops.ElementCmpLTE: "<=",
}


class SymbolicContents:
    """Evaluates on demand, so that only the comparisons that decide a shape leave guards."""

    def __init__(self, graph: Graph, env: ShapeEnv) -> None:
        self._graph = graph
        self._env = env
        self._known: dict[Value, Array | None] = {}

    def of(self, wanted: Value) -> Array | None:
        """An array of `Dim` objects, or None if it takes a kernel to tell."""
        pending = [wanted]
        while pending:
            value = pending[-1]
            node = self._graph.producers.get(value) if _is_small(value) else None
            if missing := [
                v for v in (node.reads if node else ()) if v not in self._known and v is not value
            ]:
                pending += missing
            elif pending.pop() not in self._known:
                self._known[value] = self._compute(value, node) if _is_small(value) else None
        return self._known[wanted]

    def _compute(self, value: Value, node: Instruction | None) -> Array | None:
        if (data := constant_data(value)) is not None:
            return data.astype(np.int64).astype(object)
        if node is None or any(self._known.get(operand) is None for operand in node.reads):
            return None
        shape = value.type.shape_at({})
        found = self._apply(node, shape, *(self._known[operand] for operand in node.reads))
        if found is None:
            return None
        result = np.asarray(found, object)
        if result.shape != shape:
            result = np.broadcast_to(result, shape)
        is_bool = value.type.kind is ElemKind.BOOL
        low, high = _RANGES[value.type.kind]
        # Wrapping around is left to the kernels. A dimension is taken to fit any index type.
        fits = all(
            low <= item <= high if isinstance(item, int) else not is_bool for item in result.flat
        )
        return result if fits else None

    def _apply(self, node: Instruction, shape: tuple[int, ...], *arrays: Any) -> Any:
        match node:
            case ops.Splat():
                return None if isinstance(node.value, float) else node.value
            case ops.Iota():
                return np.arange(math.prod(shape)).reshape(shape).astype(object)
            case ops.BatchedReduceAdd():
                return np.reshape(arrays[0].sum(node.axis), shape)
            case ops.BatchedReduceProd():
                return np.reshape(arrays[0].prod(node.axis), shape)
            case ops.Broadcast() | ops.ConvertTo():
                return arrays[0]
            case ops.TensorView() if node.ty.size == node.src.type.size:
                return arrays[0].reshape(shape)
            case ops.Transpose():
                return arrays[0].transpose(node.shuffle)
            case ops.Concat():
                return np.concatenate(arrays, node.axis)
            case ops.Slice() if not dims.free_symbols(*node.starts):
                axes = zip(np.array(node.starts), node.steps, shape, strict=True)
                return arrays[0][np.ix_(*(start + step * np.arange(n) for start, step, n in axes))]
            case ops.Gather():
                data, size = arrays[0], arrays[0].shape[node.batch_dims]
                if all(
                    isinstance(index, int) and -size <= index < size for index in arrays[1].flat
                ):
                    return np.take(data, arrays[1].astype(np.int64), node.batch_dims)
        function = self._scalar_function(node)
        return function and np.frompyfunc(function, len(arrays), 1)(*arrays)

    def _scalar_function(self, node: Instruction) -> Callable[..., Any] | None:
        if (relation := _RELATIONS.get(type(node))) is not None:
            return lambda a, b: self._test(a, relation, b)
        match node:
            case ops.ElementCmpLT():
                return lambda a, b: self._test(a + 1, "<=", b)
            case ops.ElementDiv():
                return self._truncated_quotient
            case ops.ElementFmod():
                return lambda a, b: (
                    (a - self._truncated_quotient(a, b) * b) * self._test(b, "!=", 0)
                )
        return _ARITHMETIC.get(type(node))

    def _test(self, a: Dim, relation: Relation, b: Dim) -> int:
        return int(self._env.holds(Condition(a, relation, b), likely=relation != "=="))

    def _truncated_quotient(self, a: Dim, b: Dim) -> Dim:
        sign_a, sign_b = (2 * self._test(0, "<=", x) - 1 for x in (a, b))
        return dims.floor_div(a * sign_a, b * sign_b) * sign_a * sign_b


def _is_small(value: Value) -> bool:
    type = value.type
    return (
        type.kind in _RANGES and type.is_static and dims.evaluate(type.size, {}) <= _MOST_ELEMENTS
    )
