"""Asks a processor what it can do. Each architecture answers with a few words of feature bits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from glowpy.bundles.runtime.linkage import c_function
from glowpy.codegen.machines import Machine, architecture_of
from glowpy.codegen.primitives import get_int32

FEATURE_WORDS = 6

# The words of x86 are asked for in this order, so each is known to exist by the bits before it.
_BASIC, _EXTENDED, _SAVED_REGISTERS, _LEAF_7_EBX, _LEAF_7_ECX, _LEAF_7_1 = range(FEATURE_WORDS)
_EAX, _EBX, _ECX = range(3)
_EXTENDED_LEAF = 0x80000001
_HWCAP, _HWCAP2 = range(2)
_AT_HWCAP, _AT_HWCAP2 = 16, 26

# By LLVM's name for a feature, the word and the bit of all that must be set for it.
_BITS = {
    "x86_64": {
        "sse3": [(_BASIC, 0)],
        "ssse3": [(_BASIC, 9)],
        "fma": [(_BASIC, 12)],
        "cx16": [(_BASIC, 13)],
        "sse4.1": [(_BASIC, 19)],
        "sse4.2": [(_BASIC, 20)],
        "movbe": [(_BASIC, 22)],
        "popcnt": [(_BASIC, 23)],
        "avx": [(_BASIC, 27), (_BASIC, 28), (_SAVED_REGISTERS, 1), (_SAVED_REGISTERS, 2)],
        "f16c": [(_BASIC, 29)],
        "sahf": [(_EXTENDED, 0)],
        "lzcnt": [(_EXTENDED, 5)],
        "bmi": [(_LEAF_7_EBX, 3)],
        "avx2": [(_LEAF_7_EBX, 5)],
        "bmi2": [(_LEAF_7_EBX, 8)],
        "avx512f": [(_LEAF_7_EBX, 16), *((_SAVED_REGISTERS, bit) for bit in (5, 6, 7))],
        "avx512dq": [(_LEAF_7_EBX, 17)],
        "avx512cd": [(_LEAF_7_EBX, 28)],
        "avx512bw": [(_LEAF_7_EBX, 30)],
        "avx512vl": [(_LEAF_7_EBX, 31)],
        "avx512vnni": [(_LEAF_7_ECX, 11)],
        "avxvnni": [(_LEAF_7_1, 4)],
        "avx512bf16": [(_LEAF_7_1, 5)],
    },
    "aarch64": {"dotprod": [(_HWCAP, 20)], "bf16": [(_HWCAP2, 14)]},
    "riscv64": {"v": [(_HWCAP, ord("v") - ord("a"))]},
}

# LLVM has no intrinsic for `cpuid`, and llvmlite can assemble only for the host. So these bytes are
# put before the `ret` of an empty function.
_CPUID = (
    "53",  # push rbx
    "4989d0",  # mov r8, rdx
    "89f8",  # mov eax, edi
    "89f1",  # mov ecx, esi
    "0fa2",  # cpuid
    "418900",  # mov [r8], eax
    "41895804",  # mov [r8 + 4], ebx
    "41894808",  # mov [r8 + 8], ecx
    "5b",  # pop rbx
)
_CODE = bytes.fromhex("".join(_CPUID))
X86_MODULE = f"""
define void @glowpy.cpuid(i32 %leaf, i32 %subleaf, i64 %registers) naked noinline nounwind
    prologue [{len(_CODE)} x i8] [{", ".join(f"i8 {byte}" for byte in _CODE)}] {{
  ret void
}}
define i64 @glowpy.xgetbv() noinline nounwind "target-features"="+xsave" {{
  %word = call i64 @llvm.x86.xgetbv(i32 0)
  ret i64 %word
}}
"""

_cpuid = c_function("glowpy.cpuid", "void int int address")
_xgetbv = c_function("glowpy.xgetbv", "word")
_getauxval = c_function("getauxval", "address address")


def needs_of(machine: Machine) -> list[int]:
    """The bits that must be set in each word."""
    needs = [0] * FEATURE_WORDS
    if reader_for(machine.triple):
        bits = _BITS[architecture_of(machine.triple)]
        for feature in machine.features.split(","):
            for word, bit in bits.get(feature.removeprefix("+"), ()):
                needs[word] |= 1 << bit
    return needs


def reader_for(triple: str) -> Callable[..., Any] | None:
    """The implementation of `feature_word`. None if the target cannot query its features."""
    if architecture_of(triple) == "x86_64":
        return _x86_word
    return _linux_word if "linux" in triple else None


def _x86_word(number: int, scratch: int) -> int:
    if number == _SAVED_REGISTERS:
        return _xgetbv()
    if number == _BASIC:
        return _register(1, 0, _ECX, scratch)
    if number == _EXTENDED:
        return _register(_EXTENDED_LEAF, 0, _ECX, scratch)
    if number == _LEAF_7_1:
        return _register(7, 1, _EAX, scratch)
    return _register(7, 0, _EBX + number - _LEAF_7_EBX, scratch)


def _register(leaf: int, subleaf: int, register: int, scratch: int) -> int:
    _cpuid(leaf, subleaf, scratch)
    return get_int32(scratch, register)


def _linux_word(number: int, _: int) -> int:
    if number == _HWCAP:
        return _getauxval(_AT_HWCAP)
    return _getauxval(_AT_HWCAP2)
