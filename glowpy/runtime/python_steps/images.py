"""Decodes image files with Pillow, which is optional."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.support.arrays import Array

# Pillow reads many more, some by starting other programs.
_FORMATS = ("BMP", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")


def pillow() -> Any:
    try:
        from PIL import Image
    except ImportError:
        raise GlowError("decoding an image needs Pillow", hint="pip install pillow") from None
    return Image


def decode(file: Array, *, pixel_format: str) -> Array:
    """The image as HWC. As ONNX specifies, an unreadable file gives an empty one."""
    if file.dtype != np.uint8:
        raise GlowError("its input must be the bytes of a file, as a tensor of uint8")
    image, is_grey = pillow(), pixel_format == "Grayscale"
    try:
        opened = image.open(io.BytesIO(file.tobytes()), formats=_FORMATS)
        pixels = np.atleast_3d(np.asarray(opened.convert("L" if is_grey else "RGB")))
    except (OSError, ValueError, SyntaxError, image.DecompressionBombError):
        return np.empty((0, 0, 1 if is_grey else 3), np.uint8)
    return np.array(pixels[..., ::-1] if pixel_format == "BGR" else pixels, order="C")
