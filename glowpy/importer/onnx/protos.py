"""ONNX's protobuf classes, without the rest of the package, which takes seconds to import."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING


def _load() -> ModuleType:
    name = "onnx.onnx_ml_pb2"
    if name in sys.modules:
        return sys.modules[name]
    package = importlib.util.find_spec("onnx")
    assert package is not None and package.origin is not None
    if not (path := Path(package.origin).with_name("onnx_ml_pb2.py")).is_file():
        return importlib.import_module("onnx")  # The file is private, so a release may move it.
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import AttributeProto as AttributeProto
    from onnx import GraphProto as GraphProto
    from onnx import ModelProto as ModelProto
    from onnx import NodeProto as NodeProto
    from onnx import TensorProto as TensorProto
    from onnx import TypeProto as TypeProto
    from onnx import ValueInfoProto as ValueInfoProto
else:
    globals().update({name: item for name, item in vars(_load()).items() if name.endswith("Proto")})
