"""TFLite's operators, by family. Importing this registers them all."""

from glowpy.importer.tflite.operators import (  # noqa: F401
    activation,
    audio,
    control,
    detection,
    elementwise,
    images,
    indexing,
    layers,
    movement,
    quantization,
    recurrent,
    reduction,
    shapes,
    windows,
)
from glowpy.importer.tflite.registry import OPERATORS as OPERATORS
