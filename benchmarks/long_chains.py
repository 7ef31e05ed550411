"""What compiling a long ONNX model takes: python -m benchmarks.long_chains [BACKEND]

Each length has a process of its own, whose kernels are loaded beforehand. It needs Linux.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import glowpy

LENGTHS = (2_000, 20_000, 50_000)
WIDTH = 8
STEPS = (
    ("MatMul", np.matmul, np.roll(np.eye(WIDTH, dtype=np.float32), 1, axis=0)),
    ("Add", np.add, np.arange(WIDTH, dtype=np.float32)),
    ("Abs", np.abs, None),
    ("Sub", np.subtract, np.full(WIDTH, 4, np.float32)),
)


def chain(length: int, x: np.ndarray) -> tuple[bytes, np.ndarray]:
    """A model in which each node reads the one before, and its exact answer for whole numbers."""
    nodes, weights = [], []
    for index, (operator, function, data) in zip(range(length), cycle(STEPS)):
        constants = {} if data is None else {f"w{index}": data}
        nodes.append(helper.make_node(operator, [f"t{index}", *constants], [f"t{index + 1}"]))
        weights += (numpy_helper.from_array(array, name) for name, array in constants.items())
        x = function(x, *constants.values())
    first, last = (
        helper.make_tensor_value_info(f"t{index}", TensorProto.FLOAT, ["n", WIDTH])
        for index in (0, length)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString(), x


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def cost(model: bytes, x: np.ndarray, backend: str) -> tuple[float, float, np.ndarray]:
    """The processor time, the rise in peak memory, and the answer."""
    loaded = glowpy.compile(chain(4 * len(STEPS), x)[0], backend)
    start, before = time.process_time(), peak_megabytes()
    compiled = glowpy.compile(model, backend, threads=loaded.threads)
    seconds, megabytes = time.process_time() - start, peak_megabytes() - before
    (answer,) = compiled.run({"t0": x}).values()
    return seconds, megabytes, answer


def main(backend: str = "cpu") -> None:
    x = np.arange(3 * WIDTH, dtype=np.float32).reshape(3, WIDTH)
    for length in LENGTHS:
        with ProcessPoolExecutor(1) as builder, ProcessPoolExecutor(1) as compiler:
            model, expected = builder.submit(chain, length, x).result()
            seconds, megabytes, answer = compiler.submit(cost, model, x, backend).result()
        np.testing.assert_array_equal(answer, expected)
        print(f"{length:,} nodes: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
