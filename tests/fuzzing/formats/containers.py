"""Saved models and checkpoints, which are safetensors files."""

import json

import numpy as np
from onnx import ModelProto
from xxhash import xxh3_128

from glowpy import GlowError, ir, training
from glowpy.graph import Builder, Graph
from tests.formats.test_checkpoint_v1 import SAMPLE as CHECKPOINT
from tests.fuzzing import damage
from tests.fuzzing.formats import ir_text, models
from tests.saving.models import assert_identical

_SAVED = sorted(CHECKPOINT.parent.glob("saved_*.glow"))


def saved_model(trial):
    random, path = trial.random, trial.random.choice(_SAVED)
    if random.random() < 0.2:
        data = damage.in_bytes(random, path.read_bytes())
        _, outputs = trial.run(trial.write("model.glow", data), {})
        assert_identical(outputs, trial.run(path, {})[1])
        return "agreed"
    trial.run(trial.write("model.glow", _with_fresh_checksums(random, path.read_bytes())), {})
    return None


def _with_fresh_checksums(random, data):
    table, body = _split(data)
    metadata, (start, end) = table["__metadata__"], table["structure"]["data_offsets"]
    weights, structure = body[:start], body[start:end]
    part = random.choice(("structure", "structure", "notes", "options", "table"))
    if part == "structure" and metadata["kind"] == "onnx":
        structure = models.damaged(random, ModelProto.FromString(structure))
    elif part == "structure" and metadata["kind"] == "tflite":
        weights = damage.in_bytes(random, weights).ljust(start, b"\0")[:start]
    elif part == "structure":
        structure = ir_text.damaged(random, structure.decode())
        structure = structure.encode() if isinstance(structure, str) else structure
    elif part != "table":
        usual = {"shapes": {"x": [3, 2]}, "weights": "int8"} if part == "options" else {}
        tree = [json.loads(metadata[part]) | usual]
        damage.in_tree(random, tree)
        metadata[part] = json.dumps(tree[0]) if tree else ""
    end = start + len(structure)
    table["structure"]["data_offsets"] = [start, end]
    table["checksums"]["data_offsets"] = [end, end + 32]
    if part == "table":
        damage.in_tree(random, table)
    header = _header(table)
    checksums = xxh3_128(header + structure).digest() + xxh3_128(weights).digest()
    return header + weights + structure + checksums


def checkpoint(trial):
    random, data = trial.random, CHECKPOINT.read_bytes()
    if random.random() < 0.4:
        data = damage.in_bytes(random, data)
    else:
        table, body = _split(data)
        if random.random() < 0.3:
            dtypes = ("BOOL", "F8_E4M3", "F8_E8M0", "F4", "BF16", "I32", "U64", "C64")
            entry = random.choice(list(table.values()))
            entry |= {"dtype": random.choice(dtypes), "shape": [random.choice((1, 2, 4, 8))]}
        else:
            damage.in_tree(random, table)
        data = _header(table) + body
    g = Builder(Graph())
    x = g.input("x", ir.TensorType("float32", [1]))
    g.output("loss", g.element_mul(x, g.state("w", np.zeros(1, np.float32))))
    trainer = training.Trainer(g.graph, "loss", training.Adam(), backend=trial.backend, threads=1)
    try:
        trainer.load_checkpoint(trial.write("checkpoint.safetensors", data))
    except GlowError:
        assert (trainer.steps, trainer.weights["w"]) == (0, 0), "a refusal changed the trainer"
        raise
    trainer.step({"x": [4]})


def _split(data):
    end = 8 + int.from_bytes(data[:8], "little")
    return json.loads(data[8:end]), data[end:]


def _header(table):
    text = json.dumps(table).encode()
    text += b" " * (-(8 + len(text)) % 64)
    return len(text).to_bytes(8, "little") + text
