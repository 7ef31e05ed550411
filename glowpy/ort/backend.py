"""`onnxruntime.backend`: sessions behind the functions of an `onnx.backend`."""

from __future__ import annotations

from typing import Any

from glowpy.formats import Openable
from glowpy.ort.errors import BadUse
from glowpy.ort.options import SessionOptions
from glowpy.ort.session import InferenceSession


class OnnxRuntimeBackendRep:
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **options: Any) -> list[Any]:
        """Takes a list of the inputs in order, or the only one."""
        names = [port.name for port in self._session.get_inputs()]
        listed = inputs if isinstance(inputs, list) else [inputs]
        return self._session.run(None, dict(zip(names, listed, strict=False)))


def supports_device(device: str) -> bool:
    return device == "CPU"


def is_compatible(model: Any, device: str | None = None, **options: Any) -> bool:
    return supports_device(device or "CPU")


def prepare(
    model: Openable | InferenceSession | OnnxRuntimeBackendRep,
    device: str | None = None,
    **options: Any,
) -> OnnxRuntimeBackendRep:
    if not is_compatible(model, device):
        raise BadUse(f"glowpy runs on the CPU, not on {device}")
    if isinstance(model, OnnxRuntimeBackendRep):
        return model
    if not isinstance(model, InferenceSession):
        model = InferenceSession(model, SessionOptions(options.get("intra_op_num_threads", 0)))
    return OnnxRuntimeBackendRep(model)


def run(model: Any, inputs: Any, device: str | None = None, **options: Any) -> list[Any]:
    return prepare(model, device, **options).run(inputs)
