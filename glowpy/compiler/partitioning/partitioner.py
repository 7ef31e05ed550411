"""Several back ends, or one that supports only some instructions, as a single back end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from glowpy.compiler.backend import Launch, Rounding
from glowpy.compiler.device import Device
from glowpy.compiler.partitioning.assignment import assign
from glowpy.compiler.partitioning.launching import Launcher
from glowpy.compiler.partitioning.transfers import insert_transfers
from glowpy.ir.function import Function
from glowpy.ir.generated import Touch
from glowpy.ir.instruction import Instruction
from glowpy.ir.opaque import Opaque, hide, reveal
from glowpy.ir.placement import Placement

_HOST = object()
"""Owns the instructions that no back end has taken."""


class Partitioner:
    def __init__(self, backends: Sequence[Any], names: Sequence[str]) -> None:
        self.backends, self._names = backends, names
        self._devices = {n: each for n, each in enumerate(backends) if isinstance(each, Device)}

    def lower(self, function: Function) -> None:
        self._lower(function, may_round=False)

    def lower_in_bfloat16(self, function: Function) -> None:
        self._lower(function, may_round=True)

    def partitioned_launches(self, function: Function) -> Callable[[Instruction], Sequence[Launch]]:
        return Launcher(function, self.backends).launches

    def _lower(self, function: Function, may_round: bool) -> None:
        """Each back end lowers the whole function, but sees only its own instructions."""
        assign(function, self.backends, self._names)
        hide(function, _HOST)
        for number, backend in enumerate(self.backends):
            reveal(function, number)
            if may_round and isinstance(backend, Rounding):
                backend.lower_in_bfloat16(function)
            elif hasattr(backend, "lower"):
                backend.lower(function)
            hide(function, number, lambda op: not isinstance(op, Touch))
        function.placement = placement = Placement(self._names)
        for position, op in enumerate(function):
            if isinstance(op, Opaque):
                function.instructions[position] = revealed = op.revealed()
                if isinstance(owner := op.hidden_by(), int):
                    placement.instructions[revealed] = owner
        if self._devices:
            insert_transfers(function, self._devices)
