import sys

import pytest

import glowpy
from glowpy import GlowError
from glowpy.importer.tflite import schema
from tests.importer.tflite import models
from tests.importer.tflite.files import File, Tensor, draw
from tests.importer.tflite.rows import F32


def refusal(model, **options):
    with pytest.raises(GlowError) as raised:
        glowpy.compile(model, **options)
    return str(raised.value)


def test_all_that_is_unsupported_is_listed_at_once():
    g = (file := File()).graph()
    x = g.op("LSH_PROJECTION", g.op("Mine", draw(2), out=F32, custom=b""))
    x = g.op("FlexErf", g.op("Mine", x, custom=b""), custom=b"")
    g.give(g.op("FULLY_CONNECTED", x, x, weightsFormat=1), g.op("CAST", x, out=Tensor("string")))
    text = refusal(file.serialized())
    for part in (
        "5 problems",
        "unsupported custom operator 'Mine', at 't1', 't3'",
        "unsupported operator LSH_PROJECTION",
        "without SELECT_TF_OPS",
        "unknown attribute 'weights_format'",
        "type STRING",
    ):
        assert part in text


def test_a_file_that_is_cut_short_anywhere_is_refused(tmp_path):
    data = models.network()[0].serialized()
    for size in range(0, len(data) - 8, 97):
        (path := tmp_path / "model.tflite").write_bytes(data[:size])
        assert refusal(path).startswith(f"{path}: ")


DAMAGE = {
    "has no tensor 99": (models.network, "subgraphs[0].operators[0].inputs = [0, 99, 2]"),
    "has no buffer 99": (models.network, "subgraphs[0].tensors[1].buffer = 99"),
    "has no operator code 99": (models.network, "subgraphs[0].operators[0].opcodeIndex = 99"),
    "unsupported operator 999": (models.network, "operatorCodes[0].builtinCode = 999"),
    "has 864 bytes, but": (models.network, "subgraphs[0].tensors[1].shape = [9, 3, 3, 3]"),
    "no earlier operator computes it": (models.network, "subgraphs[0].operators.reverse()"),
    "must be positive": (models.network, "subgraphs[0].operators[0].builtinOptions.strideW = 0"),
    "schema has version 4": (models.network, "version = 4"),
    "calls itself": (
        models.signatures,
        "subgraphs[2].operators[0] = model.subgraphs[1].operators[0]",
    ),
    "before anything assigns it": (models.streaming, "subgraphs[0].operators.pop(0)"),
    "sparse indices do not fit": (
        lambda: models.network(models.sparse),
        "subgraphs[0].tensors[1].sparsity.dimMetadata[3].arrayIndices.values[0] = 3",
    ),
}


@pytest.mark.parametrize("problem", DAMAGE)
def test_damage_is_named(problem):
    make, change = DAMAGE[problem]
    file, _ = make()
    exec(f"model.{change}", {"model": file.model})
    assert problem in refusal(
        file.serialized(), signature="square" if make is models.signatures else None
    )


def test_without_the_schema_the_extra_is_named(monkeypatch):
    data = models.network()[0].serialized()
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    monkeypatch.setattr(schema, "_schema", schema._schema.__wrapped__)
    assert "pip install 'glowpy[tflite]'" in refusal(data)


def test_only_tflite_has_signatures():
    assert "only a TensorFlow Lite file" in refusal(glowpy.graph.Graph(), signature="main")
    assert "has no signatures" in refusal(models.network()[0].serialized(), signature="main")


@pytest.mark.parametrize(("low", "high"), [(0.0, 1e-45), (-3e38, 3e38)])
def test_fake_quantization_whose_step_is_no_float32(low, high):
    g = (file := File()).graph()
    g.give(g.op("FAKE_QUANT", draw(2), out=F32, min=low, max=high, numBits=8))
    assert "there are no steps" in refusal(file.serialized())
