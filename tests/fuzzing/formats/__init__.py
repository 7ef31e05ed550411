"""For each format, a function that damages a file and tries it. It may say how far it got."""

from tests.fuzzing.formats import containers, ir_text, models, yaml_files

FORMATS = {
    "onnx": (models.onnx_file, 72),
    "ir": (ir_text.listing, 16),
    "saved": (containers.saved_model, 6),
    "spec": (yaml_files.spec, 2),
    "profile": (yaml_files.profile, 2),
    "checkpoint": (containers.checkpoint, 2),
}
"""With its share of the seeds."""
