"""Outlines one device's consecutive instructions into a function."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from glowpy.ir.function import Function
from glowpy.ir.generated import TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.lifetimes import tighten_lifetimes
from glowpy.ir.regions import Regions
from glowpy.ir.value import Storage, Value
from glowpy.ir.verifier import member_dims
from glowpy.types import dims
from glowpy.types.tensors import TensorType


def outline(
    parent: Function,
    regions: Regions,
    partition: Sequence[Instruction],
    used_later: Collection[Value],
) -> tuple[Function, list[Value]]:
    """The outlined function, and the parent's values for its inputs and then its outputs."""
    buffers = dict.fromkeys(regions[value].buffer for op in partition for value in op.operands)
    written = {regions[value].buffer for op in partition for value in op.writes}
    constants = [each for each in buffers if each.storage is Storage.CONSTANT]
    inputs = [each for each in buffers if each not in written and each not in constants]
    outputs = [each for each in buffers if each in written and each in used_later]
    views = [
        op for op in parent if isinstance(op, TensorView) and regions[op.src].buffer in buffers
    ]
    inputs += _carriers(parent, inputs, [*views, *partition])

    function = Function(parent.name)
    ports = {value: Value(value.name, value.type, Storage.INPUT) for value in inputs}
    ports |= {value: Value(value.name, value.type, Storage.OUTPUT) for value in outputs}
    for value in (*ports.values(), *constants):
        function.declare(value)
    function.instructions = [op.clone(ports) for op in (*views, *partition)]
    tighten_lifetimes(function)
    return function.clone(), [*inputs, *outputs]  # A clone knows the names that are taken.


def _carriers(parent: Function, inputs: Sequence[Value], ops: Sequence[Instruction]) -> list[Value]:
    """An empty input for each symbol that no other input has as a whole dimension."""
    sizes = [size for op in ops for value in op.operands for size in value.type.shape]
    used = dims.free_symbols(*sizes, *(size for op in ops for size in member_dims(op)))
    known = {dims.symbol_name(size) for value in inputs for size in value.type.shape}
    return [
        Value(parent.names.fresh(f"size.{name}"), TensorType("uint8", (0, dims.symbol(name))))
        for name in sorted(used)
        if name not in known
    ]
