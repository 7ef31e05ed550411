"""What a target needs besides the kernels' LLVM IR, or instead of some of it."""

from __future__ import annotations

import re

from glowpy.bundles.runtime.processors import X86_MODULE
from glowpy.codegen.machines import architecture_of

_WIDE_MASKED = re.compile(r"@llvm\.masked\.(load|store)\.v(32|64)([if])(\d+)\.p0")
_FLOATS = {"16": "half", "32": "float", "64": "double"}

# LLVM calls this for the high half of a product, and no library comes with WebAssembly.
_WASM_MODULE = """
define i128 @__multi3(i128 %a, i128 %b) nounwind {
  %a.low = trunc i128 %a to i64
  %b.low = trunc i128 %b to i64
  %a.top = lshr i128 %a, 64
  %b.top = lshr i128 %b, 64
  %a.high = trunc i128 %a.top to i64
  %b.high = trunc i128 %b.top to i64
  %a0 = and i64 %a.low, u0xFFFFFFFF
  %b0 = and i64 %b.low, u0xFFFFFFFF
  %a1 = lshr i64 %a.low, 32
  %b1 = lshr i64 %b.low, 32
  %p00 = mul i64 %a0, %b0
  %p01 = mul i64 %a0, %b1
  %p10 = mul i64 %a1, %b0
  %p11 = mul i64 %a1, %b1
  %p00.carry = lshr i64 %p00, 32
  %first = add i64 %p10, %p00.carry
  %first.low = and i64 %first, u0xFFFFFFFF
  %second = add i64 %p01, %first.low
  %first.carry = lshr i64 %first, 32
  %second.carry = lshr i64 %second, 32
  %carries = add i64 %first.carry, %second.carry
  %own = add i64 %p11, %carries
  %left = mul i64 %a.high, %b.low
  %right = mul i64 %a.low, %b.high
  %crossed = add i64 %left, %right
  %high = add i64 %own, %crossed
  %low = mul i64 %a.low, %b.low
  %high.wide = zext i64 %high to i128
  %low.wide = zext i64 %low to i128
  %top = shl i128 %high.wide, 64
  %product = or i128 %top, %low.wide
  ret i128 %product
}
"""
_SUPPORT = {"wasm32": _WASM_MODULE, "x86_64": X86_MODULE}


def support_modules(triple: str) -> list[str]:
    """What the code for this target may call, and no library has."""
    return [module for name, module in _SUPPORT.items() if name == architecture_of(triple)]


def for_target(llvm: str, triple: str) -> str:
    return _with_wide_masks_outlined(llvm) if architecture_of(triple) == "wasm32" else llvm


def _with_wide_masks_outlined(llvm: str) -> str:
    """LLVM's WebAssembly back end crashes if it sees the comparison behind a mask of 32 lanes."""
    accesses = {found[0]: found.groups() for found in _WIDE_MASKED.finditer(llvm)}
    for intrinsic, (access, lanes, kind, bits) in accesses.items():
        own = intrinsic.replace("@llvm.", "@outlined.")
        llvm = re.sub(rf"(call .*){re.escape(intrinsic)}", rf"\1{own}", llvm)
        vector, mask = (
            f"<{lanes} x {_FLOATS[bits] if kind == 'f' else kind + bits}>",
            f"<{lanes} x i1>",
        )
        if access == "load":
            parameters = f"ptr %at, {mask} %mask, {vector} %rest"
            result, body = vector, f"%x = call {vector} {intrinsic}({parameters})\n ret {vector} %x"
        else:
            parameters = f"{vector} %x, ptr %at, {mask} %mask"
            result, body = "void", f"call void {intrinsic}({parameters})\n ret void"
        llvm += f"\ndefine internal {result} {own}({parameters}) noinline {{\n {body}\n}}\n"
    return llvm
