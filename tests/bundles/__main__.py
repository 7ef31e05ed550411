"""Runs many random graphs, or every instruction, as bundles for each target in turn."""

import argparse
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import tests.conftest  # noqa: F401 - it turns ONNX Runtime's telemetry off.
from tests.bundles import instructions
from tests.bundles.graphs import fault
from tests.differential.__main__ import crashes_onnx_runtime
from tests.differential.motifs import MOTIFS, draw

BATCH = 80
TARGETS = ("host", "aarch64", "wasm32", "aarch64-dotprod", "cortex-m7", "riscv64", "cortex-m4")


def attempts(options):
    """Each has a label, and a function from a folder to what went wrong."""
    if not options.instructions:
        for seed in range(options.first, options.first + options.graphs):
            if crashes_onnx_runtime(seed, tuple(MOTIFS)):
                continue
            target = options.targets[seed % len(options.targets)]
            yield f"seed {seed} on {target}", lambda f, s=seed, t=target: [fault(draw(s), f, t)]
        return
    rows = instructions.samples()
    for start, target in product(range(options.first, len(rows), BATCH), options.targets):
        batch = rows[start : start + BATCH]
        yield f"from {start} on {target}", partial(instructions.faults, batch, target=target)


def main():
    parser = argparse.ArgumentParser("python -m tests.bundles", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed or row")
    parser.add_argument("--graphs", type=int, default=700, help="how many seeds to try")
    parser.add_argument("--targets", nargs="+", default=TARGETS)
    parser.add_argument("--instructions", action="store_true", help="run these instead")
    bundles = faults = 0
    for label, attempt in attempts(parser.parse_args()):
        with tempfile.TemporaryDirectory() as folder:
            try:
                problems = list(filter(None, attempt(Path(folder))))
            except Exception as error:
                problems = [f"{type(error).__name__}: {error}"]
        bundles, faults = bundles + 1, faults + len(problems)
        print(f"{label}: {len(problems)} faults", file=sys.stderr)
        for problem in problems:
            print(f"{label}: {problem}\n", flush=True)
    print(f"{bundles} bundles, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
