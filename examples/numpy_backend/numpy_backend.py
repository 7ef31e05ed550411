"""A back end that hands matrix products to numpy, and everything else to the interpreter."""

from collections.abc import Sequence

import numpy as np

from glowpy import ir
from glowpy.runtime import Launch, python_launch
from glowpy_backends.interpreter import Interpreter

PRODUCTS = (ir.INSTRUCTIONS["MatMul"], ir.INSTRUCTIONS["BatchMatMul"])


def multiply(dest, lhs, rhs):
    np.matmul(lhs, rhs, out=dest)


class NumpyBackend(Interpreter):
    def launches(self, op: ir.Instruction) -> Sequence[Launch]:
        if isinstance(op, PRODUCTS):
            return [python_launch(op, multiply, copy=False)]
        return super().launches(op)
