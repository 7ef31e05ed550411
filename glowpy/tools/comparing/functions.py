"""A function seen as a network. Each write to a buffer defines a tensor: the buffer after it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glowpy.ir.function import Function
from glowpy.ir.generated import Copy, Splat, TensorView, Touch
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes import tighten_lifetimes
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Storage, Value

_READ_ONLY = (Storage.INPUT, Storage.CONSTANT)


@dataclass(frozen=True, eq=False)
class _Step:
    op: Instruction
    name: str
    op_type: str
    before: dict[Value, str]
    """The tensor that each buffer must hold. An empty name stands for one not yet written."""
    after: dict[Value, str]

    @property
    def dependencies(self) -> list[str]:
        return list(filter(None, self.before.values()))

    @property
    def outputs(self) -> list[str]:
        return list(self.after.values())


class FunctionNetwork:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._regions = Regions(function.instructions)
        latest = {value: value.name for value in function.inputs}
        self.nodes = list(self._steps(latest))
        self.outputs = {value.name: latest[value] for value in function.outputs if value in latest}

    def may_be_random(self, node: _Step) -> bool:
        """A generator is state, which starts the same on every back end."""
        return False

    def excerpt(
        self, nodes: Sequence[_Step], values: Mapping[str, Any], outputs: Sequence[str]
    ) -> tuple[Function, dict[str, Any]]:
        """A function of these nodes. It keeps every input, since those bind the symbols."""
        whole, part = self._function, Function(self._function.name)
        part.requirements.include(whole.requirements)
        lasting = [value for value in whole.declared if value.storage not in _READ_ONLY]
        own = {value: Value(value.name, value.type) for value in lasting}
        for value in whole.declared:
            if value not in own:
                part.declare(value)
        part.instructions = [op.clone(own) for op in whole if isinstance(op, TensorView)]
        holding = {value: value.name for value in whole.inputs}
        for node in nodes:
            for buffer, tensor in node.before.items():
                if holding.get(buffer) != tensor:
                    part.instructions.append(
                        _filling(part, own.get(buffer, buffer), buffer, tensor)
                    )
            part.instructions.append(node.op.clone(own))
            holding |= node.before | node.after
            for buffer, tensor in node.after.items():
                if tensor in outputs:
                    result = part.declare(Value(tensor, buffer.type, Storage.OUTPUT))
                    part.instructions.append(Copy(result, own.get(buffer, buffer)))
        tighten_lifetimes(part)
        return part, {value.name: values[value.name] for value in part.inputs}

    def serialised(self, excerpt: Function, results: Mapping[str, Any]) -> bytes:
        return excerpt.dump(constants=True).encode()

    def _steps(self, latest: dict[Value, str]) -> Iterator[_Step]:
        for position, op in enumerate(self._function.instructions):
            if is_bookkeeping(op) or isinstance(op, Touch):
                continue
            before, after = {}, {}
            for field, value in op.uses:
                region = self._regions[value]
                if field.scratch or region.buffer.storage is Storage.CONSTANT:
                    continue
                if field.is_read or not region.is_whole:
                    before[region.buffer] = latest.get(region.buffer, "")
                if field.is_written:
                    after[region.buffer] = f"{region.buffer.name}@{position}"
            latest |= after
            if after:
                yield _Step(op, op.name or next(iter(after)).name, type(op).__name__, before, after)


def _filling(part: Function, dest: Value, buffer: Value, tensor: str) -> Instruction:
    """Gives `dest` what `buffer` held in the whole function."""
    if tensor:
        return Copy(dest, part.declare(Value(tensor, buffer.type, Storage.INPUT)))
    if buffer.storage is Storage.STATE:
        start = Value(f"{buffer.name}@start", buffer.type, Storage.CONSTANT, buffer.data)
        return Copy(dest, part.declare(start))
    return Splat(dest, value=0)
