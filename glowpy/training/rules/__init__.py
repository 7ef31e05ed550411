"""The built-in gradient rules, one module per family. Importing this package registers them."""

from glowpy.training.rules import (  # noqa: F401
    attention,
    convolution,
    elementwise,
    embeddings,
    indexing,
    matrix,
    movement,
    normalization,
    pooling,
    reduction,
)
