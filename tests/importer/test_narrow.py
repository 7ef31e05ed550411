"""Narrow kinds in files, Cast's treatment of their limits, and quantized weights as constants."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import glowpy
from glowpy.ir import ElemKind
from tests.importer.models import mnemonics, noise
from tests.importer.operators.quantization import codes, scales
from tests.importer.rows import Fixed, Row

NARROW = pytest.mark.parametrize("kind", [kind for kind in ElemKind if kind.is_narrow], ids=str)
LEAST, MOST = 2.0**-127, 2.0**127


def held(tensor):
    node = helper.make_node("Identity", [tensor.name], ["y"])
    graph = helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info("y")], [tensor])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def cast(x, **attributes):
    row = Row("Cast", np.array(x), opset=24, **attributes)
    return glowpy.compile(row.model("static")).run(row.feeds)["y0"].astype(np.float64)


@NARROW
@pytest.mark.parametrize("count", [0, 1, 6, 11, 16])
@pytest.mark.parametrize("field", ["raw_data", "int32_data"])
def test_an_initializer_is_unpacked(kind, count, field):
    data = codes(count) & (2**kind.bits - 1)
    tensor = numpy_helper.from_array(data.view(kind.dtype), "w")
    if field == "int32_data":
        tensor.int32_data.extend(data if kind.bits == 6 else tensor.raw_data)
        tensor.ClearField("raw_data")
    result = glowpy.compile(held(tensor)).run({})["y"]
    assert (result.dtype, result.tobytes()) == (kind.dtype, data.tobytes())


def test_packed_data_may_be_external(tmp_path):
    (tmp_path / "w.bin").write_bytes(bytes([0xF1, 0x08]))
    tensor = TensorProto(name="w", dims=[3], data_type=TensorProto.INT4, data_location="EXTERNAL")
    tensor.external_data.add(key="location", value="w.bin")
    (tmp_path / "m.onnx").write_bytes(held(tensor).SerializeToString())
    assert glowpy.compile(tmp_path / "m.onnx").run({})["y"].tolist() == [1, -1, -8]


def test_data_that_is_not_packed_is_refused():
    tensor = TensorProto(name="w", dims=[4], data_type=TensorProto.UINT4, raw_data=bytes(4))
    with pytest.raises(glowpy.GlowError, match="needs 2 bytes, but it has 4"):
        glowpy.compile(held(tensor))


@pytest.mark.parametrize(
    ("to", "largest", "overflow"),
    [
        (TensorProto.FLOAT8E4M3FN, 448, np.nan),
        (TensorProto.FLOAT8E4M3FNUZ, 240, np.nan),
        (TensorProto.FLOAT8E5M2, 57344, np.inf),
        (TensorProto.FLOAT8E5M2FNUZ, 57344, np.nan),
        (TensorProto.FLOAT6E2M3, 7.5, 7.5),
        (TensorProto.FLOAT6E3M2, 28, 28),
        (TensorProto.FLOAT4E2M1, 6, 6),
    ],
)
def test_saturation(to, largest, overflow):
    x = [1.01 * largest, 1e6, -np.inf]
    np.testing.assert_array_equal(cast(x, to=to), [largest, largest, -largest])
    np.testing.assert_array_equal(cast(x, to=to, saturate=0), [largest, overflow, -overflow])


@pytest.mark.parametrize(
    ("mode", "multiples"),
    [("down", [1, 1, 1, 1, 1]), ("nearest", [1, 1, 1, 2, 2]), ("up", [1, 2, 2, 2, 2])],
)
def test_rounding_to_a_power_of_two(mode, multiples):
    powers, hair = 2.0 ** np.arange(-127, 127)[:, None], 2.0**-52
    x = powers * [1, 1 + hair, 1.5 - hair, 1.5, 2 - hair]
    result = cast(x, to=TensorProto.FLOAT8E8M0, round_mode=mode)
    np.testing.assert_array_equal(result, powers * multiples)


def test_the_limits_of_powers_of_two():
    x, to = [0, LEAST / 2, LEAST, MOST, 1.1 * MOST, np.inf, np.nan], TensorProto.FLOAT8E8M0
    np.testing.assert_array_equal(cast(x, to=to), [*[LEAST] * 3, *[MOST] * 3, np.nan])
    np.testing.assert_array_equal(
        cast(x, to=to, saturate=0, round_mode="nearest"),
        [np.nan, np.nan, LEAST, MOST, *[np.nan] * 3],
    )


@pytest.mark.parametrize(
    "row",
    [
        Row("DequantizeLinear", Fixed(codes(600, 600, dtype=ml_dtypes.int4)), Fixed(scales(600))),
        Row(
            "com.microsoft.MatMulNBits",
            *(noise(1, 640), Fixed(codes(600, 20, 8)), Fixed(scales(600, 20))),
            opset=1,
            K=640,
            N=600,
            bits=2,
            block_size=32,
        ),
    ],
    ids=str,
)
def test_large_constant_weights_are_not_decoded_on_each_call(row):
    model = glowpy.compile(row.model("static"), "interpreter")
    assert set(mnemonics(model)) <= {"copy", "weight_only_mat_mul"}
