"""OrtValue and IOBinding."""

import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest

from glowpy import GlowError, ort
from tests.importer.models import noise
from tests.ort.models import X, assert_alike, plain, session
from tests.runtime import decoders

TWO = """(float[n,n] x) => (float[n,n] y, float[n,n] z) { y = Transpose(x) z = MatMul(x, y) }"""


def value(array):
    return ort.OrtValue.ortvalue_from_numpy(array)


def bound(opened, feeds, outputs):
    binding = opened.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    for name, array in outputs.items():
        binding.bind_ortvalue_output(name, ort.OrtValue(array))
    return binding


def test_values():
    def script(engine):
        array, make = X.copy(), engine.OrtValue
        held = make.ortvalue_from_numpy(array)
        held.update_inplace(X + 1)
        np.from_dlpack(held)
        halves = make.ortvalue_from_numpy_with_onnx_type(np.uint16([1]), onnx.TensorProto.BFLOAT16)
        fresh = make.ortvalue_from_shape_and_type([2, 3], np.float32)
        fresh.update_inplace(held)
        return [
            (array, held.data_ptr() == array.ctypes.data, np.asarray(held), fresh.numpy()),
            (held.shape(), held.data_type(), held.element_type(), held.tensor_size_in_bytes()),
            (held.device_name(), held.is_tensor(), held.has_value(), held.is_tensor_sequence()),
            (halves.data_type(), make.ortvalue_from_numpy(np.array(1)).shape()),
            make.ortvalue_from_numpy(X.T).numpy(),
            make.from_dlpack(array).data_ptr() == array.ctypes.data,
            session(engine).run(None, {"x": held}),
            [each.numpy() for each in session(engine).run_with_ort_values(None, {"x": held})],
        ]

    assert_alike(script)


def test_a_capsule_is_shared_and_writable():
    array = X.copy()
    ort.OrtValue.from_dlpack(array.__dlpack__()).update_inplace(2 * X)
    assert plain(array) == plain(2 * X)


def test_a_sequence_passes_from_one_session_to_the_next():
    def script(engine):
        split = session(engine, "(float[n,3] x) => (seq(float[?,3]) s) { s = SplitToSequence(x) }")
        join = session(engine, "(seq(float[?,3]) s) => (y) { y = ConcatFromSequence<axis = 1>(s) }")
        (parts,) = split.run_with_ort_values(None, {"x": engine.OrtValue.ortvalue_from_numpy(X)})
        (joined,) = join.run_with_ort_values(None, {"s": parts})
        return parts.is_tensor_sequence(), parts.data_type(), joined.numpy()

    assert_alike(script)


def test_buffers_are_read_and_written_at_each_run():
    def script(engine):
        opened, x, y = session(engine), X.copy(), np.zeros_like(X)
        binding, seen = opened.io_binding(), []
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("shape")
        binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
        for _ in range(3):
            x += 1
            opened.run_with_iobinding(binding)
            seen += [y.copy(), binding.copy_outputs_to_cpu()]
        return seen, binding.get_outputs()[1].data_ptr() == y.ctypes.data

    assert_alike(script)


def test_a_bound_output_is_computed_in_place(monkeypatch):
    monkeypatch.delenv("GLOWPY_CHECKED", raising=False)
    opened = session(ort, "(float[n] x) => (float[n] y) { y = Neg(x) }")
    x, y = noise(1 << 18), np.empty(1 << 18, np.float32)
    binding = bound(opened, {"x": x}, {"y": y})
    tracemalloc.start()
    try:
        opened.run_with_iobinding(binding)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < y.nbytes // 4 and np.array_equal(y, -x)


