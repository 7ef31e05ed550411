"""Moves the operands of devices' instructions into their memory, with copies at the borders.

A device gets a *mirror* of each region that it reads or writes. The host's buffer is brought up to
date only when somebody else needs it. So a device's tensors are whole, and never overlap.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from glowpy.compiler.device import Device, takes_functions
from glowpy.ir.function import Function
from glowpy.ir.generated import Copy, TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.lifetimes import tighten_lifetimes
from glowpy.ir.regions import Region, Regions, is_bookkeeping
from glowpy.ir.value import LASTING, Storage, Value


def insert_transfers(function: Function, devices: Mapping[int, Device]) -> None:
    """Insert uploads and downloads. `devices` has the `Device` back ends by their indices."""
    transfers = _Transfers(function, devices)
    for op in function:
        transfers.visit(op)
    function.instructions = transfers.finish()
    tighten_lifetimes(function)


def is_uploaded_once(region: Region) -> bool:
    return region.buffer.storage is Storage.CONSTANT and all(
        isinstance(bound, int) for bound in (region.start, region.end)
    )


@dataclass(eq=False)
class _Mirror:
    host: Value
    tensor: Value
    device: int
    is_newer: bool
    """Whether the device's copy is newer than the host's."""


class _Transfers:
    def __init__(self, function: Function, devices: Mapping[int, Device]) -> None:
        self._function, self._placement, self._devices = function, function.placement, devices
        self._regions = Regions(function.instructions)
        self._mirrors: defaultdict[Value, list[_Mirror]] = defaultdict(list)
        self._done: list[Instruction] = []
        self._partition: list[Instruction] = []
        """One back end's latest instructions. Uploads go before them all, to keep them together."""
        self._owner: int | None = None

    def visit(self, op: Instruction) -> None:
        if is_bookkeeping(op):
            self._done.append(op)
            return
        if (owner := self._placement.instructions.get(op)) != self._owner:
            self._end_partition()
            self._owner = owner
        if owner is None or owner not in self._devices:
            for value in op.reads:
                self._download(self._overlapping(value))
            for value in op.writes:
                self._invalidate(value)
            self._partition.append(op)
        else:
            self._visit_on_device(op, owner)

    def finish(self) -> list[Instruction]:
        for buffer, mirrors in self._mirrors.items():
            if buffer.storage in (Storage.OUTPUT, *LASTING):
                self._download(mirrors)
        self._end_partition()
        return self._done

    def _visit_on_device(self, op: Instruction, device: int) -> None:
        """Operands are replaced field by field, since a result may have been its own input."""
        read = {value: self._readable(value, device) for value in op.reads}
        fields: dict[str, list[Value]] = defaultdict(list)
        for field, value in op.uses:
            tensor = read.get(value)
            if field.is_written:
                tensor = self._writable(value, device, tensor if field.is_read else None)
            assert tensor is not None
            fields[field.attribute].append(tensor)
        changes = {
            field.attribute: held if field.variadic else held[0]
            for field in op.operand_fields
            if (held := fields[field.attribute])
        }
        del self._placement.instructions[op]
        self._add(op.clone(**changes), device)

    def _readable(self, value: Value, device: int) -> Value:
        if is_uploaded_once(region := self._regions[value]):
            return value
        for mirror in self._mirrors[region.buffer]:
            if mirror.device == device and self._regions[mirror.host] == region:
                return self._view(mirror.tensor, value)
        self._download(self._overlapping(value))
        tensor = self._tensor(value, device)
        self._mirrors[region.buffer].append(_Mirror(value, tensor, device, is_newer=False))
        self._done.append(Copy(tensor, value))
        return tensor

    def _writable(self, value: Value, device: int, contents: Value | None) -> Value:
        """`contents` is what an InOut operand holds so far."""
        self._invalidate(value)
        if contents is None or takes_functions(self._devices[device]):
            tensor = self._tensor(value, device)
            if contents is not None:
                self._add(Copy(tensor, contents), device)
        else:
            tensor = contents
        mirror = _Mirror(value, tensor, device, is_newer=True)
        self._mirrors[self._regions[value].buffer].append(mirror)
        return tensor

    def _invalidate(self, value: Value) -> None:
        """Drop the mirrors that a write to `value` outdates, after downloading any larger one."""
        region, outdated = self._regions[value], self._overlapping(value)
        if not region.is_whole:
            self._download([each for each in outdated if self._regions[each.host] != region])
        self._mirrors[region.buffer] = [
            m for m in self._mirrors[region.buffer] if m not in outdated
        ]

    def _download(self, mirrors: list[_Mirror]) -> None:
        for mirror in mirrors:
            if mirror.is_newer:
                self._end_partition()
                self._done.append(Copy(mirror.host, mirror.tensor))
                mirror.is_newer = False

    def _overlapping(self, value: Value) -> list[_Mirror]:
        region = self._regions[value]
        return [
            m for m in self._mirrors[region.buffer] if region.may_overlap(self._regions[m.host])
        ]

    def _tensor(self, like: Value, device: int) -> Value:
        name = self._function.names.fresh(f"{like.name}.{self._placement.names[device]}")
        self._placement.buffers[tensor := Value(name, like.type)] = device
        return tensor

    def _view(self, tensor: Value, like: Value) -> Value:
        if tensor.type == like.type:
            return tensor
        view = Value(self._function.names.fresh(tensor.name), like.type, Storage.VIEW)
        self._placement.buffers[view] = self._placement.buffers[tensor]
        self._done.append(TensorView(view, tensor, ty=like.type))
        return view

    def _add(self, op: Instruction, device: int) -> None:
        self._placement.instructions[op] = device
        self._partition.append(op)

    def _end_partition(self) -> None:
        self._done += self._partition
        self._partition = []
