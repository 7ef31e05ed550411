"""Finds the phase of a spectrum where an exporter has spelled out atan2.

The spelling chooses between pi and -pi by `imaginary > 0`. In the bins of a real signal that have
no imaginary part, that hangs on the sign of rounding noise, and an exact 0 gives -pi where the
atan2 that the model was trained with gives pi. So this rule changes results, on purpose.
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
_NOISE = 1e-6
"""An angle this close to -pi is taken for pi."""
_PICKING = (ops.TensorView, ops.Transpose, ops.Gather, ops.Slice, ops.ExtractTensor, ops.ConvertTo)


@RULES.on(ops.ElementSelect)
def recognise_phase(g: Rewriter, root: ops.ElementSelect) -> Value | None:
    found = match(g.graph, root.dest, _ATAN2)
    if found is None or not _is_part_of_a_spectrum(g.graph, found["imaginary"]):
        return None
    real = Term(g, found["real"]) + 0  # Silence has the phase 0, even if its real part is -0.
    angle = Term(g, g.element_atan2(found["imaginary"], real.value))
    return (angle + math.tau).where(angle < _NOISE - math.pi, angle).value


def _is_part_of_a_spectrum(graph: Graph, value: Value) -> bool:
    while isinstance(producer := graph.producer(value, Instruction), _PICKING):
        value = producer.reads[0]
    return isinstance(producer, ops.DFT)
