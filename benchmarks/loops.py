"""What a round of a loop costs: python -m benchmarks.loops

Each model makes 10,000 rounds over rows of 64 floats, on one thread. The engines take turns.
"""

import time
from types import ModuleType
from typing import Any

import numpy as np
import onnxruntime
from onnx import numpy_helper, parser

from glowpy import ort

ROUNDS, WIDTH, TURNS = 10_000, 64, 11
STEP = "sum = Add(h, row)  o = Tanh(sum)"


def loop(body: str, inputs: str = "", outputs: str = "", start: str = "", result: str = "y") -> str:
    return f"""{result} = Loop(n, "", x {start})
        <body = body(int64 i, bool c, float[1,64] h {inputs})
        => (bool d, float[1,64] o {outputs}) {{ d = Identity(c)  {body} }}>"""


GATHERING = f"row = Gather(table, i)  {STEP}"
GRAPHS = {
    "gathers": loop(GATHERING),
    "slices": loop(f"a = Unsqueeze(i, zero) b = Add(a, one) row = Slice(table, a, b, zero) {STEP}"),
    "stacks": loop(f"{GATHERING} out = Neg(o)", outputs=", float[1,64] out", result="last, y"),
    "concatenates": loop(
        f"{GATHERING} longer = Concat<axis=0>(all, o)",
        *(", float[?,64] all", ", float[?,64] longer", ", x", "last, y"),
    ),
    "concatenates columns": "column = Transpose(x) "
    + loop(
        f"{GATHERING} part = Transpose(o) longer = Concat<axis=1>(all, part)",
        *(", float[64,?] all", ", float[64,?] longer", ", column", "last, y"),
    ),
    "fills a sequence": "none = SequenceEmpty() "
    + loop(
        f"{GATHERING} longer = SequenceInsert(all, o)",
        *(", seq(float[1,64]) all", ", seq(float[1,64]) longer", ", none", "last, rows"),
    )
    + " y = ConcatFromSequence<axis=0>(rows)",
    "scans": f"""last, y = Scan(x, table) <num_scan_inputs = 1, body = body(
        float[1,64] h, float[64] row)
        => (float[1,64] o, float[1,64] out) {{ {STEP} out = Neg(o) }}>""",
}


def serialized(nodes: str) -> bytes:
    header = '<ir_version: 10, opset_import: ["": 23]> g(float[1,64] x, int64 n) => (float[] y)'
    model = parser.parse_model(f"{header} {{ {nodes} }}")
    table = np.random.default_rng(0).standard_normal((ROUNDS, WIDTH), np.float32)
    constants = {"table": table, "zero": np.array([0]), "one": np.array([1])}
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    return bytes(model.SerializeToString())


def session_of(engine: ModuleType, nodes: str) -> Any:
    options = engine.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return engine.InferenceSession(serialized(nodes), options)


def main() -> None:
    feeds = {"x": np.ones((1, WIDTH), np.float32), "n": np.array(ROUNDS)}
    for name, nodes in GRAPHS.items():
        sessions, times = [session_of(engine, nodes) for engine in (ort, onnxruntime)], []
        np.testing.assert_allclose(*(each.run(None, feeds) for each in sessions), atol=1e-4)
        for session in sessions * TURNS:
            start = time.thread_time()
            session.run(None, feeds)
            times.append(time.thread_time() - start)
        ours, theirs = np.reshape(times, (TURNS, 2)).T / ROUNDS * 1e6
        print(
            f"{name}: {np.median(ours):.2f} µs a round, ONNX Runtime {np.median(theirs):.2f}, "
            f"ratio {np.median(ours / theirs):.3f}"
        )


if __name__ == "__main__":
    main()
