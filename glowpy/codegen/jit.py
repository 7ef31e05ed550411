"""Compiles plain Python functions to kernels. A compiler is imported only on a cache miss."""

from __future__ import annotations

import ctypes
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

from glowpy.codegen.fingerprint import fingerprint
from glowpy.codegen.kernel_cache import cached_code
from glowpy.codegen.native import (
    NativeCode,
    ObjectFile,
    compile_object,
    host_machine,
    missing_imports,
)


@dataclass(frozen=True)
class Parameter:
    """A scalar takes one slot. An array takes one for its address, then one for each dimension.

    The dtype "none" stands for an absent operand, and takes no slot.
    """

    dtype: str
    rank: int | None = None
    writable: bool = False


def compile_kernel(
    function: Callable[..., Any], parameters: Sequence[Parameter], reorder_sums: bool = False
) -> NativeCode:
    """A kernel from numba, which calls `function` with `parameters` from its argument block.

    The function may call other plain functions. If it raises, `raised` explains the status.
    """
    assert isinstance(function, FunctionType)

    def compile() -> ObjectFile:
        from glowpy.codegen import numba_bridge

        return numba_bridge.compile_function(function, parameters, reorder_sums)

    description = f"{_numba()} {fingerprint(function)} {parameters} {reorder_sums}"
    return cached_code(description, compile, _load)


def compile_words(function: Callable[[int, int, int, int], int]) -> NativeCode:
    """The function itself as a kernel. It may use only what `word_compiler` knows."""
    assert isinstance(function, FunctionType)

    def compile() -> ObjectFile:
        from glowpy.codegen.word_compiler import translate

        return compile_object(translate(function), host_machine())

    compiler = f"{host_machine()} {_source_of('word_compiler.py')}"
    return cached_code(f"{compiler} {fingerprint(function)}", compile)


def raised(status: int) -> str:
    """The message of the exception behind a kernel's status, which is its address."""
    pickled = ctypes.c_void_p.from_address(status).value
    size = ctypes.c_int32.from_address(status + ctypes.sizeof(ctypes.c_void_p)).value
    kind, arguments, _ = pickle.loads(ctypes.string_at(pickled or 0, size))
    return " ".join(text for text in arguments or () if isinstance(text, str)) or kind.__name__


def _load(object_file: ObjectFile) -> NativeCode:
    if missing_imports(object_file):
        from glowpy.codegen import numba_bridge

        numba_bridge.load_runtime()
    return NativeCode(object_file)


@cache
def _numba() -> str:
    return f"numba {version('numba')} {host_machine()} {_source_of('numba_bridge.py')}"


def _source_of(neighbour: str) -> str:
    return Path(__file__).with_name(neighbour).read_text(encoding="utf-8")
