"""A bundle's inputs and outputs, each of which is a tensor of numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from glowpy.bundles.variants import StagePlan
from glowpy.errors import GlowError
from glowpy.runtime.program import Program, Stage
from glowpy.types.kinds import ElemKind
from glowpy.types.ports import AnyRank
from glowpy.types.tensors import TensorType

# The C struct has room for this many, so that it is the same for nearly all models.
_USUAL_MOST_AXES = 8


class Port(NamedTuple):
    name: str
    type: TensorType | AnyRank

    @property
    def kind(self) -> ElemKind:
        """The stored element type, which for a quantized type is a plain integer."""
        return ElemKind.of(self.type.kind.dtype)

    @property
    def shape(self) -> list[int] | None:
        """The shape, with -1 for a symbolic size. None if even the rank is unknown."""
        if isinstance(self.type, AnyRank):
            return None
        return [size if isinstance(size, int) else -1 for size in self.type.shape]

    def __str__(self) -> str:
        return f"{self.name}: {self.type}"


class Ports(NamedTuple):
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    most_axes: int


def check_inputs(program: Program) -> None:
    for name, type in program.inputs.items():
        if not isinstance(type, TensorType | AnyRank):
            raise _not_a_tensor(f"input {name!r}", str(type or "of no declared type"))


def ports_of(program: Program, plans: Sequence[StagePlan], results: Mapping[str, Any]) -> Ports:
    """The bundle's ports. One call's `results` give the types that no plan does."""
    inputs = [Port(n, t) for n, t in program.inputs.items() if isinstance(t, TensorType | AnyRank)]
    known = {port.name: {port.type} for port in inputs}
    known |= {
        name: {TensorType(data.dtype, data.shape)} for name, data in program.constants.items()
    }
    for step in program.steps:
        if isinstance(step, Stage):
            types = zip(
                *(each.plan.outputs for each in plans if each.stage == step.number), strict=True
            )
            known |= zip(step.outputs, map(set, types), strict=False)
    outputs = [_output(name, known.get(name, ()), results.get(name)) for name in program.outputs]
    passed = (type for each in plans for type in (*each.plan.inputs, *each.plan.outputs))
    ranks = [*(type.rank for type in passed), *(each.ndim for each in results.values())]
    ranks += (len(port.shape or ()) for port in (*inputs, *outputs))
    return Ports(inputs, outputs, max([_USUAL_MOST_AXES, *ranks]))


def _output(name: str, types: Iterable[TensorType | AnyRank], result: Any) -> Port:
    match list(types):
        case [only]:
            return Port(name, only)
        case [first, *_]:
            return Port(name, AnyRank(first.kind))
    if not isinstance(result, np.ndarray) or result.dtype.hasobject:
        raise _not_a_tensor(f"output {name!r}", "a sequence, an optional or strings")
    return Port(name, AnyRank(ElemKind.of(result.dtype)))


def _not_a_tensor(where: str, what: str) -> GlowError:
    hint = "choose other outputs with outputs=" if where.startswith("output") else None
    return GlowError(f"a bundle's ports are tensors of numbers, and this is {what}", where, hint)
