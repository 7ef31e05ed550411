"""Build the benchmark models: python -m benchmarks.build OUT_DIR [NAME...]

Writes OUT_DIR/NAME/model.onnx (with any external data beside it) and OUT_DIR/NAME/inputs.npz, keyed
by graph input name. No names means all; models already built are skipped. Each model is left as its
tool wrote it. Needs the `bench` extra, but tiny_mlp, minilm, minilm_int8 and piper need only
huggingface_hub, onnx and numpy.
"""

import sys
from pathlib import Path

from benchmarks import further, zoo

BUILDERS = zoo.BUILDERS | further.BUILDERS
GROUPS = {
    "main": ["resnet50", "vit", "minilm", "gpt2", "mobilenet_v2", "dlrm", "tiny_mlp"],
    "further": [
        *("resnet50_batch8", "minilm_8x256", "minilm_1x16"),
        *(name for name in further.BUILDERS if not name.endswith("_traced")),
    ],
    "int8": sorted(zoo.QUANTIZED),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(f"{__doc__}\n{zoo.__doc__}\n{further.__doc__}")
    if unknown := [name for name in sys.argv[2:] if name not in BUILDERS]:
        sys.exit(f"unknown model: {', '.join(unknown)} (choose from {', '.join(BUILDERS)})")
    for name in sys.argv[2:] or BUILDERS:
        zoo.build(Path(sys.argv[1]) / name, BUILDERS[name])


if __name__ == "__main__":
    main()
