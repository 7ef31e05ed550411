"""A model's source as plain data, and the file that holds it."""

from glowpy.support.arrays import Array

SUFFIX = ".glow"
NOT_SAVED = "this is not a saved glowpy model, or it is truncated or damaged"


def is_safetensors(data: Array) -> bool:
    """Whether it starts as safetensors does: with a length under 4 GiB, and then JSON."""
    return data[4:10].tobytes() == b'\0\0\0\0{"'
