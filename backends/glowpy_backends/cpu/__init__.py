"""The default back end: schedules that generate vector code for the processor at hand."""

from glowpy_backends.cpu import decompositions  # noqa: F401 - importing registers them
from glowpy_backends.cpu.backend import CpuBackend
from glowpy_backends.cpu.bodies import body

__all__ = ["CpuBackend", "body"]
