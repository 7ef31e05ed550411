"""Gets a model's protobuf from wherever the user has it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from google.protobuf.message import DecodeError, Message

from glowpy.errors import GlowError, located
from glowpy.importer.onnx.detaching import copy_detached, parse_detached
from glowpy.importer.onnx.external_data import ExternalData
from glowpy.importer.onnx.limits import check_limits
from glowpy.importer.onnx.names import check_names
from glowpy.importer.onnx.protos import ModelProto
from glowpy.support.arrays import Array
from glowpy.support.external_files import ExternalFiles
from glowpy.support.mapped_files import SERIALIZED, Serialized, contents_of, reading

_FROM_PYTORCH = (
    "PyTorch's files may hold a pickle, which can run code, so glowpy opens none. "
    "If you trust it, pass what torch.export.load or torch.export.export gives"
)
_LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer: fetch the file with `git lfs pull`",
    b"PK\x03\x04": f"it is a zip archive. {_FROM_PYTORCH}",
    b"\x80\x02": f"it is a pickle. {_FROM_PYTORCH}",
    b"<": "it looks like a web page: download the raw file instead",
}
_FLATBUFFER_MARK = slice(4, 8)
_FLATBUFFERS = {
    b"ORTM": (
        "it is in ONNX Runtime's own .ort format, which glowpy does not read",
        "pass the .onnx file that it was converted from",
    ),
    b"TFL3": (
        "it is a TensorFlow Lite file, and this needs an ONNX model",
        "glowpy.compile runs such a file",
    ),
}


@dataclass(frozen=True)
class LoadedModel:
    proto: ModelProto
    path: Path | None
    detached: Mapping[str, Array] = field(default_factory=dict)
    """The bytes of the tensors that were taken out of `proto`."""
    unneeded: Collection[str] = ()
    """Inputs that were pruned from `proto`, and that a call may still feed."""
    files: ExternalFiles | None = None
    """Its external data, where the caller has opened some of that already."""

    def external_data(self) -> ExternalData:
        return ExternalData(self.files or ExternalFiles(self.path), self.detached)

    @property
    def where(self) -> str:
        return str(self.path or "the model")


OnnxSource: TypeAlias = Serialized | ModelProto | LoadedModel


def load_model(source: OnnxSource, detach: bool = False) -> LoadedModel:
    """Parse and check a model. With `detach` it is a copy, whose large tensors lie outside it."""
    if isinstance(source, SERIALIZED):
        return parse_model(*contents_of(source), detach)
    if isinstance(source, Message) and source.DESCRIPTOR.full_name == "onnx.ModelProto":
        source = _checked(LoadedModel(source, None))
    if not isinstance(source, LoadedModel):
        hint = "pass an ONNX path, bytes or ModelProto, a Graph, or an ir.Function"
        raise GlowError(f"cannot compile a {type(source).__name__}", hint=hint)
    if not detach or source.detached:
        return source
    proto, detached = copy_detached(source.proto)
    return replace(source, proto=proto, detached=detached)


def parse_model(data: Array, path: Path | None, detach: bool) -> LoadedModel:
    model, detached = LoadedModel(ModelProto(), path), {}
    if not data.size:
        raise GlowError("it is empty, so it is not an ONNX model", model.where)
    if other_format := _FLATBUFFERS.get(data[_FLATBUFFER_MARK].tobytes()):
        problem, hint = other_format
        raise GlowError(problem, model.where, hint)
    try:
        with reading(data):
            if detach:
                detached = parse_detached(model.proto, data)
            else:
                model.proto.ParseFromString(data.tobytes())
    except DecodeError:
        problem = "this is not an ONNX model, or it is truncated or damaged"
        raise GlowError(problem, model.where, _diagnosis(data)) from None
    return _checked(replace(model, detached=detached), _diagnosis(data))


def _checked(model: LoadedModel, hint: str | None = None) -> LoadedModel:
    if not model.proto.HasField("graph"):
        raise GlowError("this is not an ONNX model: it has no graph", model.where, hint)
    with located(model.where):
        check_limits(model.proto)
        check_names(model.proto)
    return model


def _diagnosis(data: Array) -> str | None:
    start = data[: max(map(len, _LOOKALIKES))].tobytes()
    return next((hint for sign, hint in _LOOKALIKES.items() if start.startswith(sign)), None)
