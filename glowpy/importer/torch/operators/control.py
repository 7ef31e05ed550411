"""Branches and loops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import torch

from glowpy.errors import GlowError
from glowpy.importer.torch.builder import AtenBuilder, Operand
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind


@imports("higher_order::cond")
def cond(
    g: AtenBuilder,
    condition: Operand,
    if_true: torch.fx.GraphModule,
    if_false: torch.fx.GraphModule,
    operands: Sequence[Operand],
) -> object:
    flag = g.operand(
        g.reshape(condition, ()) if isinstance(condition, Value) else condition, ElemKind.BOOL, ()
    )
    return g.cond(flag, *(partial(g.import_body, body, operands) for body in (if_true, if_false)))


@imports("higher_order::while_loop")
def while_loop(
    g: AtenBuilder,
    condition: torch.fx.GraphModule,
    body: torch.fx.GraphModule,
    starts: Sequence[Value],
    others: Sequence[Operand],
) -> object:
    if not all(isinstance(start, Value) for start in starts):
        raise GlowError("a loop's variables must be tensors")
    return g.while_loop(
        lambda carried: g.import_body(condition, [*carried, *others])[0],
        lambda carried: g.import_body(body, [*carried, *others]),
        starts,
    )
