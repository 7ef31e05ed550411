"""Whatever compiles comes back from a saved file and from a pickle."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.graph import Builder, Graph
from tests.importer.models import assert_same, noise, parse, reference
from tests.random_programs import RandomProgram
from tests.saving.models import PRODUCTS, W, X, assert_identical, assert_right, product

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(params=["saved", "pickled"])
def again(request, tmp_path):
    """Sends a model through its stored form twice, since a copy must be as good as the original."""

    def saved(model):
        model.save(tmp_path / "m.glow")
        return glowpy.load(tmp_path / "m.glow")

    once = saved if request.param == "saved" else lambda model: pickle.loads(pickle.dumps(model))
    return lambda model: once(once(model))


@pytest.mark.parametrize("make", PRODUCTS)
def test_each_source_takes_every_shape(make, again, always_mapped):
    original = glowpy.compile(make())
    copy = again(original)
    assert (copy.inputs, copy.outputs) == (original.inputs, original.outputs)
    for x in (X, X[:1], X[:0]):
        assert_right(copy, x)
        assert_identical(copy.run({"x": x}), original.run({"x": x}))


@pytest.mark.parametrize("make", PRODUCTS)
def test_loading_for_another_target_or_back_end(make, tmp_path, target, monkeypatch):
    glowpy.compile(make()).save(tmp_path / "m.glow")
    monkeypatch.delenv("GLOWPY_TARGET")
    glowpy.compile(make()).save(tmp_path / "on the host.glow")
    assert (tmp_path / "m.glow").read_bytes() == (tmp_path / "on the host.glow").read_bytes()
    monkeypatch.setenv("GLOWPY_TARGET", target.name)
    assert_right(glowpy.load(tmp_path / "m.glow"))
    assert_right(glowpy.load(tmp_path / "m.glow", "interpreter", threads=3))


def test_compile_knows_a_saved_model_under_any_name_and_as_bytes(tmp_path):
    glowpy.compile(product()).save(path := tmp_path / "model é.bin")
    for source in (path, str(path), path.read_bytes()):
        assert_right(glowpy.compile(source))


def test_external_data_is_taken_along(tmp_path, again):
    onnx.save(product(), tmp_path / "m.onnx", save_as_external_data=True, location="data")
    original = glowpy.compile(tmp_path / "m.onnx")
    (tmp_path / "data").unlink()
    assert_right(again(original))


def test_stages_and_the_weights_of_subgraphs(again):
    model = parse(
        """(float[N,8] x, bool flag, int64[2] shape) => (y) {
            p = If(flag) <
                then_branch = yes () => (a) { a = MatMul(x, w) },
                else_branch = no () => (b) { c = Constant<value = float {0}>() \n b = MatMul(x, c) }
            >
            y = Reshape(p, shape)
        }"""
    )
    yes, no = (attribute.g for attribute in model.graph.node[0].attribute)
    yes.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    no.node[0].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(-W))
    for source in (model, model.SerializeToString()):
        copy = again(glowpy.compile(source))
        for flag in (True, False):
            feeds = {"x": X, "flag": np.array(flag), "shape": np.array([-1, 6])}
            assert_same(copy.run(feeds), reference(model, feeds))


def test_the_weights_of_a_local_function(again):
    model = parse(
        """(float[N,8] x) => (y) { y = local.Project(x) }
        <domain: "local", opset_import: ["" : 17]>
        Project (a) => (b) { w = Constant<value = float {0}>() \n b = MatMul(a, w) }"""
    )
    model.opset_import.add(domain="local", version=1)
    model.functions[0].node[0].attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(W))
    assert_right(again(glowpy.compile(model.SerializeToString())))


def test_an_initializer_stays_overridable(again):
    model = parse("(float[N,8] x, float[8,48] w) => (y) { y = MatMul(x, w) }", w=W)
    copy = again(glowpy.compile(model))
    assert_right(copy)
    assert_same(copy.run({"x": X, "w": 2 * W}), {"y": X @ (2 * W)})


def test_chosen_outputs_and_shapes_are_kept(again):
    model = parse("(float[N,8] x, float[48] b) => (z) { y = MatMul(x, w) \n z = Add(y, b) }", w=W)
    original = glowpy.compile(model, outputs=["y"], shapes={"x": (np.int64(7), 8)})
    copy = again(original)
    assert copy.memory_plan.size == original.memory_plan.size
    assert_same(copy.run({"x": X, "b": W[0]}), {"y": X @ W})


def test_outputs_can_be_chosen_at_loading(tmp_path):
    model = parse("(float[N,8] x) => (z) { y = MatMul(x, w) \n z = Neg(y) }", w=W)
    glowpy.compile(model).save(tmp_path / "m.glow")
    assert_right(glowpy.load(tmp_path / "m.glow", outputs=["y"]))


@pytest.mark.parametrize(
    "dtype", [bool, "int8", "float16", "int64", "complex64", ml_dtypes.bfloat16, ml_dtypes.int4]
)
def test_weights_of_each_kind(dtype, again):
    data = noise(3, 1001, dtype=np.int8).clip(-8, 7).astype(dtype)
    copy = again(glowpy.compile(parse("() => (odd, w) {}", odd=np.ones(1025, "int8"), w=data)))
    np.testing.assert_array_equal(copy.run({})["w"], data, strict=True)


def test_a_function_goes_on_from_its_state(again):
    original = glowpy.compile(ir.parse((FORMATS / "function_v1.ir").read_text("utf-8")))
    feeds = {"x": noise(2, 4), "row ids": np.array([2, 0])}
    assert original.run(feeds)["calls"] == 41
    copy = again(original)
    for calls in (42, 43):
        assert_identical(outputs := copy.run(feeds), original.run(feeds))
        assert outputs["calls"] == calls


def test_a_graph_goes_on_from_its_state(again):
    g = Builder(Graph())
    first, second = (g.state("generator", np.uint64(seed)) for seed in (1, 2))
    for name, state in {"generator": first, "other": second}.items():
        g.output(name, g.random_uniform(state, ir.TensorType("float64", (3,)))[0])
    original = glowpy.compile(g.graph)
    earlier = original.run({})
    assert_identical(later := again(original).run({}), original.run({}))
    assert not np.array_equal(earlier["other"], later["other"])


def test_a_graph_with_views_repeated_names_and_requirements(again):
    g = Builder(Graph("odd name"))
    x = g.input("x", ir.TensorType("float32", ("N", 8)))
    pairs = g.reshape(g.relu(g.relu(x)), (ir.symbol("N") // 2, 16))
    for name, value in {"pairs": pairs, "x": x, "w": g.constant("x", W), "twice": pairs}.items():
        g.output(name, value)
    copy = again(glowpy.compile(g.graph))
    positive = X[:4].clip(0).reshape(2, 16)
    expected = {"pairs": positive, "x": X[:4], "w": W, "twice": positive}
    assert_identical(copy.run({"x": X[:4]}), expected)
    with pytest.raises(GlowError, match="cannot reshape"):
        copy.run({"x": X})


def test_a_function_with_views_and_reuse(again):
    program = RandomProgram(3, length=30)
    original = glowpy.compile(program.function, outputs=["y1", "y0"])
    assert_identical(again(original).run(program.feeds), original.run(program.feeds))


def test_a_session_opens_a_saved_model_and_pickles(tmp_path):
    glowpy.compile(product()).save(tmp_path / "m.glow")
    session = pickle.loads(pickle.dumps(glowpy.InferenceSession(tmp_path / "m.glow")))
    assert [(arg.name, arg.shape) for arg in session.get_inputs()] == [("x", ["N", 8])]
    assert_same({"y": session.run(None, {"x": X})[0]}, {"y": X @ W})


def test_a_pickle_keeps_the_options_but_not_the_cores_of_this_machine(monkeypatch):
    chosen = glowpy.compile(product(), "interpreter", threads=3, passes=[])
    default = glowpy.compile(product())
    monkeypatch.setattr("glowpy.model.usable_cores", lambda: 7)
    copies = pickle.loads(pickle.dumps([chosen, default]))
    assert [copy.threads for copy in copies] == [3, 7]
    assert str(copies[0].ir) == str(chosen.ir)


def test_another_process_runs_a_pickled_model():
    model = glowpy.compile(product())
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_identical(pool.submit(model.run, {"x": X}).result(), model.run({"x": X}))
