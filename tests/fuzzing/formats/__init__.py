"""For each format, a function that damages a file and tries it. It may say how far it got."""

from random import Random

from tests.fuzzing.formats import (
    compiled,
    containers,
    graph_text,
    ir_text,
    models,
    tflite_files,
    yaml_files,
)

FORMATS = {
    "onnx": (models.onnx_file, 72),
    "tflite": (tflite_files.tflite_file, 16),
    "ir": (ir_text.listing, 16),
    "graph": (graph_text.listing, 8),
    "cache": (compiled.cache, 1),
    "bundle": (compiled.bundle_weights, 2),
    "saved": (containers.saved_model, 6),
    "spec": (yaml_files.spec, 2),
    "profile": (yaml_files.profile, 2),
    "checkpoint": (containers.checkpoint, 2),
}
"""With its weight among the seeds."""


def format_of(seed):
    return Random(f"format {seed}").choices(list(FORMATS), [s for _, s in FORMATS.values()])[0]
