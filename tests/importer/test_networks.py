"""Whole networks, spelled out as exporters write them."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx

from tests.importer.models import check, mnemonics, noise, parse

WIDTH, HEADS, VOCABULARY, LONGEST = 16, 2, 50, 32


class Network:
    """Collects lines of ONNX text, and the seeded weights that they name."""

    def __init__(self):
        self.lines, self.weights = [], {}

    def __call__(self, operator, *inputs):
        names = [x if isinstance(x, str) else self._hold(x) for x in inputs]
        self.lines.append(f"t{len(self.lines)} = {operator}({', '.join(names)})")
        return f"t{len(self.lines) - 1}"

    def _hold(self, data):
        name = f"w{len(self.weights)}"
        self.weights[name] = np.float32(data) if isinstance(data, float) else data
        return name

    def weight(self, *shape, scale=0.3):
        return scale * noise(*shape, seed=len(self.lines))

    def model(self, inputs, result):
        body = "\n".join([*self.lines, f"y = Identity({result})"])
        return parse(f"({inputs}) => (y) {{ {body} }}", opset=14, **self.weights)


def residual_cnn():
    net = Network()

    def conv(x, channels, filters, size=3, stride=1):
        options = f"pads={[size // 2] * 4}, strides={[stride] * 2}"
        x = net(f"Conv<{options}>", x, net.weight(filters, channels, size, size, scale=0.1))
        scale, bias, mean, variance = net.weight(4, filters)
        return net("BatchNormalization", x, 1 + scale, bias, mean, 0.5 + np.abs(variance))

    x = net("Relu", conv("x", 3, 8))
    x = net("MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>", x)
    x = net("Relu", net("Add", conv(net("Relu", conv(x, 8, 8)), 8, 8), x))
    shortcut = conv(x, 8, 20, size=1, stride=2)
    x = net("Relu", net("Add", conv(net("Relu", conv(x, 8, 20, stride=2)), 20, 20), shortcut))
    x = net("Flatten", net("GlobalAveragePool", x))
    logits = net("Gemm<transB=1>", x, net.weight(10, 20), net.weight(10))
    return net.model("float[batch,3,height,width] x", logits)


def encoder():
    net = Network()

    def linear(x, inputs=WIDTH, outputs=WIDTH):
        return net("Add", net.weight(outputs), net("MatMul", x, net.weight(inputs, outputs)))

    def layer_norm(x):
        centred = net("Sub", x, net("ReduceMean<axes=[-1]>", x))
        variance = net("ReduceMean<axes=[-1]>", net("Pow", centred, 2.0))
        unit = net("Div", centred, net("Sqrt", net("Add", variance, 1e-12)))
        return net("Add", net("Mul", unit, 1 + net.weight(WIDTH)), net.weight(WIDTH))

    def gelu(x):
        gate = net("Add", net("Erf", net("Div", x, 2**0.5)), 1.0)
        return net("Mul", net("Mul", x, gate), 0.5)

    def size(x, axis):
        return net("Unsqueeze", net("Gather", net("Shape", x), axis), [0])

    def regrouped(x, *last):
        return net("Reshape", x, net("Concat<axis=0>", size(x, 0), size(x, 1), list(last)))

    def heads(x, order):
        return net(f"Transpose<perm={order}>", regrouped(linear(x), HEADS, -1))

    positions = net("Slice", np.arange(LONGEST)[None], [0], size("ids", 1), [1])
    words = net("Gather", net.weight(VOCABULARY, WIDTH), "ids")
    x = layer_norm(net("Add", words, net("Gather", net.weight(LONGEST, WIDTH), positions)))
    mask = net("Cast<to=1>", net("Unsqueeze", "mask", [1, 2]))
    penalty = net("Mul", net("Sub", 1.0, mask), float(np.finfo(np.float32).min))
    for _ in range(2):
        scores = net("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
        scores = net("Add", net("Div", scores, (WIDTH / HEADS) ** 0.5), penalty)
        mixed = net("MatMul", net("Softmax<axis=-1>", scores), heads(x, [0, 2, 1, 3]))
        mixed = regrouped(net("Transpose<perm=[0,2,1,3]>", mixed), WIDTH)
        x = layer_norm(net("Add", linear(mixed), x))
        x = layer_norm(net("Add", linear(gelu(linear(x, outputs=40)), inputs=40), x))
    return net.model("int64[batch,length] ids, int64[batch,length] mask", x)


def sentences(batch, length):
    generator = np.random.default_rng([batch, length])
    mask = np.arange(length) <= generator.integers(length, size=(batch, 1))
    return {"ids": generator.integers(VOCABULARY, size=mask.shape), "mask": mask.astype(np.int64)}


def test_one_compiled_cnn_takes_any_batch_and_size(backend, compilations):
    images = ({"x": noise(n, 3, h, w)} for n, h, w in [(1, 16, 16), (5, 16, 16), (2, 9, 21)])
    compiled = check(residual_cnn(), *images, backend=backend)
    assert len(compilations) == 1
    assert "batch_normalization" not in mnemonics(compiled)


def test_one_compiled_encoder_takes_any_batch_and_length(backend, compilations):
    calls = (sentences(*shape) for shape in [(2, 7), (1, 1), (1, LONGEST), (5, 1), (3, 18)])
    check(encoder(), *calls, backend=backend)
    (graph,) = compilations
    counts = Counter(node.mnemonic for node in graph.nodes)
    assert (counts["layer_normalization"], counts["gelu"], counts["concat"]) == (5, 2, 0)


FIRST_RUN = """
import sys
import numpy as np
import glowpy

glowpy.compile(sys.argv[1]).run({"x": np.ones((1, 3, 16, 16), np.float32)})
print(sorted({"numba", "onnx", "ml_dtypes"} & sys.modules.keys()))

import onnx

onnx.checker.check_model(model := onnx.load(sys.argv[1]))
print(glowpy.compile(model).outputs["y"])
"""


def test_a_float_model_imports_neither_numba_nor_onnx(tmp_path):
    model = onnx.shape_inference.infer_shapes(residual_cnn())
    onnx.save(model, path := tmp_path / "cnn.onnx")
    command = [sys.executable, "-c", FIRST_RUN, path]
    environment = os.environ | {"GLOWPY_CACHE_DIR": str(tmp_path / "empty")}
    cold = subprocess.run(command, check=True, capture_output=True, text=True, env=environment)
    assert cold.stdout.splitlines() == ["[]", "f32<(batch)x10>"]
