"""How each engine loads a model.

A process must hold only its own engine, so imports are local and `glowpy.tools` is not used.
"""

import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np

Feeds = dict[str, np.ndarray]
Run = Callable[[Feeds], Iterable[np.ndarray]]  # Gives the outputs in the model's order.

BACKENDS = {"glowpy": "cpu", "interpreter": "interpreter"}  # Engine name -> glowpy back end.
PEERS = ("onnxruntime", "openvino")
PEERS_OF = {**dict.fromkeys(BACKENDS, PEERS), "glowpy-bfloat16": ("openvino-default",)}
REFERENCE = "onnxruntime"


def load_feeds(folder: Path) -> Feeds:
    with np.load(folder / "inputs.npz") as archive:
        return dict(archive)


def load_glowpy(
    path: Path | bytes, threads: int, backend: str, precision: str | None = None
) -> Run:
    import glowpy

    model = glowpy.compile(path, backend=backend, threads=threads, precision=precision)
    return lambda feeds: model.run(feeds).values()


def load_onnxruntime(path: Path | bytes, threads: int) -> Run:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Its client starts with the import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Some kernels warn on every call.
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def load_openvino(path: Path, threads: int, in_float32: bool = True) -> Run:
    # Importing it reports to its makers, unless the module that does so cannot be found.
    sys.modules.setdefault("openvino_telemetry", None)
    import openvino

    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    if in_float32:  # By default it computes in bfloat16 on the CPUs that can.
        config["INFERENCE_PRECISION_HINT"] = "f32"
    request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
    # Like the other engines, it reads the inputs in place and returns outputs that the caller owns.
    return lambda feeds: request.infer(feeds, share_inputs=True).to_tuple()


LOADERS: dict[str, Callable[[Path, int], Run]] = {
    **{engine: partial(load_glowpy, backend=backend) for engine, backend in BACKENDS.items()},
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "glowpy-bfloat16": partial(load_glowpy, backend="cpu", precision="bfloat16"),
    "openvino-default": partial(load_openvino, in_float32=False),
}
