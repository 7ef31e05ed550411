"""MediaPipe's models beside LiteRT's XNNPACK: python -m benchmarks.tflite [MODEL or FILE]...

Each is timed as it comes, and some also in int8, as LiteRT's own quantizer makes them from random
images. The engines take turns on one thread, and a time is the best turn's median call, in
processor time. The error of a float model is its worst output's relative L2 distance from
XNNPACK's. That of an integer model is in steps, beside the distance of LiteRT's reference kernels.
"""

import argparse
import statistics
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import _pywrap_tensorflow_lite_calibration_wrapper as calibration
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from platformdirs import user_cache_path

import glowpy
from benchmarks.machine import cpu_name
from glowpy.importer.tflite.schema import new, pack, unpack

MEDIAPIPE = "mediapipe==0.10.21"
IN_INT8 = (
    "face_detection_short_range",
    "hand_landmark_full",
    "hand_landmark_lite",
    "palm_detection_lite",
    "pose_landmark_full",
    "iris_landmark",
)
TURN_SECONDS = 0.1

Feeds = dict[str, np.ndarray]
Run = Callable[[Feeds], Sequence[np.ndarray]]


def mediapipe_models() -> dict[str, bytes]:
    folder = user_cache_path("glowpy-benchmarks") / "mediapipe"
    if not any(folder.glob("*.whl")):
        command = ["pip", "download", "--quiet", "--no-deps", "--dest", str(folder), MEDIAPIPE]
        subprocess.run([sys.executable, "-m", *command], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        names = (name for name in wheel.namelist() if name.endswith(".tflite"))
        return dict(sorted((Path(name).stem, wheel.read(name)) for name in names))


def quantized(
    data: bytes, calls: Sequence[Feeds], activations: str = "int8", ports: str | None = None
) -> bytes:
    """A float32 model in integers throughout, with a scale for each channel of its weights."""
    calibrator = calibration.CalibrationWrapper(data, [], [])
    calibrator.Prepare()
    for feeds in calls:
        calibrator.FeedTensor(list(feeds.values()))
    biases = "int32" if activations == "int8" else "int64"
    port, inner, bias = (np.dtype(each).num for each in (ports or activations, activations, biases))
    return bytes(calibrator.QuantizeModel(port, port, False, inner, bias, False, False))


def with_float32_weights(data: bytes) -> bytes:
    """The quantizer does not look through the conversions of float16 weights."""
    model = unpack(np.frombuffer(data, np.uint8))
    (graph,), kept = model.subgraphs, []
    for operator in graph.operators:
        source = graph.tensors[operator.inputs[0]]
        if (halves := model.buffers[source.buffer].data) is None or len(operator.inputs) > 1:
            kept.append(operator)
            continue
        graph.tensors[operator.outputs[0]].buffer = len(model.buffers)
        model.buffers.append(new("Buffer", data=np.float32(halves.view(np.float16)).view(np.uint8)))
    # The quantizer knows no DEQUANTIZE, even as a code that is not used.
    graph.operators, codes = kept, model.operatorCodes
    used = sorted({operator.opcodeIndex for operator in kept})
    model.operatorCodes = [codes[index] for index in used]
    for operator in kept:
        operator.opcodeIndex = used.index(operator.opcodeIndex)
    return pack(model)


def litert(data: bytes, kernels: str) -> Run:
    """Like glowpy, it gives arrays that the caller owns."""
    resolver = OpResolverType[kernels]
    interpreter = Interpreter(
        model_content=data, num_threads=1, experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    inputs, outputs = (
        [port["index"] for port in ports]
        for ports in (interpreter.get_input_details(), interpreter.get_output_details())
    )

    def run(feeds: Feeds) -> list[np.ndarray]:
        for index, fed in zip(inputs, feeds.values(), strict=True):
            interpreter.set_tensor(index, fed)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def random_images(data: bytes, seed: int = 0) -> Feeds:
    random, feeds = np.random.default_rng(seed), {}
    for port in Interpreter(model_content=data).get_input_details():
        dtype = np.dtype(port["dtype"])
        low, high = (0, 1) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        feeds[port["name"]] = random.uniform(low, high, port["shape"]).astype(dtype)
    return feeds


def distance(got: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    return max(
        np.linalg.norm(a - b) / np.linalg.norm(b)
        if b.dtype.kind == "f"
        else np.abs(a.astype(int) - b).max()
        for a, b in zip(got, expected, strict=True)
    )


def turn(run: Callable[[Feeds], Any], feeds: Feeds) -> float:
    run(feeds)
    times, end = [], time.thread_time() + TURN_SECONDS
    while (start := time.thread_time()) < end:
        run(feeds)
        times.append(time.thread_time() - start)
    return statistics.median(times)


def measure(name: str, data: bytes, turns: int) -> float | None:
    """Prints a row, and returns the ratio of the times."""
    try:
        peer = litert(data, "AUTO")
    except RuntimeError:
        print(f"| `{name}` | LiteRT does not run it | | | |")
        return None
    model = glowpy.compile(data, threads=1)
    feeds = dict(zip(model.inputs, random_images(data).values(), strict=True))
    own = distance(list(model.run(feeds).values()), expected := peer(feeds))
    error = f"{own:.0e}"
    if expected[0].dtype.kind != "f":
        error = f"{own} steps, against {distance(litert(data, 'BUILTIN_REF')(feeds), expected)}"
    ours, theirs = np.min(
        [[turn(run, feeds) for run in (model.run, peer)] for _ in range(turns)], 0
    )
    print(
        f"| `{name}` | {ours * 1e3:.3g} | {theirs * 1e3:.3g} | {ours / theirs:.2f} | {error} |",
        flush=True,
    )
    return float(ours / theirs)


def group_of(data: bytes) -> str:
    """Where XNNPACK lacks an integer operator, LiteRT runs a far slower one of its own."""
    interpreter = Interpreter(model_content=data, num_threads=1)
    if interpreter.get_input_details()[0]["dtype"] is np.float32:
        return "in float"
    interpreter.allocate_tensors()
    parts = sum(each["op_name"] == "DELEGATE" for each in interpreter._get_ops_details())
    return f"in integers, {'all' if parts == 1 else 'only in part'} on XNNPACK"


def chosen(names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    if not names or not all(name.endswith(".tflite") for name in names):
        models = mediapipe_models()
    for name in names or [*models, *(f"{name}_int8" for name in IN_INT8)]:
        if name.endswith(".tflite"):
            yield Path(name).stem, Path(name).read_bytes()
        elif name in models:
            yield name, models[name]
        else:
            plain = with_float32_weights(models[name.removesuffix("_int8")])
            yield name, quantized(plain, [random_images(plain, seed) for seed in range(1, 5)])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tflite", description=__doc__)
    parser.add_argument(
        "models", nargs="*", help="such as hand_recrop, iris_landmark_int8 or a file"
    )
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()
    print(f"{cpu_name()}\n\n| Model | ms | XNNPACK, ms | Ratio | Error |\n|---|---|---|---|---|")
    groups: dict[str, list[float]] = {}
    for name, data in chosen(options.models):
        if ratio := measure(name, data, options.turns):
            groups.setdefault(group_of(data), []).append(ratio)
    for label, ratios in groups.items():
        mean = statistics.geometric_mean(ratios)
        print(f"| Geometric mean of {len(ratios)} {label} | | | {mean:.2f} | |")


if __name__ == "__main__":
    main()
