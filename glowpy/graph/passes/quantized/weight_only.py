"""Rules that keep a product's weights narrow, for a kernel to widen them as it reads them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.graph.graph import Graph
from glowpy.graph.lowering.expansion import expand
from glowpy.graph.passes.quantized.qdq import BYTES, converted, dequantized, is_matrix
from glowpy.graph.passes.quantized.weight_formats import FORMATS_OF_LAST_LAYERS, WEIGHT_FORMATS
from glowpy.graph.passes.rewriting import Rewriter, Rule, Rules, sweep
from glowpy.ir.function import Function
from glowpy.ir.generated import ConvertTo, Convolution, FullyConnected, MatMul
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import HALVES, ElemKind

RULES = Rules()

_Product = MatMul | FullyConnected


def is_narrow(value: Value) -> bool:
    return value.type.kind in (*BYTES, *HALVES) or value.type.kind.is_quantized


def widens_weights(node: Instruction) -> bool:
    """Constant folding leaves these nodes until the rules have seen them."""
    if not isinstance(node, ConvertTo) or not is_narrow(node.input):
        return False
    return is_matrix(node.input) and node.result.type.kind.bits > node.input.type.kind.bits


@RULES.on(MatMul, FullyConnected)
def multiply_by_codes(g: Rewriter, node: _Product) -> Value | None:
    found = dequantized(g, node.reads[1])
    if found is None or node.dest.type.kind is not ElemKind.FLOAT32:
        return None
    codes, coding = found
    data, scale, offset = map(constant_data, (codes, coding.scale, coding.offset))
    if data is None or scale is None or offset is None or data.size == 0:
        return None
    parameters = [np.broadcast_to(p, data.shape) for p in (scale, offset.astype(np.float32))]
    block_size = _common_block_size(parameters)
    if block_size is None:
        return None
    scales, offsets = (g.constant(codes.name, p[::block_size]) for p in parameters)
    return _product(g, node, codes, scales, offsets, block_size=block_size)


def _common_block_size(parameters: list[Array]) -> int | None:
    """How many rows in a row share their parameters, unless they are too few to save memory."""
    changes = (np.flatnonzero((p[1:] != p[:-1]).any(axis=1)) + 1 for p in parameters)
    block_size = int(np.gcd.reduce(np.concatenate(list(changes)))) or len(parameters[0])
    return block_size if block_size >= 16 else None


@RULES.on(MatMul, FullyConnected)
def multiply_by_halves(g: Rewriter, node: _Product) -> Value | None:
    widening = g.graph.producer(node.reads[1], ConvertTo)
    weights = widening.input if widening else node.reads[1]
    if weights.type.kind not in HALVES or constant_data(weights) is None:
        return None
    is_exact = node.dest.type.kind in (weights.type.kind, ElemKind.FLOAT32)
    return _product(g, node, weights) if is_exact else None


@RULES.on(Convolution)
def widen_constant_filter(g: Rewriter, node: Convolution) -> Value | None:
    """A back end would widen it too, but on every call."""
    if node.dest.type.kind not in HALVES or constant_data(node.filter) is None:
        return None
    wide = {value: converted(g, value, ElemKind.FLOAT32) for value in node.reads}
    result = g.rebuild(node, wide, node.dest.type.with_kind(ElemKind.FLOAT32))
    return converted(g, result, node.dest.type.kind)


def compress_weights(source: Graph | Function, format: str) -> None:
    """Store the constant weights of float products in one of the weight-only formats."""
    inner = _read_by_products(source.nodes if isinstance(source, Graph) else source.instructions)

    def compress(g: Builder, node: Instruction) -> Value | None:
        if not isinstance(node, _Product) or node.dest.type.kind not in (ElemKind.FLOAT32, *HALVES):
            return None
        weights, data = node.reads[1], constant_data(node.reads[1])
        own = format if node.dest in inner else FORMATS_OF_LAST_LAYERS.get(format, format)
        if data is None or data.size == 0 or (found := WEIGHT_FORMATS[own](data)) is None:
            return None
        codes = g.adopt(weights.name, found.weights)
        scales = None if found.scales is None else g.adopt(f"{weights.name}.scales", found.scales)
        return _product(g, node, codes, scales, block_size=found.block_size)

    if isinstance(source, Graph):
        sweep(source, [Rule(Instruction, compress)], {})
    else:
        expand(source, compress)


def _read_by_products(nodes: Sequence[Instruction]) -> set[Value]:
    """The values that some product depends on."""
    found: set[Value] = set()
    for node in reversed(nodes):
        if isinstance(node, _Product) or not found.isdisjoint(node.results):
            found.update(node.reads)
    return found


def _product(
    g: Builder, node: _Product, weights: Value, *parameters: Value | None, block_size: int = 1
) -> Value:
    lhs, *biases = (converted(g, v, ElemKind.FLOAT32) for v in (node.reads[0], *node.reads[2:]))
    result = g.weight_only_mat_mul(lhs, weights, *parameters, block_size=block_size)
    for bias in biases:
        result = g.add(result, bias)
    return converted(g, result, node.dest.type.kind)
