"""What a round of a loop costs: python -m benchmarks.loops

Each model makes 10,000 rounds over rows of 64 floats, on one thread.
"""

import time

import numpy as np
import onnxruntime
from onnx import numpy_helper, parser

import glowpy

ROUNDS, WIDTH, REPEATS = 10_000, 64, 7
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


def main() -> None:
    feeds = {"x": np.ones((1, WIDTH), np.float32), "n": np.array(ROUNDS)}
    for name, nodes in GRAPHS.items():
        seconds, answers = [], []
        for engine in (glowpy, onnxruntime):
            options = engine.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 3
            session, times = engine.InferenceSession(serialized(nodes), options), []
            for _ in range(REPEATS):
                start = time.thread_time()
                (answer,) = session.run(None, feeds)
                times.append(time.thread_time() - start)
            seconds.append(min(times))
            answers.append(answer)
        np.testing.assert_allclose(*answers, atol=1e-4)
        ours, theirs = (each / ROUNDS * 1e6 for each in seconds)
        print(
            f"{name}: {ours:.2f} µs a round, ONNX Runtime {theirs:.2f}, ratio {ours / theirs:.3f}"
        )


if __name__ == "__main__":
    main()
