"""What ONNX Runtime's tools write runs on the fast kernels, or is refused with the cure."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

import glowpy
from tests.importer.models import TOLERANCES, check, mnemonics, noise, parse, reference
from tests.importer.operators import experts, group_query_attention, multi_head_attention
from tests.importer.operators.quantization import scales
from tests.importer.rows import Row
from tests.importer.test_quantized_files import IMAGE, NETWORK


def products(compiled):
    return [name for name in mnemonics(compiled) if "mat_mul" in name or "convolution" in name]


def test_a_model_saved_at_the_extended_level(tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path := tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(NETWORK.SerializeToString(), options)
    assert "FusedConv" in {node.op_type for node in onnx.load(path).graph.node}
    assert mnemonics(check(onnx.load(path), IMAGE)) == mnemonics(glowpy.compile(NETWORK))


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantized_lstm_multiplies_its_inputs_as_integers(tmp_path, per_channel):
    model = parse(
        """(float[T,1,6] x) => (float[T,2,1,4] y) {
            y = LSTM<hidden_size = 4, direction = "bidirectional">(x, w, r)
        }""",
        w=noise(2, 16, 6),
        r=noise(2, 16, 4),
    )
    path = tmp_path / "int8.onnx"
    quantization.quantize_dynamic(model, path, per_channel=per_channel, reduce_range=True)
    assert products(check(onnx.load(path), {"x": noise(5, 1, 6)})) == ["cpu_dot_convolution"] * 2


def test_quantized_attention_projects_as_integers():
    row = multi_head_attention.quantized(scales(24, size=0.01))
    model = row.model("symbolic")
    assert products(check(model, row.feeds)) == ["cpu_dot_convolution"] * 3


def test_quantized_experts_keep_their_bits():
    row = experts.quantized(block=16, **experts.SWIGLU)
    layers = [op for op in check(row.model("static"), row.feeds).ir if "mat_mul" in op.mnemonic]
    assert [(op.mnemonic, op.nibbles) for op in layers] == [("cpu_gather_mat_mul", True)] * 2


def test_a_window_cache_holds_what_onnx_runtime_keeps_at_every_length():
    """With room for 6 and a window of 4, it drops three rows whenever it is full."""
    model = group_query_attention.windowed(1, 6, [1]).model("symbolic")
    compiled, ends = glowpy.compile(model), np.arange(1, 14)
    feeds = group_query_attention.windowed(1, 6, ends).feeds
    found, wanted = compiled.run(feeds), reference(model, feeds)
    np.testing.assert_allclose(found["y0"], wanted["y0"], *TOLERANCES[4])
    for entry, rows in enumerate((1, 2, 3, 4, 5, 6, 4, 5, 6, 4, 5, 6, 4)):
        for name in ("y1", "y2"):
            np.testing.assert_array_equal(*(x[name][entry, :, :rows] for x in (found, wanted)))


@pytest.mark.parametrize(
    ("op_type", "cure"),
    [
        (
            "com.microsoft.nchwc.Conv",
            "pass the original model, or one saved at ORT_ENABLE_EXTENDED",
        ),
        ("com.microsoft.NhwcFusedConv", "one processor's layout"),
        ("com.microsoft.PagedAttention", "export it for the CPU"),
        ("com.microsoft.WhisperBeamSearch", "choose the tokens in your own loop"),
        ("com.example.Mine", "register an importer"),
    ],
)
def test_an_operator_that_is_refused_has_a_cure(op_type, cure):
    with pytest.raises(glowpy.GlowError, match=f"unsupported operator {op_type} ") as refusal:
        glowpy.compile(Row(op_type, noise(2), opset=1).model("static"))
    assert cure in refusal.value.hint
