"""Gives the instruction in my_ops.yaml a kernel, a loop-IR body and an ONNX operator.

Run it from this folder, after `instrgen my_ops.yaml --out my_ops.py`.
"""

import math

import my_ops
import numpy as np
import onnx.parser

import glowpy
from glowpy.importer import imports
from glowpy_backends import cpu, interpreter, loops


@interpreter.kernel(my_ops.Snake)
def snake(dest, src, alpha):
    for i in range(dest.size):
        dest[i] = src[i] + math.sin(alpha * src[i]) ** 2 / alpha


@cpu.body(my_ops.Snake)
def snake_body(op, x):
    wave = loops.intrinsic("sin", x * op.alpha)
    return x + wave * wave / op.alpha


@imports("com.example.Snake")
def import_snake(g, x, *, alpha=1.0):
    return g.snake(x, alpha=alpha)


MODEL = """
<ir_version: 10, opset_import: ["" : 20, "com.example" : 1]>
layer (float[n, 4] x, float[4, 4] w) => (float[n, 4] y) {
    product = MatMul(x, w)
    y = com.example.Snake<alpha = 2.0>(product)
}
"""

if __name__ == "__main__":
    feeds = {"x": np.linspace(-1, 1, 4, dtype=np.float32)[None], "w": np.eye(4, dtype=np.float32)}
    for backend in ("interpreter", "cpu"):
        model = glowpy.compile(onnx.parser.parse_model(MODEL), backend=backend)
        print(model.ir)
        print(model.run(feeds)["y"].round(4), end="\n\n")
