"""What the header promises, and what bad arguments get."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int, c_size_t, c_void_p

import numpy as np
import pytest

import glowpy
from tests.bundles.library import Library, memory
from tests.bundles.toolchains import STRICT, call, tool
from tests.importer.models import assert_same, noise, parse, reference

MODEL = parse(
    """(int64[n] ids, float[n, 96] x) => (float[n, 200] y, float[n, 96] rows) {
        rows = Gather(table, ids)  sum = Add(rows, x)  hidden = MatMul(sum, w)  y = Softmax(hidden)
    }""",
    table=noise(10, 96),
    w=noise(96, 200),
)
TASK = ctypes.CFUNCTYPE(None, c_void_p, c_int)
PARALLEL_FOR = ctypes.CFUNCTYPE(None, c_void_p, c_int, TASK, c_void_p)


def feeds(rows):
    return {"ids": np.arange(rows) % 10, "x": noise(rows, 96)}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return Library(MODEL, tmp_path_factory.mktemp("bundle"))


@pytest.fixture(scope="module")
def model():
    return glowpy.compile(MODEL)


@pytest.fixture
def context(library):
    return library.open().feed(*feeds(5).values())


def test_any_size_gives_the_bits_of_the_compiled_model(context, model):
    for rows in (3, 0, 1, 700, 3):
        context.check(model, feeds(rows))
    results = dict(zip(("y", "rows"), context.results([np.float32] * 2), strict=True))
    assert_same(results, reference(MODEL, feeds(3)))


def test_measuring_needs_no_data_and_is_exact(context):
    context.inputs[0].data = context.inputs[1].data = None
    size = context.measure()
    assert [(t.shape[: t.rank], t.bytes) for t in context.outputs] == [
        ([5, 200], 4000),
        ([5, 96], 1920),
    ]
    assert context.attempt(memory(size)) == "BAD_ARGUMENT"
    context.feed(*feeds(5).values())
    assert context.attempt(memory(size - 64)) == "SHORT_WORKSPACE"
    assert context.attempt(memory(0)) == "SHORT_WORKSPACE"
    assert context.attempt(memory(size + 64)[4:]) == "MISALIGNED"
    assert context.attempt(memory(size)) == "OK"


def test_an_output_is_computed_in_its_own_buffer(context, model):
    alone, buffer = context.measure(), memory(4032)[32:]
    context.outputs[0].data, context.outputs[0].capacity = buffer.ctypes.data, 3999
    assert context.finish() == "SHORT_OUTPUT"
    assert "output y" in context.explanation
    context.outputs[0].capacity = 4000
    assert context.measure() <= alone - 4000
    assert context.finish() == "OK"
    assert buffer.tobytes() == model.run(feeds(5))["y"].tobytes()


def test_overlapping_memory_is_refused(context):
    assert context.finish() == "OK"
    context.inputs[1].data = context.outputs[1].data
    assert context.attempt(context.workspace) == "OVERLAP"
    context.feed(*feeds(5).values())
    context.outputs[1].data, context.outputs[1].capacity = context.inputs[1].data, 1920
    assert context.finish() == "OVERLAP"
    context.outputs[1].capacity = 2**64 - 1
    assert context.finish() == "BAD_ARGUMENT"
    context.outputs[1].capacity, own = 0, context.words.view(np.uint8)
    assert context.attempt(own[-own.ctypes.data % 64 :]) == "OVERLAP"


@pytest.mark.parametrize("shape", [(4, 96), (5, 95), (5,), (5, 96, 1), (-5, 96), (2**62, 2**62)])
def test_a_wrong_shape_is_refused(context, model, shape):
    context.inputs[1].rank, context.inputs[1].shape = len(shape), shape
    assert context.measure() == context.attempt(memory(1 << 16)) == "BAD_SHAPE"
    assert "x: f32<nx96>" in context.explanation.replace("(n)", "n")
    context.check(model, feeds(2))


@pytest.mark.parametrize("rank", [-1, 9])
def test_a_wrong_rank_is_refused(context, rank):
    context.inputs[0].rank = rank
    assert context.finish() == "BAD_SHAPE"


@pytest.mark.parametrize("index", [10, -11, 2**62])
def test_an_index_out_of_range_names_its_node(context, model, index):
    assert context.feed(np.array([1, index]), noise(2, 96)).finish() == "BAD_VALUE"
    assert re.search("gather.*out of range", context.explanation, re.IGNORECASE)
    context.check(model, feeds(2))


def test_wrong_weights_leave_the_context_closed(library, context):
    def opened(weights):
        return context.status("open", weights, c_size_t(weights.size))

    size = library.weights.size
    for length in (0, 8, size - 8, size - 1, size + 8):
        assert opened(memory(length)[:length]) == "WRONG_WEIGHTS"
    for place in (0, 8, 16, size // 2, size - 1):
        (damaged := memory(size)[:size])[...] = library.weights
        damaged[place] ^= 0x80
        assert opened(damaged) == "WRONG_WEIGHTS"
    assert opened(library.weights[8:]) == "MISALIGNED"
    assert context.finish() == "NOT_OPEN"


def test_null_and_copied_arguments(library, context):
    assert library.status("open", None, library.weights, c_size_t(0)) == "BAD_ARGUMENT"
    assert context.status("measure", None, context.outputs, None) == "BAD_ARGUMENT"
    assert context.status("measure", context.inputs, None, None) == "BAD_ARGUMENT"
    assert library.status("measure", None, context.inputs, context.outputs, None) == "NOT_OPEN"
    context.words = context.words.copy()
    assert context.finish() == "NOT_OPEN"


def test_every_status_has_a_text(library):
    texts = [library.c.net_status_text(n).decode() for n in range(-1, len(library.statuses) + 1)]
    assert texts[0] == texts[-1] and len(set(texts)) == len(library.statuses) + 1
    assert all(f"/* {text} */" in library.header for text in texts[1:-1])


def test_contexts_share_a_pool(library, model):
    pool, contexts = library.struct("pool"), [library.open() for _ in range(3)]
    assert library.status("start_pool", pool, 0) == "BAD_ARGUMENT"
    assert library.status("start_pool", pool, 3) == "OK"
    assert {context.status("use_pool", pool) for context in contexts} == {"OK"}
    with ThreadPoolExecutor(3) as callers:
        list(callers.map(lambda c: [c.check(model, feeds(n)) for n in range(900, 910)], contexts))
    library.c.net_stop_pool(c_void_p(pool.ctypes.data))
    assert contexts[0].status("use_pool", pool) == "BAD_ARGUMENT"
    contexts[0].check(model, feeds(900))


@pytest.mark.parametrize("is_concurrent", [True, False])
def test_the_callers_parallel_for(context, model, is_concurrent):
    counts = []

    @PARALLEL_FOR
    def parallel_for(_, count, task, argument):
        counts.append(count)
        with ThreadPoolExecutor(count if is_concurrent else 1) as threads:
            list(threads.map(task, [argument] * count, reversed(range(count))))

    assert context.status("use_threads", 3, parallel_for, None) == "OK"
    context.check(model, feeds(2000))
    assert counts == [3]


def test_the_object_has_no_writable_data_and_needs_little(library):
    symbols = [
        line.split()[-2:]
        for line in call(tool("nm"), "net.o", cwd=library.folder).stdout.splitlines()
    ]
    assert {kind for kind, _ in symbols} <= set("TtRrUSs")
    names = {(kind, name.lstrip("_")) for kind, name in symbols}
    assert all(name.startswith("net_") for kind, name in names if kind in "TRS")
    allowed = "memmove memcpy memset pipe read write close sched_yield getauxval"
    needed = {name for kind, name in names if kind == "U" and not name.startswith("pthread_")}
    assert needed <= set(allowed.split())


def test_bundles_link_together_from_cpp_whatever_their_names(tmp_path):
    odd = ['a*/"\\??/\n%s', "a b", "a.b", "größe"]
    graph = parse(
        "(float[2] a, float[2] b) => (float[2] c, float[2] d) { c = Add(a, b) d = Neg(a) }"
    )
    renamed = dict(zip("abcd", odd, strict=True))
    for value in (*graph.graph.input, *graph.graph.output):
        value.name = renamed[value.name]
        value.type.tensor_type.shape.dim[0].dim_param = "n*/"
    for node in graph.graph.node:
        node.input[:], node.output[:] = map(renamed.get, node.input), map(renamed.get, node.output)
    glowpy.bundle(graph, tmp_path, name="one", embed_weights=True)
    call(tool("cc"), *STRICT, "-c", "main.c", cwd=tmp_path)
    glowpy.bundle(MODEL, tmp_path, name="two", embed_weights=True)
    (tmp_path / "both.cpp").write_text(
        """#include <cstdio>
        #include "one.h"
        #include "two.h"
        one_context first;
        two_context second;
        int main() {
            std::printf("%s|%s|", one_inputs[0].name, one_inputs[ONE_INPUT_A_B].name);
            std::printf("%s|%s|", one_outputs[0].name, one_outputs[1].name);
            const two_port &x = two_inputs[TWO_INPUT_X];
            std::printf("%d %d ", x.type == TWO_TYPE_FLOAT32, x.rank);
            std::printf("%d %d", int(x.shape[0]), int(x.shape[1]));
            return one_open(&first, one_weights, ONE_WEIGHTS_BYTES)
                || two_open(&second, two_weights, TWO_WEIGHTS_BYTES)
                || two_open(&second, one_weights, ONE_WEIGHTS_BYTES) != TWO_WRONG_WEIGHTS;
        }"""
    )
    call(tool("c++"), *STRICT[1:], "both.cpp", "one.o", "two.o", "-pthread", cwd=tmp_path)
    assert call(tmp_path / "a.out").stdout.split("|") == [*odd, "1 2 -1 96"]
