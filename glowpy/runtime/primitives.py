"""Raw memory, atomics, indirect calls and processor state, for the compiled dispatch loop."""

from __future__ import annotations

import platform
from typing import Any

from glowpy.runtime.jit import primitive

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")

IEEE_MODE = 0x1F80 if _IS_X86 else 0
"""Round to nearest, keep subnormals, and trap on nothing."""

FLUSHING_MODE = IEEE_MODE | (0x8040 if _IS_X86 else 1 << 24)
"""Likewise, but subnormal operands and results count as zero."""


def _pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, address.type.as_pointer())


def _call(builder: Any, address: Any, *arguments: Any) -> Any:
    from llvmlite import ir

    signature = ir.FunctionType(address.type, [address.type] * len(arguments))
    return builder.call(builder.inttoptr(address, signature.as_pointer()), arguments)


def _intrinsic(builder: Any, name: str, *arguments: Any, returns_word: bool = False) -> Any:
    from llvmlite import ir

    result = ir.IntType(64) if returns_word else ir.VoidType()
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    called = builder.call(builder.module.declare_intrinsic(name, fnty=signature), arguments)
    return called if returns_word else None


def _pause(builder: Any) -> None:
    from llvmlite import ir

    if _IS_X86:
        _intrinsic(builder, "llvm.x86.sse2.pause")
    else:
        _intrinsic(builder, "llvm.aarch64.hint", ir.IntType(32)(1))


def _swap_float_mode(builder: Any, mode: Any) -> Any:
    from llvmlite import ir

    if not _IS_X86:
        previous = _intrinsic(builder, "llvm.aarch64.get.fpcr", returns_word=True)
        _intrinsic(builder, "llvm.aarch64.set.fpcr", mode)
        return previous
    with builder.goto_entry_block():
        register = builder.alloca(ir.IntType(32))
    _intrinsic(builder, "llvm.x86.sse.stmxcsr", register)
    previous = builder.zext(builder.load(register), mode.type)
    builder.store(builder.trunc(mode, ir.IntType(32)), register)
    _intrinsic(builder, "llvm.x86.sse.ldmxcsr", register)
    return previous


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store_atomic(value, _pointer(builder, address), "release", 8)


@primitive(lambda b, address: b.load_atomic(_pointer(b, address), "acquire", 8))
def load(address: int) -> int:
    """Read a word, and see all that was written before it was stored."""
    raise NotImplementedError


@primitive(_store)
def store(address: int, value: int) -> int:
    raise NotImplementedError


@primitive(lambda b, address, value: b.atomic_rmw("add", _pointer(b, address), value, "seq_cst"))
def fetch_add(address: int, value: int) -> int:
    """Add to a word atomically, and return what it held."""
    raise NotImplementedError


@primitive(lambda b, address, value: b.atomic_rmw("xchg", _pointer(b, address), value, "seq_cst"))
def exchange(address: int, value: int) -> int:
    """Replace a word atomically, and return what it held."""
    raise NotImplementedError


@primitive(_call)
def call(function: int, a: int, b: int, c: int, d: int) -> int:
    """Call a C function of up to four word-sized arguments."""
    raise NotImplementedError


@primitive(_pause)
def pause() -> int:
    """Tell the core that this is a spin loop."""
    raise NotImplementedError


@primitive(_swap_float_mode)
def swap_float_mode(mode: int) -> int:
    """Set this thread's floating-point control register, and return what it held."""
    raise NotImplementedError
