"""Weight-only quantization: a matmul's weights stay in low precision until they are read."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data, is_matrix
from glowpy.graph.graph import Graph
from glowpy.graph.lowering.expansion import expand
from glowpy.graph.lowering.quantization import BYTES, converted
from glowpy.graph.passes.quantized.qdq import dequantized
from glowpy.graph.passes.quantized.tied_tables import is_tied, look_up
from glowpy.graph.passes.quantized.weight_formats import (
    FORMATS_OF_LAST_LAYERS,
    WEIGHT_FORMATS,
    Compressed,
)
from glowpy.graph.rewriting import Rewriter, sweep
from glowpy.graph.rules import Rules, rewrite
from glowpy.ir.function import Function
from glowpy.ir.generated import (
    ConvertTo,
    Convolution,
    DequantizeLinear,
    FullyConnected,
    Gather,
    MatMul,
    WeightOnlyMatMul,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import HALVES, ElemKind

RULES = Rules()

_MatMul = MatMul | FullyConnected


def is_low_precision(value: Value) -> bool:
    return value.type.kind in (*BYTES, *HALVES) or value.type.kind.is_quantized


def widens_weights(node: Instruction) -> bool:
    """Constant folding leaves these nodes until the rules have seen them."""
    if not isinstance(node, ConvertTo | DequantizeLinear):
        return False
    stored, wide = node.reads[0], node.results[0]
    is_wider = wide.type.kind.bits > stored.type.kind.bits
    return is_low_precision(stored) and is_matrix(stored) and is_wider


@RULES.on(MatMul, FullyConnected)
def keep_quantized_weights(g: Rewriter, node: _MatMul) -> Value | None:
    found = dequantized(g, node.reads[1])
    if found is None or node.dest.type.kind is not ElemKind.FLOAT32:
        return None
    integers, params = found
    data, scale, offset = map(constant_data, (integers, params.scale, params.zero_point))
    if data is None or scale is None or offset is None or data.size == 0:
        return None
    parameters = [np.broadcast_to(p, data.shape) for p in (scale, offset.astype(np.float32))]
    block_size = _common_block_size(parameters)
    if block_size is None:
        return None
    scales, offsets = (g.constant(integers.name, p[::block_size]) for p in parameters)
    return _weight_only_matmul(g, node, integers, scales, offsets, block_size=block_size)


def _common_block_size(parameters: list[Array]) -> int | None:
    """How many consecutive rows share their parameters, unless they are too few to save memory."""
    changes = (np.flatnonzero((p[1:] != p[:-1]).any(axis=1)) + 1 for p in parameters)
    block_size = int(np.gcd.reduce(np.concatenate(list(changes)))) or len(parameters[0])
    return block_size if block_size >= 16 else None


@RULES.on(MatMul, FullyConnected)
def keep_16_bit_weights(g: Rewriter, node: _MatMul) -> Value | None:
    widening = g.graph.producer(node.reads[1], ConvertTo)
    weights = widening.input if widening else node.reads[1]
    if weights.type.kind not in HALVES or constant_data(weights) is None:
        return None
    is_exact = node.dest.type.kind in (weights.type.kind, ElemKind.FLOAT32)
    return _weight_only_matmul(g, node, weights) if is_exact else None


@RULES.on(Convolution)
def widen_constant_filter(g: Rewriter, node: Convolution) -> Value | None:
    """A back end would widen it too, but on every call."""
    if node.dest.type.kind not in HALVES or constant_data(node.filter) is None:
        return None
    wide = {value: converted(g, value, ElemKind.FLOAT32) for value in node.reads}
    result = g.rebuild(node, wide, node.dest.type.with_kind(ElemKind.FLOAT32))
    return converted(g, result, node.dest.type.kind)


def compress_weights(source: Graph | Function, format: str) -> None:
    """Store the constant weights of float matmuls in one of the weight-only formats."""
    nodes = list(source.nodes if isinstance(source, Graph) else source.instructions)
    inner, tied = _read_by_matmuls(nodes), dict[Value, Compressed]()

    def compress(g: Builder, node: Instruction) -> Value | None:
        if not isinstance(node, _MatMul) or node.dest.type.kind not in (ElemKind.FLOAT32, *HALVES):
            return None
        weights = _before_widening(source, node.reads[1])
        data = constant_data(weights)
        own = format if node.dest in inner else FORMATS_OF_LAST_LAYERS.get(format, format)
        if data is None or data.size == 0 or (found := WEIGHT_FORMATS[own](data)) is None:
            return None
        if node.dest not in inner:
            tied.update((each.reads[0], found) for each in nodes if is_tied(each, data))
        integers = g.adopt(weights.name, found.weights)
        scales, offsets = (
            None if array is None else g.adopt(f"{weights.name}.{role}", array)
            for role, array in (("scales", found.scales), ("offsets", found.offsets))
        )
        return _weight_only_matmul(g, node, integers, scales, offsets, block_size=found.block_size)

    def share(g: Builder, node: Instruction) -> Value | None:
        if not isinstance(node, Gather) or node.batch_dims != 0 or node.data not in tied:
            return None
        return look_up(g, node, tied[node.data])

    for rule in (compress, share):
        if isinstance(source, Graph):
            sweep(source, [rewrite(Instruction)(rule)], {})
        else:
            expand(source, rule)


def _before_widening(source: Graph | Function, weights: Value) -> Value:
    """An imported float16 model computes in float32, and converts its weights to that."""
    widening = source.producer(weights, ConvertTo) if isinstance(source, Graph) else None
    return widening.input if widening and widening.input.type.kind in HALVES else weights


def allow_quantizing(function: Function, is_allowed: bool) -> None:
    """Overrules what each weight-only matmul says about quantizing its activations."""
    function.instructions = [
        op.clone(may_quantize=is_allowed) if isinstance(op, WeightOnlyMatMul) else op
        for op in function.instructions
    ]


def _read_by_matmuls(nodes: Sequence[Instruction]) -> set[Value]:
    """The values that some matmul depends on."""
    found: set[Value] = set()
    for node in reversed(nodes):
        if isinstance(node, _MatMul) or not found.isdisjoint(node.results):
            found.update(node.reads)
    return found


def _weight_only_matmul(
    g: Builder, node: _MatMul, weights: Value, *parameters: Value | None, block_size: int = 1
) -> Value:
    lhs, *biases = (converted(g, v, ElemKind.FLOAT32) for v in (node.reads[0], *node.reads[2:]))
    result = g.weight_only_mat_mul(lhs, weights, *parameters, block_size=block_size)
    for bias in biases:
        result = g.add(result, bias)
    return converted(g, result, node.dest.type.kind)
