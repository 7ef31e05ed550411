"""numba's allocator and helper library, which a kernel that allocates is linked to."""

from numba.core import registry, runtime


def load_runtime() -> None:
    """Make their symbols known to LLVM."""
    runtime.rtsys.initialize(registry.cpu_target.target_context)
