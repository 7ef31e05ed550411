"""Damages many files, and reports each that gives neither a right answer nor a GlowError."""

import argparse
import gc
import io
import os
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from random import Random

import tests.conftest  # noqa: F401  It turns ONNX Runtime's telemetry off.
from glowpy import GlowError
from glowpy.codegen import kernel_cache
from glowpy.support import extensions
from tests.fuzzing import originals
from tests.fuzzing.formats import FORMATS, format_of
from tests.fuzzing.judging import EXCUSED
from tests.fuzzing.sandbox import Fault, Sandbox
from tests.fuzzing.trial import Trial, Unfinished

_SECONDS = 10
_MOST_EXCUSED_SHARE, _FEWEST_FOR_A_SHARE = 0.001, 10_000


def examine(folder, seed):
    """How far the file got. Any other ending is a fault."""
    name = format_of(seed)
    # The checked mode takes longer, and has no arena, which needs testing too.
    os.environ["GLOWPY_CHECKED"] = str(int(name in ("ir", "graph") or seed % 3 == 0))
    extensions._noted.clear()  # Or every model's key would digest all the specs tried so far.
    trial = Trial(Random(seed), folder, "cpu" if seed % 10 == 0 else "interpreter")
    attempt, _ = FORMATS[name]
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            return attempt(trial) or "ran"
    except GlowError:
        return "refused"
    except Unfinished:
        return "unfinished"


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzzing", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--files", type=int, default=100_000, help="how many seeds to try")
    parser.add_argument("--seeds", type=int, nargs="+", help="try just these")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--keep", type=Path, help="a folder to leave the last file in")
    options = parser.parse_args()
    kernel_cache._known = {}  # Kernels stay loaded, which saves reading and linking them anew.
    originals.by_operator()
    gc.freeze()
    tally = defaultdict(Counter)
    seeds = options.seeds or range(options.first, options.first + options.files)
    with tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(partial(examine, options.keep or Path(folder)), _SECONDS)
        for seed in seeds:
            if (name := format_of(seed)) in options.formats:
                try:
                    tally[name][outcome := sandbox(seed)] += 1
                    if outcome.startswith(EXCUSED):
                        print(f"seed {seed} ({name}): {outcome}", file=sys.stderr)
                except Fault as fault:
                    tally[name]["faults"] += 1
                    print(f"seed {seed} ({name}): {fault}\n", flush=True)
            if seed % 1000 == 999:
                print(f"up to seed {seed}: {_told(sum(tally.values(), Counter()))}", flush=True)
        sandbox.close()
    for name, outcomes in sorted(tally.items()):
        print(f"{name}: {_told(outcomes)}")
    total = sum(tally.values(), Counter())
    excused = sum(count for outcome, count in total.items() if outcome.startswith(EXCUSED))
    if excused >= _MOST_EXCUSED_SHARE * max(total.total(), _FEWEST_FOR_A_SHARE):
        return f"{excused} of {total.total()} files were excused, which is too many"
    return total["faults"] > 0


def _told(outcomes):
    return ", ".join(f"{number} {outcome}" for outcome, number in sorted(outcomes.items()))


if __name__ == "__main__":
    sys.exit(main())
