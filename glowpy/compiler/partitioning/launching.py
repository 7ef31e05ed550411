"""The launches of a partitioned function, and the plan of each device's memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, cast

import numpy as np

from glowpy.compiler.backend import Argument, Backend, Launch
from glowpy.compiler.callbacks import blaming, python_launch
from glowpy.compiler.device import Device, takes_functions
from glowpy.compiler.partitioning.outlining import outline
from glowpy.compiler.partitioning.sessions import Allocation, DeviceStep, Operand, Session, Slot
from glowpy.compiler.partitioning.transfers import is_uploaded_once
from glowpy.errors import GlowError
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.regions import Regions, is_bookkeeping
from glowpy.ir.value import Value


class _Call(NamedTuple):
    """One call to a device: a kernel, a whole partition or a transfer."""

    device: int
    prepare: Callable[[], Callable[..., object]]
    operands: Sequence[Value]
    results: Sequence[Value]


class Launcher:
    def __init__(self, function: Function, backends: Sequence[Any]) -> None:
        self._function, self._placement, self._backends = function, function.placement, backends
        self._regions = Regions(function.instructions)
        self._calls = dict(self._find_calls())
        self._slots = self._plan_memory()

    def launches(self, op: Instruction) -> Sequence[Launch]:
        if op in self._calls:
            return [self._launch(op, self._calls[op])]
        if (owner := self._placement.instructions.get(op)) is None:
            return [python_launch(op, np.copyto, copy=False)]
        backend = self._backends[owner]
        # A whole partition is called at its last instruction.
        return [] if isinstance(backend, Device) else cast(Backend, backend).launches(op)

    def _find_calls(self) -> Iterator[tuple[Instruction, _Call]]:
        work = [op for op in self._function if not is_bookkeeping(op)]
        last_use = {self._regions[value].buffer: op for op in work for value in op.operands}
        for owner, ops in groupby(work, self._placement.instructions.get):
            partition = list(ops)
            if owner is None:
                yield from ((op, call) for op in partition if (call := self._transfer(op)))
            elif isinstance(device := self._backends[owner], Device) and takes_functions(device):
                own = set(partition)
                used_later = {buffer for buffer, op in last_use.items() if op not in own}
                function, ports = outline(self._function, self._regions, partition, used_later)
                results = ports[len(function.inputs) :]
                yield partition[-1], _Call(owner, partial(device.compile, function), ports, results)
            elif isinstance(device, Device):
                for op in partition:
                    yield op, _Call(owner, partial(device.kernel, op), op.operands, op.writes)

    def _transfer(self, op: Instruction) -> _Call | None:
        for value, method in zip(op.operands, ("upload", "download"), strict=False):
            if (device := self._placement.buffers.get(value)) is not None:
                prepare = partial(getattr, self._backends[device], method)
                return _Call(device, prepare, op.operands, op.writes)
        return None

    def _plan_memory(self) -> dict[Value, Slot]:
        """Assign device memory. A tensor reuses a dead one of the same size and dtype."""
        held = {op: self._activations(op, call) for op, call in self._calls.items()}
        last_use = {buffer: op for op, buffers in held.items() for buffer in buffers}
        slots: dict[Value, Slot] = {}
        free: defaultdict[Hashable, list[Slot]] = defaultdict(list)
        for op, call in self._calls.items():
            pools = {b: free[call.device, b.type.size, b.type.dtype] for b in held[op]}
            for buffer, pool in pools.items():
                if buffer not in slots:
                    device = self._backends[call.device]
                    slots[buffer] = pool.pop() if pool else Slot(device, buffer.type.dtype)
            for buffer, pool in pools.items():
                if last_use[buffer] is op:
                    pool.append(slots[buffer])
        return slots

    def _activations(self, op: Instruction, call: _Call) -> list[Value]:
        """The call's activations in device memory. A transfer also has an operand on the host."""
        regions = [self._regions[value] for value in call.operands]
        if op not in self._placement.instructions:
            return [region.buffer for region in regions if region.buffer in self._placement.buffers]
        return [region.buffer for region in regions if not is_uploaded_once(region)]

    def _launch(self, op: Instruction, call: _Call) -> Launch:
        session = Session.of(self._backends[call.device])
        operands: list[Operand] = []
        arguments: list[Argument] = []
        with session.lock, blaming(None):
            if not callable(function := call.prepare()):
                raise GlowError(f"the device gave {function!r}, and not a function to call")
            for value in call.operands:
                home, type = self._home(value, session), value.type
                operands.append(Operand(type.rank, type.dtype, value in call.results, home))
                arguments += type.shape if home else (value, *type.shape)
        where = f"{op} on {self._placement.names[call.device]}"
        return Launch(DeviceStep(session, function, operands, where), arguments)

    def _home(self, value: Value, session: Session) -> Slot | Allocation | None:
        region = self._regions[value]
        if not is_uploaded_once(region):
            return self._slots.get(region.buffer)
        assert region.buffer.data is not None
        data = np.ascontiguousarray(region.buffer.data).reshape(-1)[region.start : region.end]
        return session.constant(data)
