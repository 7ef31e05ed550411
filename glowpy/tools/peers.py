"""Other engines, as the oracles and baselines that a user asks for. None is a dependency."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glowpy import ort
from glowpy.errors import GlowError, unknown
from glowpy.importer.onnx.attaching import attached
from glowpy.importer.onnx.loading import LoadedModel
from glowpy.importer.tflite.excerpts import with_sole_signature
from glowpy.importer.tflite.model import TfliteModel

Run = Callable[[Mapping[str, Any]], Mapping[str, Any]]


def installed_peers() -> list[str]:
    """The installed engines, except an `onnxruntime` that is really `glowpy.ort`."""
    specs = {name: find_spec(peer.package) for name, peer in _PEERS.items()}
    ours = Path(ort.__file__).parent
    return [n for n, s in specs.items() if s and not Path(s.origin or "").is_relative_to(ours)]


def peers_for(source: object) -> list[str]:
    return [name for name in installed_peers() if isinstance(source, _PEERS[name].runs)]


def check_peer(name: str, source: object) -> None:
    if name not in _PEERS:
        raise unknown("peer", name, _PEERS)
    if not isinstance(source, (peer := _PEERS[name]).runs):
        raise GlowError(f"{name} runs only {peer.format} models")
    if name not in installed_peers():
        raise GlowError(f"{name} is not installed", hint=f"pip install {peer.package}")


def load_peer(name: str, model: object, threads: int) -> Run:
    """Load the model in another engine, with its fastest float32 settings."""
    with _blaming(name):
        run = _PEERS[name].load(model, threads)

    def guarded(feeds: Mapping[str, Any]) -> Mapping[str, Any]:
        try:
            return run(feeds)
        except Exception as error:
            raise _failure(name, error) from error

    return guarded


def onnxruntime_oracle(model: LoadedModel, feeds: Mapping[str, Any]) -> Mapping[str, Any]:
    """ONNX Runtime's answers with its optimiser off, so that each node runs as it is written."""
    with _blaming("onnxruntime"):
        onnxruntime = _import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if model.path is not None:
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, str(model.path.absolute().parent))
        return _session(attached(model).SerializeToString(), options)(feeds)


def litert_oracle(model: TfliteModel, feeds: Mapping[str, Any]) -> Mapping[str, Any]:
    return load_peer("litert", model, threads=1)(feeds)


def _file_of(model: LoadedModel) -> Path | bytes:
    return model.path or attached(model).SerializeToString()


def _import_onnxruntime() -> Any:
    # Importing it reports to its makers, unless this is set.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def _onnxruntime(model: LoadedModel, threads: int) -> Run:
    options = _import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = threads
    return _session(_file_of(model), options)


def _session(model: Path | bytes, options: Any) -> Run:
    onnxruntime = _import_onnxruntime()
    options.log_severity_level = 4  # Its errors arrive as exceptions too.
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))


def _openvino(model: LoadedModel, threads: int) -> Run:
    # Importing it reports to its makers, unless the module that does so cannot be found.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    config = {
        # Without this it computes in bfloat16 on the CPUs that can.
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    core = openvino.Core()
    compiled = core.compile_model(core.read_model(_file_of(model)), "CPU", config)
    request = compiled.create_infer_request()
    ports = {name: port for port in compiled.outputs for name in port.get_names()}

    def run(feeds: Mapping[str, Any]) -> dict[str, Any]:
        # Like the others, it reads the inputs in place and gives outputs that the caller owns.
        results = request.infer(feeds, share_inputs=True)
        return {name: results[port] for name, port in ports.items()}

    return run


def _litert(model: TfliteModel, threads: int) -> Run:
    """With XNNPACK's kernels, wherever it has one."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=with_sole_signature(model), num_threads=threads)
    runner = interpreter.get_signature_runner()

    def run(feeds: Mapping[str, Any]) -> dict[str, Any]:
        results = runner(**{name: feeds[name] for name in model.signature.inputs})
        return {name: np.asarray(result) for name, result in results.items()}

    return run


class _Peer(NamedTuple):
    package: str
    format: str
    runs: type
    load: Callable[[Any, int], Run]


_PEERS = {
    "onnxruntime": _Peer("onnxruntime", "ONNX", LoadedModel, _onnxruntime),
    "openvino": _Peer("openvino", "ONNX", LoadedModel, _openvino),
    "litert": _Peer("ai_edge_litert", "TFLite", TfliteModel, _litert),
}


@contextmanager
def _blaming(peer: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Their C++ code raises a variety of classes.
        raise _failure(peer, error) from error


def _failure(peer: str, error: Exception) -> GlowError:
    return GlowError(f"{peer} cannot run this model: {' '.join(str(error).split())}")
