"""The families that most networks are made of. The others are imported only if one is needed."""

from glowpy_backends.interpreter.kernels import (  # noqa: F401
    activation,
    arithmetic,
    attention,
    bits,
    conversion,
    convolution,
    functions,
    indexing,
    logic,
    matrix,
    memory,
    movement,
    normalization,
    pooling,
    quantized_products,
    reduction,
    sequences,
)
from glowpy_backends.interpreter.registry import built_in_so_far

INSTRUCTIONS = built_in_so_far()
"""No other family adds a kernel or an expansion for these."""
