"""Calls: threads, fork, state, and what a caller can rely on."""

import ctypes
import ctypes.util
import multiprocessing
import platform
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glowpy
from glowpy import ir
from glowpy.codegen import kernel_cache
from glowpy.graph import Builder, Graph

random = np.random.default_rng(0)
WEIGHTS = random.standard_normal((256, 256), np.float32) / 16


def network(threads):
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", ("n", 256)))
    for _ in range(3):
        x = g.tanh(g.mat_mul(x, g.constant("w", WEIGHTS)))
    g.output("y", g.soft_max(x))
    return glowpy.compile(g.graph, threads=threads)


def rows(count):
    return {"x": np.random.default_rng(count).standard_normal((count, 256), np.float32)}


def test_the_thread_count_does_not_change_a_bit():
    first, *others = (network(threads).run(rows(301))["y"] for threads in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_concurrent_calls_at_mixed_shapes():
    model, counts = network(threads=2), [1, 200, 7, 64, 0, 129]
    expected = {count: network(threads=1).run(rows(count))["y"] for count in counts}
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda count: model.run(rows(count))["y"], counts * 40)
    for count, answer in zip(counts * 40, answers, strict=True):
        np.testing.assert_array_equal(answer, expected[count])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.posix
def test_a_forked_child_can_use_the_model():
    model, context = network(threads=2), multiprocessing.get_context("fork")
    expected = model.run(rows(200))["y"]
    child = context.Process(
        target=lambda: np.testing.assert_array_equal(model.run(rows(200))["y"], expected)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_new_shape_compiles_nothing(monkeypatch):
    model = network(threads=1)
    monkeypatch.delattr(kernel_cache, "digest_of")
    for count in range(100):
        assert model.run(rows(count))["y"].shape == (count, 256)


def test_inputs_may_be_strided_or_read_only_and_outputs_are_the_caller_s():
    model, x = network(threads=1), rows(6)["x"]
    first = model.run({"x": x})["y"]
    kept = first.copy()
    frozen = np.asfortranarray(x[::-1])
    frozen.flags.writeable = False
    np.testing.assert_array_equal(model.run({"x": frozen})["y"], kept[::-1])
    np.testing.assert_array_equal(first, kept)
    assert first.flags.writeable


def test_state_lasts_between_calls_which_take_turns(backend):
    function = ir.Function()
    b = ir.Builder(function)
    total = b.state("total", np.zeros(3, np.int64))
    b.element_add(total, total, b.input("x", total.type))
    b.copy(b.output("y", total.type), total)
    model, ones = glowpy.compile(function, backend), {"x": np.ones(3, np.int64)}
    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: model.run(ones)["y"][0], range(500)))
    assert sorted(seen) == list(range(1, 501))
    assert glowpy.compile(function, backend).run(ones)["y"].tolist() == [1, 1, 1]


@pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="FE_UPWARD has another value elsewhere"
)
def test_the_caller_s_rounding_mode_is_neither_used_nor_lost():
    is_windows = sys.platform == "win32"
    libm = ctypes.CDLL("ucrtbase" if is_windows else ctypes.util.find_library("m"))
    upward = 0x200 if is_windows else 0x800
    model, feeds = network(threads=2), rows(100)
    expected = model.run(feeds)["y"]
    libm.fesetround(upward)
    try:
        actual = model.run(feeds)["y"]
        third = np.float32(1) / np.float32(25)
    finally:
        libm.fesetround(0)
    np.testing.assert_array_equal(actual, expected)
    assert third > np.float32(1) / np.float32(25)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"backend": "cpuu"}, "did you mean 'cpu'"),
        ({"backend": []}, "list of back ends is empty"),
        ({"threads": 0}, "threads must be"),
        ({"threads": 1.5}, "threads must be"),
        ({"shapes": {"z": (1, 2)}}, "unknown input 'z'"),
        ({"shapes": {"x": (1,)}}, "rank"),
        ({"shapes": {"x": "1x2"}}, "shapes must"),
        ({"passes": ["fast"]}, "passes must"),
        ({"memory_limit": "1GB"}, "memory_limit must"),
    ],
)
def test_bad_options_are_named(options, problem):
    function = ir.parse("function f {\n%x = input f32<(n)x2>\n}")
    with pytest.raises(glowpy.GlowError, match=problem):
        glowpy.compile(function, **options)
