"""Replaces float32 recurrent layers by this back end's own instruction, with packed weights."""

from __future__ import annotations

from typing import Any

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.generated import GRU, LSTM, RNN
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.layout.tiles import choose_tile
from glowpy_backends.cpu.passes.matmul import extended
from glowpy_backends.cpu.passes.packing import packed, with_zeros_up_to
from glowpy_backends.cpu.schedules.recurrent import MOST_SUMS
from glowpy_backends.cpu.target import Target


def lower_recurrent(target: Target, g: Builder, op: Instruction) -> tuple[Value, ...] | None:
    if not isinstance(op, RNN | GRU | LSTM) or op.inputs.type.kind is not ElemKind.FLOAT32:
        return None
    if not op.weights.type.is_static or not 0 < op.weights.type.shape_at({})[1] <= MOST_SUMS:
        return None
    # The roles that a cell lacks come first for an RNN's gate, and last for the readout.
    lacking = (0.0,) * isinstance(op, RNN)
    members: dict[str, Any] = op.members | {
        name: (*lacking, *op.members[name], 0.0)[:3] for name in ("alphas", "betas")
    }
    cell, peepholes = (op.cell, op.peepholes) if isinstance(op, LSTM) else (None, None)
    results = extended(g).cpu_recurrent(
        op.hidden,
        cell,
        op.inputs,
        _packed(target, g, op.weights),
        op.bias,
        op.lengths,
        peepholes,
        kind=type(op).__name__,
        **members,
    )
    return tuple(filter(None, results))


def _packed(target: Target, g: Builder, weights: Value) -> Value:
    """Weights that are fed are packed in each call, since every step reads them."""
    size, columns = weights.type.shape_at({})

    def by_part(matrix: Value) -> Value:
        return g.transpose(g.reshape(matrix, (size, columns // size, size)), shuffle=(1, 0, 2))

    if constant_data(weights) is not None:
        return packed(target, g, weights, by_part, recipe="parts")
    width = choose_tile(target, size).width
    whole = with_zeros_up_to(g, g.reshape(weights, (size, columns // size, size)), (1, 1, width))
    split = g.reshape(whole, (size, columns // size, whole.type.shape[-1] // width, width))
    return g.transpose(split, shuffle=(1, 2, 0, 3))
