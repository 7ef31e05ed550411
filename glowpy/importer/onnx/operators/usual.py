"""The families that most networks are made of. The others are imported only if one is needed."""

from glowpy.importer.onnx.operators import (  # noqa: F401
    activation,
    casts,
    elementwise,
    gathering,
    matrix,
    movement,
    normalization,
    pooling,
    positions,
    reduction,
    shapes,
    windows,
)
from glowpy.importer.onnx.registry import registered_so_far

OP_TYPES = registered_so_far()
"""No other family adds a version of these."""
