"""Renames an instruction's symbols, so that its kernel does not depend on their names."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Any

from glowpy.compiler.backend import Argument
from glowpy.ir.formula import Formula
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.ir.verifier import member_dims
from glowpy.types import dims
from glowpy.types.dims import Dim, Expr
from glowpy.types.tensors import TensorType
from glowpy_backends.cpu.schedules.kernel_builder import Scheduled


class CanonicalForm:
    """`op` is the given instruction over the symbols `n0`, `n1` and so on, in order of appearance.

    A size that shares no symbol with any other, such as `batch * length`, becomes a single symbol.
    Its constant factor stays, since that can spare a loop its tail. So does each part of a size
    that only binding can compute.
    """

    def __init__(self, op: Instruction) -> None:
        self._sizes: dict[Dim, Dim] = {}
        self._values: dict[Value, Value] = {}
        self._meanings: dict[str, Dim] = {}
        self._name_sizes(op)
        self.op = self._instruction(op) if self._sizes else op
        self._originals = {new: old for old, new in self._values.items()}

    def restored(self, part: Scheduled) -> Scheduled:
        """A launch for `op`, in terms of the given instruction's operands and symbols."""
        if not self._sizes:
            return part
        return replace(
            part,
            arguments=[self._argument(argument) for argument in part.arguments],
            items=dims.substitute(part.items, self._meanings),
            cost=dims.substitute(part.cost, self._meanings),
            multiply_adds=dims.substitute(part.multiply_adds, self._meanings),
        )

    def _name_sizes(self, op: Instruction) -> None:
        extents = (size for v in op.operands for size in v.type.shape if isinstance(size, Expr))
        hidden: dict[Dim, Dim] = {}

        def hide(part: Dim) -> Dim:
            return hidden.setdefault(part, dims.symbol(f"\0{len(hidden)}"))

        plain = {size: dims.without_calls(size, hide) for size in (*extents, *member_dims(op))}
        parts = {dims.symbol_name(symbol) or "": part for part, symbol in hidden.items()}
        symbols = {size: sorted(dims.free_symbols(form)) for size, form in plain.items()}
        uses = Counter(name for names in symbols.values() for name in names)
        renamed: dict[str, Dim] = {}
        # Within a size only their names order the symbols, so sizes with fewer of them go first.
        for size, names in sorted(symbols.items(), key=lambda pair: len(pair[1])):
            if all(uses[name] == 1 for name in names) and dims.provably_at_most(0, size):
                factor = math.gcd(*(coefficient for _, coefficient in size.terms))
                self._sizes[size] = factor * self._symbol_for(size // factor)
                continue
            for name in names:
                if name not in renamed:
                    renamed[name] = self._symbol_for(parts.get(name, dims.symbol(name)))
            self._sizes[size] = dims.substitute(plain[size], renamed)

    def _symbol_for(self, meaning: Dim) -> Dim:
        name = f"n{len(self._meanings)}"
        self._meanings[name] = meaning
        return dims.symbol(name)

    def _instruction(self, op: Instruction) -> Instruction:
        members = {name: self._renamed(member) for name, member in op.members.items()}
        return op.clone({value: self._renamed(value) for value in op.operands}, **members)

    def _renamed(self, part: Any) -> Any:
        match part:
            case Expr():
                return self._sizes[part]
            case tuple():
                return tuple(map(self._renamed, part))
            case TensorType() if not part.is_static:
                return part.with_shape(self._renamed(part.shape))
            case Value() if not part.type.is_static:
                if part not in self._values:
                    self._values[part] = replace(part, type=self._renamed(part.type))
                return self._values[part]
            case Formula():
                steps = tuple(map(self._instruction, part.steps))
                return Formula(self._renamed(part.shape), self._renamed(part.parameters), steps)
        return part

    def _argument(self, argument: Argument) -> Argument:
        if isinstance(argument, Value):
            return self._originals.get(argument, argument)
        return dims.substitute(argument, self._meanings) if isinstance(argument, Expr) else argument
