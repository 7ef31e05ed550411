"""The builder of a schedule's kernel, and the launch that it produces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from glowpy.compiler.backend import Argument, Launch
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.ir.verifier import member_dims
from glowpy.runtime.plan import Code, StatusTexts
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import ELEMENT_TYPES
from glowpy_backends.cpu.schedules.addressing import items_by_row
from glowpy_backends.loops import Buffer, Expr, LoopBuilder, Type
from glowpy_backends.loops.nodes import Kernel, Require

PIECE = 4096
"""A long run of elementwise work is cut into items of this many elements."""

_LINE_BITS = 512
_LARGEST_TINY_SIZE = 16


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


def is_tiny(size: Dim) -> bool:
    """Whether so few elements are better served by a scalar kernel, which compiles faster."""
    return isinstance(size, int) and size <= _LARGEST_TINY_SIZE


def per_cache_line(buffer: Buffer) -> int:
    return _LINE_BITS // buffer.element.bits


class KernelBuilder(LoopBuilder):
    """Static sizes are compiled in. The instruction's symbols become the kernel's arguments."""

    def __init__(self, op: Instruction, sizes: Sequence[Dim] | None = None, name: str = "") -> None:
        """A kernel may name the `sizes` that it uses. With none, it takes them by `argument`."""
        if sizes is None:
            sizes = [*(size for v in op.operands for size in v.type.shape), *member_dims(op)]
        symbols = sorted(dims.free_symbols(*sizes))
        super().__init__(name or op.mnemonic, symbols)
        self._arguments: list[Argument] = [dims.symbol(name) for name in symbols]
        self._passed: dict[str, Dim] = {}
        self._problems: list[str] = []

    def operand(self, name: str, value: Value, element: Type | None = None) -> Buffer:
        self._arguments.append(value)
        return self.buffer_parameter(name, element or ELEMENT_TYPES[value.type.kind])

    def argument(self, name: str, number: Dim) -> Dim:
        """Passes the number at run time, so that kernels which differ only in it are one.

        If it can be negative, the kernel may add and multiply it, but not divide or compare it.
        """
        self._arguments.append(number)
        parameter = self.index_parameter(name)
        self._passed[str(parameter)] = number
        return parameter

    def size(self, name: str, number: Dim) -> Dim:
        """A static size is compiled in. A symbolic one is a single argument, whatever its form."""
        return number if isinstance(number, int) else self.argument(name, number)

    def require(self, condition: Expr, problem: str) -> None:
        """Unless the condition holds, the call ends with a GlowError that states the problem."""
        self._problems.append(problem)
        self.add(Require(condition, len(self._problems)))

    def scheduled(
        self, items: Dim, cost: Dim, multiply_adds: Dim = 0, flushes_subnormals: bool = False
    ) -> Scheduled:
        """The counts may be in terms of arguments. Giving `multiply_adds` flushes subnormals."""
        flushes = flushes_subnormals or multiply_adds != 0
        items, cost, multiply_adds = (
            dims.substitute(count, self._passed) for count in (items, cost, multiply_adds)
        )
        return Scheduled(
            self.finish(), self._arguments, items, cost, self._problems, multiply_adds, flushes
        )

    def coordinates(self, flat: Dim, **extents: Dim) -> list[Dim]:
        """The position on each named axis, outermost first, of a row-major flat index."""
        positions: list[Dim] = []
        outermost = next((axis for axis, size in enumerate(extents.values()) if size != 1), 0)
        for axis, (name, extent) in reversed(list(enumerate(extents.items()))):
            positions.append(self.let_index(name, flat % extent if axis > outermost else flat))
            flat = self.let_index("rest", flat // extent) if axis > outermost else 0
        return positions[::-1]

    def item_grid(self, columns: Dim) -> Iterator[tuple[Dim, Dim]]:
        """The loop over work items as rows and columns, with no division for each item."""
        return items_by_row(self, self.begin, self.end, columns)
