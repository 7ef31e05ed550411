"""Computes an output in the memory of the input that it is made of, such as a KV cache.

The input becomes a buffer that the graph updates. What was read of the old tensor or the new is the
front of the buffer, which Attention reads where it lies.
"""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.graph.arrays.slicing import front
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph, InPlace
from glowpy.graph.lowering.quantization import converted
from glowpy.graph.rewriting import Rewriter, rewrite_graph
from glowpy.graph.rules import Rules
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.shapes.attention import AttentionSizes, shuffled
from glowpy.ir.value import Storage, Value
from glowpy.runtime.carried import buffer_type, marker_type, resized
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

RULES = Rules()


def update_in_place(graph: Graph) -> None:
    """Each output that is computed in place gives way to a marker of its length."""
    if not graph.in_place:
        return
    g, wanted = Builder(graph), {each.input: each for each in graph.in_place}
    chains = {name: _updates(graph, each) for name, each in wanted.items()}
    owners = {node: name for name, chain in chains.items() for node in chain}
    nodes, earlier = graph.nodes, graph.inputs
    graph.set_nodes([])
    graph.inputs, buffers, replaced = {}, dict[str, Value](), dict[Value, Value]()
    for name, old in earlier.items():
        graph.inputs[name] = old
        if (each := wanted.get(name)) is None or (each.axis is None and not chains[name]):
            continue
        type = old.type if each.axis is None else buffer_type(old.type, each.axis)
        type = type.with_kind(each.kind) if each.kind not in (None, type.kind) else type
        graph.inputs[name] = buffers[name] = Value(name, type, Storage.INOUT)
        replaced[old] = _read(g, buffers[name], old)
        if each.axis is not None:
            marker = marker_type(old.type.shape[each.axis])
            graph.inputs[each.marker] = Value(each.marker, marker, Storage.INPUT)
    for node in nodes:
        g.origin, owner = node.name, owners.get(node)
        if owner is None:
            g.add_node(graph.reading(node, replaced))
        else:
            buffers[owner] = _update(g, buffers[owner], node, replaced)
            replaced[node.results[0]] = _read(g, buffers[owner], node.results[0])
    graph.outputs = {name: replaced.get(value, value) for name, value in graph.outputs.items()}
    for each in wanted.values():
        if each.output and chains[each.input]:
            length = 0 if each.axis is None else graph.outputs[each.output].type.shape[each.axis]
            graph.outputs[each.output] = g.splat(marker_type(length), value=0)
    graph.in_place = []
    rewrite_graph(graph, list(RULES))


def _updates(graph: Graph, wanted: InPlace) -> Sequence[Instruction]:
    """The nodes that lead from the input to the output, if all of them can work in place."""
    if wanted.output is None:
        return ()
    chain: list[Instruction] = []
    value, grows = graph.outputs[wanted.output], wanted.axis is not None
    while value is not graph.inputs[wanted.input]:
        match node := graph.producer(value):
            case ops.Concat() if node.axis == wanted.axis:
                value = node.inputs[0]
            case ops.UpdateCache() if wanted.axis in (None, 2):
                value = graph.starts_as[value]
            case ops.InsertTensor() | ops.ScatterData() if not grows:
                value = graph.starts_as[value]
            case _:
                return ()
        if not grows and list(graph.starts_as.values()).count(value) > 1:
            return ()
        chain.insert(0, node)
    # A carried tensor must outlast a call that fails, so it may only be extended.
    return () if grows and chain and not isinstance(chain[0], ops.Concat) else chain


def _read(g: Builder, buffer: Value, tensor: Value) -> Value:
    """The tensor, from the front of the buffer that holds it."""
    return converted(g, front(g, buffer, tensor.type.shape), tensor.type.kind)


def _update(g: Builder, buffer: Value, node: Instruction, replaced: dict[Value, Value]) -> Value:
    def stored(part: Value) -> Value:
        return converted(g, replaced.get(part, part), buffer.type.kind)

    if isinstance(node, ops.Concat):
        first, *parts = node.inputs
        end, origin = first.type.shape[node.axis], (0,) * first.type.rank
        for part in parts:
            offsets = resized(origin, node.axis, end)
            buffer = g.insert_tensor(buffer, stored(part), offsets=offsets)
            end += part.type.shape[node.axis]
        return buffer
    operands, members = replaced | {node.results[0]: buffer}, {}
    if isinstance(node, ops.UpdateCache):
        operands[node.src], members = stored(node.src), {"clears_all": False}
    updated: Value = g.rebuild(node, operands, **members)
    return updated


@RULES.on(ops.Attention)
def attend_to_float16(g: Rewriter, op: ops.Attention) -> Value | None:
    """Keys and values that are widened from float16 are read as they are."""
    widenings = {v: g.graph.producer(_unshaped(g, v), ops.ConvertTo) for v in (op.key, op.values)}
    halves = {
        v: w.input for v, w in widenings.items() if w and w.input.type.kind is ElemKind.FLOAT16
    }
    if len(halves) < len(widenings) or op.query.type.kind is not ElemKind.FLOAT32:
        return None
    key, values = (g.reshape(halves[v], v.type.shape) for v in (op.key, op.values))
    narrowed: Value = g.rebuild(op.clone(key=key, values=values), {}, op.dest.type)
    return narrowed


@RULES.on(ops.Attention)
def attend_to_first_rows(g: Rewriter, op: ops.Attention) -> Value | None:
    """Keys and values that are the first rows of larger tensors are read from those."""
    operands = {op.key: op.key_shuffle, op.values: op.values_shuffle}
    if op.key is op.values and op.key_shuffle != op.values_shuffle:
        return None
    wholes = {value: _uncut(g, value, shuffle) for value, shuffle in operands.items()}
    if all(whole is value for value, whole in wholes.items()):
        return None
    reading = op.clone(key=wholes[op.key], values=wholes[op.values])
    widened: Value = g.rebuild(reading, {}, op.dest.type, keys=AttentionSizes.of(op).keys)
    return widened


def _unshaped(g: Rewriter, value: Value) -> Value:
    while (view := g.graph.producer(value, ops.TensorView)) and view.src.type.size == view.ty.size:
        value = view.src
    return value


def _uncut(g: Rewriter, value: Value, shuffle: Sequence[int]) -> Value:
    """With the rows that were cut off its end, if any were. Else `value` itself."""
    shape, source = value.type.shape, _unshaped(g, value)
    axis = shuffled(range(len(shape)), shuffle)[-2]
    cut = g.graph.producer(source, ops.ExtractTensor)
    own = source.type.rank - (len(shape) - axis)
    if cut is None or own < 0 or source.type.shape[own:] != shape[axis:]:
        return value
    rows: Dim = cut.src.type.shape[own]
    if set(cut.offsets) != {0} or resized(source.type.shape, own, rows) != cut.src.type.shape:
        return value
    return g.reshape(cut.src, resized(shape, axis, rows))
