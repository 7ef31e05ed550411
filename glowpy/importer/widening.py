"""Keeps float32 between the nodes of a model that has 16-bit floats.

Importers still see 16-bit values. But each is the conversion of a float32 one, which the next node
reads instead, so the conversion stays only where the rounded value is asked for.
"""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

# They round nothing, so weights and caches pass through them at their own size.
MOVING = (
    *(ops.TensorView, ops.Transpose, ops.Broadcast, ops.Concat, ops.Slice, ops.Flip),
    *(ops.InsertTensor, ops.ExtractTensor, ops.Gather, ops.GatherND, ops.GatherElements),
)


# They are defined in terms of the narrow type itself.
_BOUND_TO_THE_TYPE = (ops.BitCast, ops.RandomUniform, ops.GatherMatMul)


class Widening:
    def __init__(self, g: Builder, *kinds: ElemKind) -> None:
        self._g, self._kinds = g, kinds
        self._unrounded: dict[Value, Value] = {}

    def rounded(self, value: Value) -> Value:
        """The same 16-bit value, but one that later nodes read as it is."""
        wide = self._unrounded.get(value)
        if wide is None:
            return value
        result = self._g.convert_to(wide, value.type)
        del self._unrounded[result]
        return result

    def unrounded(self, value: Value) -> Value:
        """The float32 value of which this one is the conversion, if there is one."""
        return self._unrounded.get(value, value)

    def replace(self, node: Instruction) -> tuple[Value, ...] | None:
        """The results of the node as computed in float32, or None if it should be added as is."""
        if all(value.type.kind not in self._kinds for value in node.operands):
            return None
        if isinstance(node, ops.ConvertTo):
            if node.input in self._unrounded:
                wide, wanted = self._unrounded[node.input], node.result.type
                return (wide if wide.type == wanted else self._g.convert_to(wide, wanted),)
            if node.input.type.kind is ElemKind.FLOAT32:
                self._unrounded[node.result] = node.input
            return None
        is_built_in = getattr(ops, type(node).__name__, None) is type(node)
        if not is_built_in or isinstance(node, _BOUND_TO_THE_TYPE):
            return None
        starts_as = self._g.graph.starts_as
        arguments = {v: starts_as[v] if v in node.results else v for v in node.reads}
        # What is repeated is widened first. Or folding would store every copy of a constant.
        only_moves = isinstance(node, MOVING) and not isinstance(node, ops.Broadcast)
        if only_moves and self._unrounded.keys().isdisjoint(arguments.values()):
            return None
        for result in node.results:
            starts_as.pop(result, None)
        return self._rebuilt(node, {read: self._widened(v) for read, v in arguments.items()})

    def _rebuilt(self, node: Instruction, inputs: dict[Value, Value]) -> tuple[Value, ...]:
        wanted = [(field, v) for field, v in node.uses if field.is_result and not field.scratch]
        types = [self._wide_type(value.type) for field, value in wanted if not field.is_read]
        members = {"ty": types[0]} if isinstance(node, ops.TensorView) else {}
        built = self._g.rebuild(node, inputs, *types, **members)
        results = built if isinstance(built, tuple) else (built,)
        narrowed = {
            old: new if new.type == old.type else self._g.convert_to(new, old.type)
            for (_, old), new in zip(wanted, results, strict=True)
        }
        return tuple(narrowed.get(value, value) for value in node.results)

    def _widened(self, value: Value) -> Value:
        if value.type.kind not in self._kinds:
            return value
        return self._unrounded.get(value) or self._g.convert_to(value, self._wide_type(value.type))

    def _wide_type(self, type: TensorType) -> TensorType:
        return type.with_kind(ElemKind.FLOAT32) if type.kind in self._kinds else type
