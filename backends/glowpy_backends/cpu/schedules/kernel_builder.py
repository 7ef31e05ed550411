"""What every schedule starts from and ends with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from glowpy.compiler.backend import Argument, Launch
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.ir.verifier import member_dims
from glowpy.runtime.plan import Code, StatusTexts
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import ELEMENT_TYPES
from glowpy_backends.loops import Buffer, Expr, LoopBuilder, Type
from glowpy_backends.loops.nodes import Kernel, Require

PIECE = 4096
"""A long run of elementwise work is cut into items of this many elements."""

_LINE_BITS = 512


@dataclass(frozen=True)
class Scheduled:
    """A launch whose kernel is still loop IR."""

    kernel: Kernel
    arguments: Sequence[Argument]
    items: Dim
    cost: Dim
    problems: Sequence[str]
    """What each status means, from 1 on."""
    multiply_adds: Dim
    flushes_subnormals: bool

    def launch(self, code: Code) -> Launch:
        return Launch(
            code,
            self.arguments,
            items=self.items,
            cost=self.cost,
            explain=StatusTexts(self.problems),
            operations=2 * self.multiply_adds,
            flushes_subnormals=self.flushes_subnormals,
        )


def by_size(
    size: Dim, limit: int, small: Callable[[], Scheduled], large: Callable[[], Scheduled]
) -> list[Scheduled]:
    """One variant for a size up to the limit, and one beyond. Binding gives the other no items."""
    is_large = dims.minimum(dims.maximum(size - limit, 0), 1)
    return [
        replace(
            part := build(),
            items=part.items * is_used,
            cost=part.cost * is_used,
            multiply_adds=part.multiply_adds * is_used,
        )
        for build, is_used in ((small, 1 - is_large), (large, is_large))
        if is_used != 0
    ]


def per_cache_line(buffer: Buffer) -> int:
    return _LINE_BITS // buffer.element.bits


class KernelBuilder(LoopBuilder):
    """Static sizes are compiled in. The instruction's symbols become the kernel's arguments."""

    def __init__(self, op: Instruction, sizes: Sequence[Dim] | None = None) -> None:
        """A kernel that does only a part of the instruction may name the `sizes` that it uses."""
        if sizes is None:
            sizes = [*(size for v in op.operands for size in v.type.shape), *member_dims(op)]
        symbols = sorted(dims.free_symbols(*sizes))
        super().__init__(op.mnemonic, symbols)
        self._arguments: list[Argument] = [dims.symbol(name) for name in symbols]
        self._problems: list[str] = []

    def operand(self, name: str, value: Value, element: Type | None = None) -> Buffer:
        self._arguments.append(value)
        return self.buffer_parameter(name, element or ELEMENT_TYPES[value.type.kind])

    def argument(self, name: str, number: Dim) -> Dim:
        """The number without compiling it in, so that kernels which differ only in it are one."""
        self._arguments.append(number)
        return self.index_parameter(name)

    def require(self, condition: Expr, problem: str) -> None:
        """Unless the condition holds, the call ends with a GlowError that states the problem."""
        self._problems.append(problem)
        self.add(Require(condition, len(self._problems)))

    def scheduled(
        self, items: Dim, cost: Dim, multiply_adds: Dim = 0, flushes_subnormals: bool = False
    ) -> Scheduled:
        """A kernel that counts its multiplications flushes subnormals too."""
        flushes = flushes_subnormals or multiply_adds != 0
        return Scheduled(
            self.finish(), self._arguments, items, cost, self._problems, multiply_adds, flushes
        )

    def coordinates(self, flat: Dim, **extents: Dim) -> list[Dim]:
        """The position on each named axis, outermost first, of a row-major flat index."""
        positions: list[Dim] = []
        for axis, (name, extent) in reversed(list(enumerate(extents.items()))):
            positions.append(self.let_index(name, flat % extent if axis else flat))
            flat = self.let_index("rest", flat // extent) if axis else 0
        return positions[::-1]
