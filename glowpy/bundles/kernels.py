"""The distinct kernels of a bundle, each as a module of LLVM IR."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from glowpy.codegen.compilation import Compilation
from glowpy.codegen.kernel_cache import KernelSource
from glowpy.codegen.machines import Machine
from glowpy.codegen.numba_statuses import numbered_statuses
from glowpy.runtime.plan import Code, StatusTexts

C_MATH = (
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "erf", "erfc"),
    *("pow", "sqrt", "cbrt", "hypot", "fabs", "fmod", "floor", "ceil", "trunc", "rint", "round"),
)
"""The functions that a kernel may call, in double precision or, with an `f`, in single."""

_DECLARED = re.compile(r'^declare [^@]*@"?([^"(]+)', re.MULTILINE)


class Kernel(NamedTuple):
    number: int
    llvm: str
    machine: Machine
    problems: Sequence[str]
    """The messages of numba's exceptions, for the statuses from 1 on."""
    foreign_calls: Sequence[str]
    """The functions that it calls and that C's libraries lack."""


class Kernels:
    def __init__(self) -> None:
        self._by_text: dict[tuple[str, Machine], Kernel] = {}
        self._by_source: dict[tuple[KernelSource, Machine], Kernel] = {}

    def all(self) -> list[Kernel]:
        return list(self._by_text.values())

    def find(self, code: Code, machine: Machine) -> Kernel:
        assert isinstance(code, KernelSource)
        if (code, machine) not in self._by_source:
            text = code.write_llvm()
            if (text, machine) not in self._by_text:
                numbered, problems = numbered_statuses(text)
                llvm = Compilation(numbered, machine, is_optimised=code.is_optimised).optimised()
                number, foreign = len(self._by_text), _foreign_calls(llvm)
                self._by_text[text, machine] = Kernel(number, llvm, machine, problems, foreign)
            self._by_source[code, machine] = self._by_text[text, machine]
        return self._by_source[code, machine]

    def number(self, code: Code, machine: Machine) -> int:
        return self.find(code, machine).number

    def problems(
        self, code: Code, machine: Machine, explain: Callable[[int], str]
    ) -> Sequence[str]:
        if isinstance(explain, StatusTexts):
            return explain.problems
        return self.find(code, machine).problems


def _foreign_calls(llvm: str) -> list[str]:
    called = (name for name in _DECLARED.findall(llvm) if not name.startswith("llvm."))
    return [name for name in called if not {name, name.removesuffix("f")} & {*C_MATH}]
