"""The compiled half of the runtime, which every plan carries."""

from __future__ import annotations

from functools import cache

from glowpy.codegen.kernel_cache import KernelCode, cached_code
from glowpy.codegen.machines import host_machine
from glowpy.runtime import binding, dispatch
from glowpy.support.digests import source_digest

_ROUTINES = (
    *(binding.bind, binding.lay_out, binding.place),
    *(dispatch.run_steps, dispatch.is_before_long_item, dispatch.serve),
)


@cache
def runtime_code() -> KernelCode:
    """Binding and dispatch as object code, untuned, so that one serves a whole architecture."""

    def write_llvm() -> str:
        from glowpy.codegen.word_compiler import translate

        return translate(_ROUTINES)

    machine = host_machine()._replace(cpu="", features="")
    exports = [routine.__name__ for routine in _ROUTINES]
    sources = source_digest("glowpy.runtime", "glowpy.support.arrays", "glowpy.types.words")
    return cached_code(sources, write_llvm, machine, exports, is_optimised=True)
