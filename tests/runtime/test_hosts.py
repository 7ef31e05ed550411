"""What a host may limit, forbid or set, which must not change an answer or end the process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import glowpy
from glowpy.support import system

ROOT = Path(__file__).parents[2]


def product(weights):
    rows, columns = weights.shape
    graph = f"(float[n,{rows}] x) => (float[n,{columns}] y) {{ y = MatMul(x, w) }}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> m {graph}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), "w"))
    return model


def printed(setting, backend="cpu", **environment):
    """By a process that runs `setting` and then a product of ones, and prints it or the error."""
    script = f"""if True:
        import numpy as np, glowpy
        from tests.runtime.test_hosts import product
        {textwrap.indent(textwrap.dedent(setting), " " * 8).strip()}
        try:
            model = glowpy.compile(product(np.ones((512, 512))), {backend!r}, threads=2)
            x = np.ones((512, 512), np.float32)
            print(np.unique([model.run({{"x": x}})["y"] for _ in range(5)]))
        except glowpy.GlowError as error:
            print(error)
    """
    command, environment = [sys.executable, "-c", script], os.environ | environment
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/seen/from/outside", {"cpu.max": "150000 100000"}, 2),
        ("0::/slice/app", {"slice/app/cpu.max": "100000 100000"}, 1),
        ("0::/slice/app", {"slice/other/cpu.max": "100000 100000"}, 64),
        ("0::/a/b/c", {"a/cpu.max": "3 1", "a/b/cpu.max": "8 1", "a/b/c/cpu.max": "max 1"}, 3),
        (
            "5:memory:/elsewhere\n4:cpu,cpuacct:/job:7\n0::/",
            {"cpu/job:7/cpu.cfs_quota_us": "400000\n", "cpu/job:7/cpu.cfs_period_us": "100000\n"},
            4,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
@pytest.mark.posix
def test_the_tightest_quota_above_the_process_counts(
    membership, files, cores, tmp_path, monkeypatch
):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(system, "_CGROUP", tmp_path)
    monkeypatch.setattr(system, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert system.usable_cores() == cores


def test_a_program_that_gives_its_threads_small_stacks(empty_cache):
    setting = """
        import atexit, threading
        threading.stack_size(64 << 10)
        atexit.register(lambda: print(threading.stack_size() >> 10))
    """
    assert printed(setting).split() == ["[512.]", "64"]


@pytest.mark.skipif(sys.platform != "linux", reason="it is a setting of Linux")
def test_a_process_that_may_not_make_memory_executable():
    setting = """
        import ctypes
        PR_SET_MDWE = 65
        if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0):
            raise SystemExit
    """
    if not (said := printed(setting)):
        pytest.skip("it needs Linux 6.3")
    assert "may not make memory executable" in said


def test_numba_compiles_though_it_was_told_not_to(empty_cache):
    assert printed("", "interpreter", NUMBA_DISABLE_JIT="1") == "[512.]"


@pytest.mark.parametrize("weights", [None, "float16", "bfloat16", "int8", "int4"])
def test_the_callers_seterr_is_not_the_compilers(weights, compilations):
    tiny = np.full((64, 32), 1e-44)
    tiny[0, 0] = 1
    model = product(tiny)
    with np.errstate(all="raise"):
        y = glowpy.compile(model, weights=weights).run({"x": np.ones((1, 64), np.float32)})["y"]
        assert set(np.geterr().values()) == {"raise"}
    np.testing.assert_allclose(y, np.eye(1, 32), atol=0.01)
