"""Kernels that are written in LLVM IR."""

from glowpy.codegen.kernel_cache import cached_code
from glowpy.codegen.machines import host_machine


def native(body, declarations=""):
    source = f"{declarations}\ndefine i64 @kernel(ptr %args, i64 %begin, i64 %end, i64 %worker)"
    source += f"{{\n{body}\n}}"
    return cached_code(source, lambda: source, host_machine())


def returning(number):
    return f"define i64 @kernel() {{ ret i64 {number} }}"


def status_of(code, arguments=0):
    return code.linked().function()(arguments, 0, 1, 0)
