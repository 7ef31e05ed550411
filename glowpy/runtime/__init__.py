"""Runs a function: the back-end protocol, plans, the dispatch loop and native code."""

from glowpy.compiler.backend import Backend, Launch
from glowpy.runtime.callbacks import python_launch

__all__ = ["Backend", "Launch", "python_launch"]
