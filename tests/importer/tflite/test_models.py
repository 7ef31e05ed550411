import pickle

import numpy as np
import pytest

import glowpy
from benchmarks.tflite import quantized
from glowpy import GlowError
from tests.importer.tflite import models
from tests.importer.tflite.files import File, Tensor, const, draw, table
from tests.importer.tflite.litert import answers, assert_matches
from tests.importer.tflite.rows import F32, GAINS, weights


def calls_like(feeds, count=3):
    return [
        {name: draw(*x.shape, dtype=x.dtype, seed=seed).data for name, x in feeds.items()}
        for seed in range(count)
    ]


@pytest.mark.parametrize("weight", [lambda g, tensor: tensor, models.in_float16, models.sparse])
def test_a_network_matches_xnnpack(weight):
    file, feeds = models.network(weight)
    assert_matches(file.serialized(), [feeds], "xnnpack")


@pytest.mark.parametrize(
    ("activations", "ports", "kernels"),
    [("int8", "int8", "xnnpack"), ("int8", "uint8", "xnnpack"), ("int16", "int16", "reference")],
)
def test_a_full_integer_network_is_within_a_step(activations, ports, kernels):
    file, feeds = models.network()
    data = quantized(file.serialized(), calls_like(feeds), activations, ports)
    calls = calls_like({"image": feeds["image"].astype(ports)})
    assert_matches(data, calls, kernels, steps=1)
    listing = str(glowpy.tools.ir(data, stage="optimised"))
    assert listing.count("= integer_") == (4 if activations == "int8" else 0)


@pytest.mark.parametrize("form", [{}, {"outputs": 3, "gains": GAINS}], ids=["plain", "projected"])
def test_an_integer_lstm_follows_the_reference_kernels(form):
    """They take sigmoid and tanh from tables, and normalize in fixed point."""
    file, feeds = models.recurrent(**form)
    data = quantized(file.serialized(), calls_like(feeds))
    calls = calls_like({name: x.astype("int8") for name, x in feeds.items()})
    assert_matches(data, calls, "reference", steps=2)


def dense(stored):
    g = (file := File()).graph()
    g.give(g.op("FULLY_CONNECTED", draw(3, 64), stored(g), None))
    return file.serialized(), g.feeds


def test_dynamic_range_weights_meet_activations_that_stay_float32():
    stored = weights(5, 64)
    data, feeds = dense(lambda g: stored)
    (y,) = assert_matches(data, [feeds], "xnnpack", tolerance=0.01).run(feeds).values()
    real = stored.data * stored.quantization["scale"][:, None]
    np.testing.assert_allclose(y, feeds["t0"] @ real.T, atol=1e-5)


def test_int4_weights_have_a_scale_for_each_block():
    steps = draw(4, 64, dtype="int8", low=-8, high=7).data
    scales = draw(4, 2, dtype="float16", low=0.01, high=0.1).const
    nibbles = steps.view(np.uint8) & 15

    def stored(g):
        details = table("BlockwiseQuantization", scales=g.add(scales), zeroPoints=-1, blockSize=32)
        quantization = {"detailsType": 2, "details": details}
        return Tensor("int4", (4, 64), nibbles[:, ::2] | nibbles[:, 1::2] << 4, False, quantization)

    data, feeds = dense(stored)
    (y,) = glowpy.compile(data).run(feeds).values()
    np.testing.assert_allclose(
        y, feeds["t1"] @ (steps * np.float32(scales.data).repeat(32, 1)).T, atol=1e-5
    )


def test_weights_may_lie_behind_the_flatbuffer():
    g = (file := File()).graph()
    g.give(g.op("NEG", const([0.0, 0.0]), name="y"))
    vars(file.model.buffers[1]).update(data=None, offset=1024, size=8)
    data = file.serialized().ljust(1024, b"\0") + np.float32([1, 2]).tobytes()
    assert glowpy.compile(data).run({})["y"].tolist() == [-1, -2]
    with pytest.raises(GlowError, match="ends before byte 1032"):
        glowpy.compile(data[:-1])


def test_open_axes_are_symbols_of_one_stage():
    calls = [{"x": draw(*shape, 2).data} for shape in ((1, 4, 6), (2, 7, 3))]
    model = assert_matches(models.open_shapes()[0].serialized(), calls, "reference")
    assert model.inputs["x"] == glowpy.ir.TensorType("float32", ("x.0", "x.1", "x.2", 2))
    assert len(model.functions) == 1


def test_loops_and_branches_match_the_reference_kernels():
    file, feeds = models.control_flow()
    count, _ = feeds
    model = glowpy.compile(data := file.serialized())
    for call in (feeds | {count: np.array(n, np.int32)} for n in (4, 0, 7)):
        (got,), ((expected,),) = model.run(call).values(), answers(data, [call], "reference")
        np.testing.assert_allclose(got, expected, rtol=1e-5, strict=True)


def test_a_variable_lasts_between_calls_and_into_a_saved_model(tmp_path):
    file, feeds = models.streaming()
    model = assert_matches(file.serialized(), [feeds], "reference")
    model.save(tmp_path / "model.glow")
    twins = glowpy.load(tmp_path / "model.glow"), pickle.loads(pickle.dumps(model))
    assert [each.run(feeds)["sum"] for each in (model, *twins)] == [23] * 3
    state = model.new_state()
    assert [model.run(feeds, state=state)["sum"] for _ in range(3)] == [15, 23, 30]


def test_signatures_name_the_inputs_and_outputs(tmp_path):
    file, feeds = models.signatures()
    (path := tmp_path / "model.tflite").write_bytes(file.serialized())
    assert glowpy.compile(path).run(feeds)["difference"].tolist() == [-9, -18]
    glowpy.compile(path, signature="square").save(tmp_path / "model.glow")
    graph = glowpy.importer.to_graph(path, signature="square")
    for model in glowpy.load(tmp_path / "model.glow"), glowpy.compile(graph):
        outputs = model.run({"x": np.float32([3, 4])})
        listed = {name: y.tolist() for name, y in outputs.items()}
        assert listed == {"x": [9, 16], "again": [9, 16], "given": [3, 4]}
    with pytest.raises(GlowError, match="unknown signature 'sqare'\n  hint: did you mean 'square'"):
        glowpy.compile(path, signature="sqare")
    with pytest.raises(GlowError, match="keeps the one that it was compiled for"):
        glowpy.load(tmp_path / "model.glow", signature="subtract")


def test_outputs_can_end_a_model_before_what_is_unsupported(tmp_path):
    g = (file := File()).graph()
    y = g.op("NEG", draw(2), name="y")
    g.give(g.op("Mine", y, draw(3), out=F32, custom=b""))
    glowpy.compile(file.serialized(), outputs=["y"]).save(tmp_path / "model.glow")
    model = glowpy.load(tmp_path / "model.glow")
    assert list(model.inputs) == ["t0"]
    profile = glowpy.tools.profile(file.serialized(), calls=1, outputs=["y"])
    assert [node.operator for node in profile.nodes] == ["NEG"]
    np.testing.assert_array_equal(model.run(g.feeds)["y"], -g.feeds["t0"])
