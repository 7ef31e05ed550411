"""The importers of ATen's operators, by family. Importing this package registers them all."""

from glowpy.importer.torch.operators import (
    activations,
    complex_numbers,
    control,
    creation,
    elementwise,
    indexing,
    matrices,
    movement,
    normalization,
    ordering,
    recurrent,
    reductions,
    resampling,
    windows,
)

__all__ = [
    "activations",
    "complex_numbers",
    "control",
    "creation",
    "elementwise",
    "indexing",
    "matrices",
    "movement",
    "normalization",
    "ordering",
    "recurrent",
    "reductions",
    "resampling",
    "windows",
]
