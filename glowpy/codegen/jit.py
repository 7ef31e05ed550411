"""Compiles plain Python functions to kernels. numba is imported only on a cache miss."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from glowpy.codegen.fingerprint import fingerprint
from glowpy.codegen.kernel_cache import KernelCode, KernelSource, kernel_code
from glowpy.codegen.machines import chosen_machine
from glowpy.codegen.signatures import Parameter
from glowpy.support.digests import installed_versions


def compile_kernel(
    function: Callable[..., Any], parameters: Sequence[Parameter], reorder_sums: bool = False
) -> KernelCode | KernelSource:
    """A kernel from numba, which calls `function` with `parameters` from its argument block.

    The function may call other plain functions. If it raises, `raised` explains the status.
    """
    assert isinstance(function, FunctionType)

    def write_llvm() -> str:
        from glowpy.codegen import numba_bridge

        return numba_bridge.translate(function, parameters, reorder_sums)

    description = f"{installed_versions('numba')} {fingerprint(function)} {parameters}"
    return kernel_code(f"{description} {reorder_sums}", write_llvm, chosen_machine())