@pytest.mark.parametrize("layout", ["on the input", "across it", "strided", "unaligned", "shared"])
def test_an_output_that_cannot_be_written_in_place_is_still_right(layout):
    memory, original = np.zeros(3 * 400, np.float32), np.float32(noise(20, 20, dtype=np.int8))
    x, y, z = memory.reshape(3, 20, 20)
    y = {
        "on the input": x,
        "across it": memory[200:600].reshape(20, 20),
        "strided": y.T,
        "unaligned": np.zeros(1601, np.uint8)[1:].view(np.float32).reshape(20, 20),
        "shared": z,
    }[layout]
    opened = session(ort, TWO)
    binding = bound(opened, {"x": x}, {"y": y, "z": z})
    for _ in range(2):
        x[...] = original
        opened.run_with_iobinding(binding)
        assert np.array_equal(z, original @ original.T)
        assert y is z or np.array_equal(y, original.T)


def test_a_model_of_several_stages_fills_its_buffers():
    opened = session(ort, "(float[n] x) => (y) { at = NonZero(x) y = Neg(at) }")
    y = np.zeros((1, 2), np.int64)
    opened.run_with_iobinding(bound(opened, {"x": np.float32([0, 1, 1])}, {"y": y}))
    assert y.tolist() == [[-1, -2]]


@pytest.mark.parametrize(
    ("buffer", "complaint"),
    [
        (np.zeros((3, 2), np.float32), r"shape \(2, 3\), but was bound to float32 of shape \(3, 2"),
        (np.zeros((2, 3), np.int32), "bound to int32"),
        (np.frombuffer(bytes(24), np.float32).reshape(2, 3), "read-only"),
    ],
)
def test_a_buffer_that_does_not_fit_is_refused_and_left_alone(buffer, complaint):
    opened = session(ort)
    with pytest.raises(RuntimeError, match=f"output 'y': .*{complaint}"):
        opened.run_with_iobinding(bound(opened, {"x": X}, {"y": buffer}))
    assert not buffer.any()


def test_bad_bindings():
    binding = session(ort).io_binding()
    for complaint, bind in {
        "unknown input 'z'": lambda: binding.bind_cpu_input("z", X),
        "the device 'cuda'": lambda: binding.bind_input("x", "cuda", 0, np.float32, [1], 64),
        "not the address": lambda: binding.bind_input("x", "cpu", 0, np.float32, [1], 0),
        "list of sizes": lambda: binding.bind_input("x", "cpu", 0, np.float32, ["N"], 64),
        "cannot be laid out": lambda: binding.bind_input("x", "cpu", 0, object, [1], 64),
        "needs its element_type": lambda: binding.bind_output("y", buffer_ptr=64),
        "another session": lambda: session(ort).run_with_iobinding(binding),
        "cannot take 6 of int32": lambda: value(X.copy()).update_inplace(np.int32(X)),
    }.items():
        with pytest.raises(GlowError, match=complaint):
            bind()


def test_vectors_of_values():
    feeds, fetches = (ort.capi._pybind_state.OrtValueVector() for _ in range(2))
    feeds.push_back(value(X))
    session(ort).run_with_ortvaluevector(None, ["x"], feeds, ["y"], fetches, [])
    assert plain([each.numpy() for each in fetches]) == plain([2 * X])


def test_one_buffer_as_past_and_present_is_updated_in_place():
    def script(engine):
        opened = engine.InferenceSession(decoders.grouped().SerializeToString())
        caches = {name: noise(2, decoders.HEADS, 4096, decoders.SIZE) for name in decoders.PAIRS}
        binding, answers = opened.io_binding(), []
        for present, past in decoders.PAIRS.items():
            binding.bind_ortvalue_input(
                past, own := engine.OrtValue.ortvalue_from_numpy(caches[present])
            )
            binding.bind_ortvalue_output(present, own)
        for new, total in ((3, 3), (1, 4), (1, 5)):
            binding.bind_cpu_input("ids", decoders.tokens(2, new, seed=total))
            binding.bind_cpu_input("mask", np.ones((2, total), np.int64))
            binding.bind_output("y")
            opened.run_with_iobinding(binding)
            answers.append(binding.get_outputs()[-1].numpy().copy())
        # The rows beyond the fifth are still noise, which a copy of the whole would have cleared.
        return [*answers, *caches.values()]

    for own, theirs in zip(script(ort), script(onnxruntime), strict=True):
        np.testing.assert_allclose(own, theirs, atol=1e-5)
