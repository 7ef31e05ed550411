"""A whole call's share of the machine's limits: python -m benchmarks.peaks MODELS_DIR NAME...

Arithmetic is counted by each instruction's definition, so Winograd's method can exceed the peak.
"""

import sys
from pathlib import Path

from benchmarks.engines import load_feeds
from glowpy import tools


def measure(folder: Path) -> None:
    profile = tools.profile(folder / "model.onnx", load_feeds(folder), calls=20, threads=1)
    rows, limits = profile.instructions, profile.limits
    computing = sum(row.operations for row in rows) / profile.seconds
    moving = sum(row.bytes for row in rows) / profile.seconds
    print(
        f"{folder.name}: {computing / 1e9:.0f} GFLOP/s, {computing / limits.operations:.0%} of "
        f"{limits.operations / 1e9:.0f}; {moving / 1e9:.1f} GB/s, {moving / limits.bytes:.0%} of "
        f"{limits.bytes / 1e9:.1f}"
    )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for name in sys.argv[2:]:
        measure(Path(sys.argv[1], name))
