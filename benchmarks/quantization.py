"""The size and error of quantized models: python -m benchmarks.quantization MODELS_DIR

It needs `resnet50` and `resnet50_int8` to have been built there, and the `bench` extra.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import glowpy
from benchmarks.accuracy import relative_error
from benchmarks.engines import LOADERS, REFERENCE
from benchmarks.zoo import photos
from glowpy.quantization import quantize

DIGITS = Path(__file__).parents[1] / "examples" / "digits"
VARIANTS = [
    {},
    {"ranges": "minmax"},
    {"ranges": "percentile"},
    {"ranges": "kl"},
    {"schema": "symmetric"},
    {"schema": "power-of-two"},
    {"per_channel": False},
]


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("model.*"))


def measure_resnet(models: Path) -> None:
    """Calibrated on the crops that `resnet50_int8` was calibrated on, and tried on others."""
    original, peer = models / "resnet50", models / "resnet50_int8"
    feeds = {"pixel_values": photos(32, seed=2)}
    (expected,) = LOADERS[REFERENCE](original / "model.onnx", 1)(feeds)

    def show(label: object, folder: Path, logits: np.ndarray) -> None:
        share, error = size_of(folder) / size_of(original), relative_error(logits, expected)
        print(f"{label}: {share:.1%} of the size, error {error:.1%}", flush=True)

    # Without VNNI, ONNX Runtime's sums can saturate, which is not the file's fault.
    for engine in ("onnxruntime", "glowpy"):
        show(f"{peer.name} in {engine}", peer, *LOADERS[engine](peer / "model.onnx", 1)(feeds))
    start = time.perf_counter()
    batches = ({"pixel_values": photo[None]} for photo in photos(16, seed=1))
    profile = quantize(original / "model.onnx", batches).profile
    print(f"calibrated and reported in {time.perf_counter() - start:.0f} s")
    for options in VARIANTS:
        model = glowpy.compile(quantize(original / "model.onnx", profile=profile, **options))
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model.glow"))
            show(options or "defaults", Path(folder), model.run(feeds)["logits"])


def measure_digits() -> None:
    """With 20 random calibration sets, of 100 training images each."""
    with np.load(DIGITS / "held_out.npz") as held_out:
        images, labels = held_out["images"], held_out["labels"]
    held = {image.tobytes() for image in images}
    everything = (load_digits().images[:, None] / 16).astype(np.float32)
    training = np.array([image for image in everything if image.tobytes() not in held])

    def correct(model: object) -> int:
        logits = glowpy.compile(model).run({"images": images})["logits"]
        return int(np.sum(logits.argmax(1) == labels))

    generator, original = np.random.default_rng(0), DIGITS / "digits.onnx"
    samples = (generator.choice(training, 100, replace=False) for _ in range(20))
    counts = Counter(correct(quantize(original, [{"images": sample}])) for sample in samples)
    print(f"digits: {correct(original)} right in float, and quantized {sorted(counts.items())}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    measure_resnet(Path(sys.argv[1]))
    measure_digits()
