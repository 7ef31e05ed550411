"""Fixes the symbolic sizes of carried inputs that the model's requirements pin to one value.

onnxruntime-genai's builder leaves the head size symbolic. No feed reveals it, so without this a
state could not be initialised.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.compiler.source import Staged
from glowpy.runtime.program import Stage
from glowpy.types import dims
from glowpy.types.tensors import TensorType

_USUALLY_OPEN = 2
"""Batch and length. With no more symbols than these, no stage is built to look for others."""


def with_required_sizes(staged: Staged, carried: Collection[str]) -> Staged:
    program = staged.program
    types = (program.inputs.get(name) for name in carried)
    shapes = (type.shape for type in types if isinstance(type, TensorType))
    symbols = [dims.free_symbols(*shape) for shape in shapes]
    if all(len(each) <= _USUALLY_OPEN for each in symbols):
        return staged
    sizes = {name: size for name, size in _required(staged) if any(name in s for s in symbols)}

    def settled(types: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: type.with_shape([dims.substitute(dim, sizes) for dim in type.shape])
            if isinstance(type, TensorType)
            else type
            for name, type in types.items()
        }

    steps = [
        step._replace(inputs=settled(step.inputs)) if isinstance(step, Stage) else step
        for step in program.steps
    ]
    return staged._replace(program=program._replace(inputs=settled(program.inputs), steps=steps))


def _required(staged: Staged) -> Iterator[tuple[str, int]]:
    """The `symbol == size` requirements of the unconditional stages that build without a call."""
    for stage in (step for step in staged.program.steps if isinstance(step, Stage)):
        types = {name: type for name, type in stage.inputs.items() if type is not None}
        if stage.fixed or len(types) < len(stage.inputs):
            continue
        try:
            built = staged.builders[stage.number](ShapeEnv(types, {}, {}))
        except SizesNeeded:
            continue
        for condition in (each for each in built.requirements if each.relation == "=="):
            for symbol, size in ((condition.lhs, condition.rhs), (condition.rhs, condition.lhs)):
                if (name := dims.symbol_name(symbol)) and isinstance(size, int):
                    yield name, size
