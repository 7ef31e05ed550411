"""The importers of ATen's operators, by family. Importing this package registers them all."""

from glowpy.importer.torch.operators import (
    activations,
    attention,
    complex_numbers,
    control,
    creation,
    elementwise,
    indexing,
    matrices,
    movement,
    normalization,
    ordering,
    randomness,
    recurrent,
    reductions,
    resampling,
    windows,
)

__all__ = [
    "activations",
    "attention",
    "complex_numbers",
    "control",
    "creation",
    "elementwise",
    "indexing",
    "matrices",
    "movement",
    "normalization",
    "ordering",
    "randomness",
    "recurrent",
    "reductions",
    "resampling",
    "windows",
]
