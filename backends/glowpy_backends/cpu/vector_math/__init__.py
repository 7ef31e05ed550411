"""Elementary functions on vectors of float32 or float64. LLVM would call libm once per lane.

Each reduces its argument to a short interval, and evaluates a polynomial there. None relies on a
fused multiply-add. docs/cpu.md gives the bounds on their errors, which the tests hold them to.
"""

from glowpy_backends.cpu.vector_math.activations import erf, gelu, sigmoid, tanh
from glowpy_backends.cpu.vector_math.exponentials import VANISHING_EXPONENT as VANISHING_EXPONENT
from glowpy_backends.cpu.vector_math.exponentials import exp, log
from glowpy_backends.cpu.vector_math.exponentials import exp_below_one as exp_below_one
from glowpy_backends.cpu.vector_math.exponentials import log1p as log1p

__all__ = ["erf", "exp", "gelu", "log", "sigmoid", "tanh"]
