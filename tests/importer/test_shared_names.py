"""Axes that an exporter gave one name, though their sizes may differ."""

import subprocess
import sys

import numpy as np
import pytest

import glowpy
from glowpy import GlowError
from glowpy.graph import Builder, Graph
from glowpy.subject import open_subject
from glowpy.training import SGD, SquaredError, Trainer
from glowpy.types.tensors import TensorType
from tests.importer.models import assert_same, check, noise, parse, reference

SCORES = parse(
    """(float[B,T,4] queries, float[B,T,4] keys) => (y) {
        turned = Transpose<perm = [0, 2, 1]>(keys)
        y = MatMul(queries, turned)
    }"""
)


def lengths(queries, keys, batch=2):
    return {"queries": noise(batch, queries, 4), "keys": noise(batch, keys, 4, seed=1)}


def test_sizes_that_differ_compile_one_more_version(backend, compilations):
    compiled = check(SCORES, lengths(3, 3), lengths(5, 5), backend=backend)
    assert len(compilations) == 1
    for feeds in (lengths(2, 5), lengths(6, 3, batch=3), lengths(4, 4), lengths(1, 7)):
        assert_same(compiled.run(feeds), reference(SCORES, feeds))
    assert len(compilations) == 2


def test_within_one_input():
    model = parse("(float[S,2,S,S] x) => (y) { y = Conv(x, w) }", w=noise(3, 2, 2, 2))
    shapes = [(1, 2, 4, 6), (3, 2, 3, 3), (2, 2, 5, 5), (4, 2, 4, 3)]
    check(model, *({"x": noise(*shape)} for shape in shapes))


def test_one_of_them_broadcasts():
    model = parse("(float[N,3] x, float[N,1] step) => (y) { y = Add(x, step) }")
    sizes = [(2, 1), (2, 2), (1, 3), (4, 1), (1, 1)]
    check(model, *({"x": noise(n, 3), "step": noise(m, 1)} for n, m in sizes))


def test_in_a_later_stage():
    model = parse(
        """(float[N] a, float[N] b, bool[N] keep) => (y) {
            kept = Compress(a, keep)
            y = Concat<axis = 0>(a, kept, b)
        }"""
    )
    sizes = [(4, 4), (4, 2), (3, 6), (5, 5)]
    check(model, *({"a": noise(n), "b": noise(m), "keep": noise(n) > 0} for n, m in sizes))


def test_a_model_that_runs_only_if_they_differ():
    model = parse(
        """(float[T,T] x, float[T,2] values) => (y) {
            longer = Concat<axis = 0>(values, last)
            y = MatMul(x, longer)
        }""",
        last=noise(1, 2),
    )
    compiled = check(model, {"x": noise(2, 4), "values": noise(3, 2)})
    with pytest.raises(GlowError, match="MatMul 'y'"):
        compiled.run({"x": noise(3, 3), "values": noise(3, 2)})


def test_sizes_that_a_node_cannot_take_are_refused_in_every_version():
    model = parse("(float[N,N] a, float[N,N] b) => (y) { y = MatMul(a, b) }")
    good = {"a": noise(2, 3), "b": noise(3, 4)}
    compiled = glowpy.compile(model)
    for _ in range(2):
        with pytest.raises(GlowError, match="MatMul 'y'"):
            compiled.run({"a": noise(2, 3), "b": noise(5, 4)})
        assert_same(compiled.run(good), reference(model, good))


def test_hinted_shapes_may_differ(compilations):
    feeds = lengths(2, 5)
    check(SCORES, feeds, shapes={name: array.shape for name, array in feeds.items()})
    assert len(compilations) == 1


def test_a_graph_that_was_built_by_hand_means_its_names():
    g = Builder(Graph())
    a, b = (g.input(name, TensorType("float32", ["N"])) for name in "ab")
    g.output("y", g.concat(a, b, axis=0))
    with pytest.raises(GlowError, match=r"input 'b': .* input 'a' has N = 2"):
        glowpy.compile(g.graph).run({"a": noise(2), "b": noise(3)})


def test_another_process_finds_both_versions_without_the_importer(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOWPY_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("GLOWPY_PLAN_CACHE_MB", "GLOWPY_CHECKED"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "model.onnx").write_bytes(SCORES.SerializeToString())
    script = """
import sys, numpy as np, glowpy
model = glowpy.compile(f"{sys.argv[1]}/model.onnx")
np.save(f"{sys.argv[1]}/y.npy", model.run(dict(np.load(f"{sys.argv[1]}/feeds.npz")))["y"])
print("glowpy.importer.onnx.importing" in sys.modules)
"""
    for feeds, has_imported in ((lengths(2, 5), "True"), (lengths(6, 3), "False")):
        np.savez(tmp_path / "feeds.npz", **feeds)
        printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
        assert printed.strip() == has_imported
        assert_same({"y": np.load(tmp_path / "y.npy")}, reference(SCORES, feeds))


def test_the_tools_take_sizes_that_differ():
    shapes = {"queries": (2, 3, 4), "keys": (2, 5, 4)}
    open_subject(SCORES, {"shapes": shapes}).check_options()
    model, feeds = open_subject(SCORES, {"shapes": shapes}).ready(None)
    assert model.run(feeds)["y"].shape == (2, 3, 5)


PROJECTED = parse(
    """(float[B,T,4] queries, float[B,T,4] keys) => (y) {
        projected = MatMul(queries, w)
        turned = Transpose<perm = [0, 2, 1]>(keys)
        y = MatMul(projected, turned)
    }""",
    w=noise(4, 4),
)


def test_the_quantizer_parts_the_axes_that_differ_in_any_batch():
    quantized = glowpy.quantization.quantize(PROJECTED, [lengths(6, 6), feeds := lengths(3, 5)])
    answer, expected = glowpy.compile(quantized).run(feeds)["y"], reference(PROJECTED, feeds)["y"]
    assert np.linalg.norm(answer - expected) < 0.05 * np.linalg.norm(expected)


def test_the_trainer_parts_the_axes_that_its_shapes_do():
    shapes, feeds = {"queries": (2, 3, 4), "keys": (2, 5, 4)}, lengths(4, 7)
    trainer = Trainer(PROJECTED, SquaredError("y"), SGD(0.1), shapes=shapes)
    loss = trainer.step(feeds | {"targets": np.zeros((2, 4, 7), np.float32)})
    assert loss == pytest.approx(np.mean(reference(PROJECTED, feeds)["y"] ** 2), rel=1e-4)
