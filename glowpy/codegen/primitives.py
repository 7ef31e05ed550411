"""Raw memory, atomics, indirect calls and processor state, for the word compiler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from glowpy.codegen.machines import architecture_of

WORD = 8

IEEE_MODE = 0
"""Round to nearest, keep subnormals, and trap on nothing."""

FLUSHING_MODE = -1
"""Likewise, but subnormal operands and results may count as zero."""

# The floating-point control register in IEEE's mode, and the bits that make it flush.
_CONTROL_BITS = {"x86_64": (0x1F80, 0x8040), "aarch64": (0, 1 << 24)}


def primitive(emit: Callable[..., Any]) -> Callable[..., int]:
    """The word compiler calls `emit` with an llvmlite builder before the caller's arguments."""
    emit.is_primitive = True  # type: ignore[attr-defined]
    return emit


@primitive
def get(b: Any, record: Any, index: Any) -> Any:
    """A word of a record that no other thread is writing."""
    return b.load(b.gep(_pointer(b, record), [index]))


@primitive
def put(b: Any, record: Any, index: Any, value: Any) -> None:
    b.store(value, b.gep(_pointer(b, record), [index]))


def _narrow_getter(bits: int) -> Callable[..., int]:
    def get_narrow(b: Any, array: Any, index: Any) -> Any:
        pointer = b.inttoptr(array, type(array.type)(bits).as_pointer())
        return b.sext(b.load(b.gep(pointer, [index])), array.type)

    return primitive(get_narrow)


get_int8, get_int16, get_int32 = map(_narrow_getter, (8, 16, 32))


@primitive
def move_bytes(b: Any, destination: Any, source: Any, count: Any) -> None:
    """The two may overlap."""
    from llvmlite import ir

    pointers = [b.inttoptr(each, ir.IntType(8).as_pointer()) for each in (destination, source)]
    _intrinsic(b, "llvm.memmove.p0.p0.i64", *pointers, count, ir.IntType(1)(0))


@primitive
def sum_overflows(b: Any, x: Any, y: Any) -> Any:
    return b.zext(b.extract_value(b.sadd_with_overflow(x, y), 1), x.type)


@primitive
def product_overflows(b: Any, x: Any, y: Any) -> Any:
    return b.zext(b.extract_value(b.smul_with_overflow(x, y), 1), x.type)


@primitive
def bit_length(b: Any, x: Any) -> Any:
    return b.sub(x.type(64), b.ctlz(x, type(x.type)(1)(0)))


@primitive
def load(b: Any, address: Any) -> Any:
    """Read a word, and see all that was written before it was stored."""
    return b.load_atomic(_pointer(b, address), "acquire", 8)


@primitive
def store(b: Any, address: Any, value: Any) -> None:
    b.store_atomic(value, _pointer(b, address), "release", 8)


@primitive
def fetch_add(b: Any, address: Any, value: Any) -> Any:
    """Add to a word atomically, and return what it held."""
    return b.atomic_rmw("add", _pointer(b, address), value, "seq_cst")


@primitive
def exchange(b: Any, address: Any, value: Any) -> Any:
    """Replace a word atomically, and return what it held."""
    return b.atomic_rmw("xchg", _pointer(b, address), value, "seq_cst")


@primitive
def call(b: Any, address: Any, *arguments: Any) -> Any:
    """Call a C function whose arguments and result are words."""
    from llvmlite import ir

    signature = ir.FunctionType(address.type, [address.type] * len(arguments))
    return b.call(b.inttoptr(address, signature.as_pointer()), arguments)


@primitive
def pause(b: Any) -> None:
    """Tell the core that this is a spin loop."""
    from llvmlite import ir

    match architecture_of(b.module.triple):
        case "x86_64":
            _intrinsic(b, "llvm.x86.sse2.pause")
        case "aarch64":
            _intrinsic(b, "llvm.aarch64.hint", ir.IntType(32)(1))


@primitive
def swap_float_mode(b: Any, mode: Any) -> Any:
    """Set this thread's floating-point mode, and return the one that it had.

    A mode is the bits in which the control register differs from IEEE's, so plans are portable.
    Processors that have no such bits listed are left as they are.
    """
    architecture, word = architecture_of(b.module.triple), mode.type
    if architecture not in _CONTROL_BITS:
        return word(IEEE_MODE)
    ieee, flushing = map(word, _CONTROL_BITS[architecture])
    control = b.xor(b.select(b.icmp_signed("==", mode, word(FLUSHING_MODE)), flushing, mode), ieee)
    return b.xor((_swap_mxcsr if architecture == "x86_64" else _swap_fpcr)(b, control), ieee)


def _swap_mxcsr(b: Any, control: Any) -> Any:
    from llvmlite import ir

    with b.goto_entry_block():
        register = b.alloca(ir.IntType(32))
    _intrinsic(b, "llvm.x86.sse.stmxcsr", register)
    previous = b.zext(b.load(register), control.type)
    b.store(b.trunc(control, ir.IntType(32)), register)
    _intrinsic(b, "llvm.x86.sse.ldmxcsr", register)
    return previous


def _swap_fpcr(b: Any, control: Any) -> Any:
    previous = _intrinsic(b, "llvm.aarch64.get.fpcr", returns_word=True)
    _intrinsic(b, "llvm.aarch64.set.fpcr", control)
    return previous


def _pointer(b: Any, address: Any) -> Any:
    return b.inttoptr(address, address.type.as_pointer())


def _intrinsic(b: Any, name: str, *arguments: Any, returns_word: bool = False) -> Any:
    from llvmlite import ir

    result = ir.IntType(64) if returns_word else ir.VoidType()
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return b.call(b.module.declare_intrinsic(name, fnty=signature), arguments)
