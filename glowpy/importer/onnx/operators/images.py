"""Decoding image files, which runs in Python."""

from __future__ import annotations

from functools import partial
from typing import Literal

from glowpy.importer.onnx.python_steps import Run, python_step
from glowpy.importer.staging.nodes import Node
from glowpy.runtime.python_steps import images


@python_step("ImageDecoder", since=20)
def image_decoder(
    node: Node, file: str, *, pixel_format: Literal["RGB", "BGR", "Grayscale"] = "RGB"
) -> Run:
    images.pillow()
    return partial(images.decode, pixel_format=pixel_format)
