"""A few damaged files of each format. `python -m tests.fuzzing` tries many."""

import subprocess
import sys
from itertools import count
from pathlib import Path

from tests.fuzzing.formats import FORMATS, format_of

ROOT = Path(__file__).parents[2]
SEEDS = sorted({*range(24), *(next(s for s in count() if format_of(s) == f) for f in FORMATS)})
"""Few, since each can compile kernels of its own, but one of every format."""


def python(*arguments):
    """A process of its own, since this one may be over the sandbox's cap already."""
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=ROOT)


def test_no_file_gives_a_fault():
    run = python("-m", "tests.fuzzing", "--seeds", *map(str, SEEDS))
    assert run.returncode == 0, run.stdout + run.stderr
    assert {line.partition(":")[0] for line in run.stdout.splitlines()} == set(FORMATS)
    assert "agreed" in run.stdout and "refused" in run.stdout


def test_the_sandbox_reports_each_way_to_fail_and_goes_on():
    script = """if True:
        from tests.fuzzing.sandbox import Fault, Sandbox
        sandbox = Sandbox(eval, seconds=0.2, is_quiet=True)
        for code in ("__import__('os').abort()", "sum(range(2**60))", "bytearray(2**32)", "1 + 1"):
            try:
                print(sandbox(code))
            except Fault as fault:
                print(str(fault).splitlines()[-1].partition(":")[0])
    """
    assert python("-c", script).stdout.splitlines() == ["a crash", "a hang", "MemoryError", "2"]
