"""Finds the phase of a spectrum where an exporter has spelled out atan2.

The spelling chooses between pi and -pi by `imaginary > 0`. In the bins of a real signal that have
no imaginary part, that hangs on the sign of rounding noise, and an exact 0 gives -pi where the
atan2 that the model was trained with gives pi. In an empty bin the whole angle is noise. So this
rule changes results, on purpose: it gives the phase that exact arithmetic would.
"""

from __future__ import annotations

import math

from glowpy.graph.graph import Graph
from glowpy.graph.patterns import either, match, node, number, var
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

RULES = Rules()

_REAL, _IMAGINARY, _ZERO, _PI = var("real"), var("imaginary"), number(0), number(math.pi)
_ANGLE = node(ops.ElementAtan, node(ops.ElementDiv, _IMAGINARY, _REAL))
_IS_ABOVE = either(
    *(node(test, _ZERO, _IMAGINARY) for test in (ops.ElementCmpLT, ops.ElementCmpLTE))
)
_TURNED = node(
    ops.ElementSelect,
    _IS_ABOVE,
    node(ops.ElementAdd, _ANGLE, _PI),
    node(ops.ElementSub, _ANGLE, _PI),
)
_ATAN2 = node(ops.ElementSelect, node(ops.ElementCmpLT, _REAL, _ZERO), _TURNED, _ANGLE)
_PICKING = (ops.TensorView, ops.Transpose, ops.Gather, ops.Slice, ops.ExtractTensor, ops.ConvertTo)
# What rounding can leave in a bin, as a share of the largest one.
_NOISE, _FLOAT64_NOISE = 2**-23, 2**-46


@RULES.on(ops.ElementSelect)
def recognise_phase(g: Rewriter, root: ops.ElementSelect) -> Value | None:
    if (found := match(g.graph, root.dest, _ATAN2)) is None:
        return None
    parts = found["imaginary"], found["real"]
    if not all(_is_part_of_a_spectrum(g.graph, part) for part in parts):
        return None
    return g.element_atan2(*(_without_noise(g, part) for part in parts))


def _is_part_of_a_spectrum(graph: Graph, value: Value) -> bool:
    while isinstance(producer := graph.producer(value, Instruction), _PICKING):
        value = producer.reads[0]
    return isinstance(producer, ops.DFT)


def _without_noise(g: Rewriter, part: Value) -> Value:
    """The same part of its spectrum, with 0 for each number that is only rounding noise."""
    producer = g.graph.producer(part, Instruction)
    assert producer is not None
    if not isinstance(producer, ops.DFT):
        whole = producer.reads[0]
        picked: Value = g.rebuild(producer, {whole: _without_noise(g, whole)}, part.type)
        return picked
    spectrum, axes = Term(g, part), (producer.axis, part.type.rank - 1)
    one_each = part.type.with_shape(1 if n in axes else s for n, s in enumerate(part.type.shape))
    sizes = abs(spectrum)
    largest = Term(g, g.batched_reduce_max(sizes.value, axes=axes, dest_type=one_each))
    noise = largest * (_FLOAT64_NOISE if part.type.kind is ElemKind.FLOAT64 else _NOISE)
    return Term(g, g.full_like(part, 0)).where(sizes <= noise, spectrum).value
