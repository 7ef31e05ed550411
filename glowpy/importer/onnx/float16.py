"""Keeps float32 between the nodes of a float16 model, as ONNX Runtime does on a CPU.

Models were validated there, and a square or a sum on the way may be far beyond 65504. Importers
still see float16 values. But each is the conversion of a float32 one, which the next node reads
instead, so the conversion stays only where the rounded value is asked for. A later stage is handed
the float32 value too.
"""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.graph.builder import Builder
from glowpy.importer.onnx.source import Node
from glowpy.importer.onnx.splitting import Part
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

# They round nothing, so weights and caches pass through them at their own size.
_MOVING = (
    *(ops.TensorView, ops.Transpose, ops.Broadcast, ops.Concat, ops.Slice, ops.Flip),
    *(ops.InsertTensor, ops.ExtractTensor, ops.Gather, ops.GatherND, ops.GatherElements),
)
# They are defined in terms of float16 itself.
_BOUND_TO_THE_TYPE = (ops.BitCast, ops.RandomUniform, ops.GatherMatMul)


class Float16Widening:
    def __init__(self, g: Builder) -> None:
        self._g = g
        self._unrounded: dict[Value, Value] = {}

    def rounded(self, value: Value) -> Value:
        """The same float16 value, but one that later nodes read as it is."""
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
        if all(value.type.kind is not ElemKind.FLOAT16 for value in node.operands):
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
        if isinstance(node, _MOVING) and self._unrounded.keys().isdisjoint(arguments.values()):
            return None
        for result in node.results:
            starts_as.pop(result, None)
        return self._rebuilt(node, {read: self._widened(v) for read, v in arguments.items()})

    def _rebuilt(self, node: Instruction, inputs: dict[Value, Value]) -> tuple[Value, ...]:
        wanted = [(field, v) for field, v in node.uses if field.is_result and not field.scratch]
        types = [_wide_type(value.type) for field, value in wanted if not field.is_read]
        members = {"ty": types[0]} if isinstance(node, ops.TensorView) else {}
        built = self._g.rebuild(node, inputs, *types, **members)
        results = built if isinstance(built, tuple) else (built,)
        narrowed = {
            old: new if new.type == old.type else self._g.convert_to(new, old.type)
            for (_, old), new in zip(wanted, results, strict=True)
        }
        return tuple(narrowed.get(value, value) for value in node.results)

    def _widened(self, value: Value) -> Value:
        if value.type.kind is not ElemKind.FLOAT16:
            return value
        return self._unrounded.get(value) or self._g.convert_to(value, _wide_type(value.type))


def pass_unrounded(parts: Sequence[Part]) -> None:
    """Edits the parts of one graph, so that each rounds for itself what an earlier one made.

    Types are not known yet. So each such tensor travels with an empty one that has its type.
    """
    makers: dict[str, Part] = {}
    for part in parts:
        made = {name for node in part.nodes for name in node.outputs if name}
        read = dict.fromkeys(name for node in part.nodes for name in node.dependencies)
        for name in read:
            if name in makers and name not in made and name not in part.fixed:
                pair = [f"{name} (unrounded)", f"{name} (type)"]
                if not any(node.outputs == pair for node in makers[name].nodes):
                    makers[name].nodes[Node("glowpy.Unround", 1, name, [name], pair, {})] = None
                part.nodes = {Node("glowpy.Round", 1, name, pair, [name], {}): None, **part.nodes}
        makers |= dict.fromkeys(made, part)


def _wide_type(type: TensorType) -> TensorType:
    return type.with_kind(ElemKind.FLOAT32) if type.kind is ElemKind.FLOAT16 else type
