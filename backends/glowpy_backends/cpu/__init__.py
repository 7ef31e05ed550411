"""The default back end: schedules that generate vector code for the processor at hand."""

from typing import TYPE_CHECKING, Any

from glowpy_backends.cpu import decompositions  # noqa: F401 - importing registers them
from glowpy_backends.cpu.backend import CpuBackend
from glowpy_backends.cpu.bodies import body
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder
from glowpy_backends.cpu.schedules.matrix import matmul
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target

if TYPE_CHECKING:
    from glowpy_backends.cpu.checking import check_schedule

__all__ = ["CpuBackend", "KernelBuilder", "Target", "body", "check_schedule", "matmul", "schedule"]


def __getattr__(name: str) -> Any:
    if name != "check_schedule":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from glowpy_backends.cpu.checking import check_schedule  # It imports the tools.

    return check_schedule
