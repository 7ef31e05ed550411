"""The default back end: schedules that generate vector code for the processor at hand."""

from glowpy_backends.cpu import meanings  # noqa: F401 - importing registers them
from glowpy_backends.cpu.backend import CpuBackend
from glowpy_backends.cpu.bodies import body
from glowpy_backends.cpu.narrow import meanings as narrow_meanings  # noqa: F401 - and these

__all__ = ["CpuBackend", "body"]
