"""Quantize the digits model, and write its bundle and the digits to read into a folder."""

import sys
from pathlib import Path

import numpy as np

import glowpy
from glowpy.quantization import quantize

DIGITS = Path(__file__).parent.parent / "digits"

if __name__ == "__main__":
    folder, training = Path(sys.argv[1]), np.load(DIGITS / "training.npz")["images"]
    model = quantize(DIGITS / "digits.onnx", [{"images": training[:200]}])
    # With the shape known, the header can state the workspace's size.
    glowpy.bundle(model, folder, name="digits", target="cortex-m7", shapes={"images": (1, 1, 8, 8)})

    held_out = np.load(DIGITS / "held_out.npz")
    rows = zip(held_out["labels"], held_out["images"].reshape(-1, 64), strict=True)
    lines = (f"{{{label}, {{{', '.join(map(str, pixels))}}}}},\n" for label, pixels in rows)
    (folder / "samples.inc").write_text("".join(lines))
