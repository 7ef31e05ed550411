"""Some of a model's nodes, as a model of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glowpy.importer.onnx.attaching import attached
from glowpy.importer.onnx.inlining import with_functions_inlined
from glowpy.importer.onnx.loading import LoadedModel
from glowpy.importer.onnx.ports import declaration
from glowpy.importer.onnx.protos import GraphProto, ModelProto, TensorProto, ValueInfoProto
from glowpy.importer.onnx.reading import read_model
from glowpy.importer.onnx.registry import operator_of
from glowpy.importer.onnx.tensors import data_type_of
from glowpy.importer.staging.nodes import Node
from glowpy.types.kinds import ElemKind

# Before this version, every initializer had to be declared as an input.
_OLDEST_IR_VERSION = 4


class OnnxNetwork:
    def __init__(self, model: LoadedModel) -> None:
        self._model = replace(model, proto=with_functions_inlined(model.proto))
        graph = self._model.proto.graph
        self.nodes = read_model(self._model).graph.nodes
        self.outputs = {info.name: info.name for info in graph.output}
        self._inputs = {info.name: info for info in graph.input}
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output if name}

    def may_be_random(self, node: Node) -> bool:
        inner = (each for graph in node.subgraphs for each in graph.nodes)
        return operator_of(node).is_random or any(map(self.may_be_random, inner))

    def excerpt(
        self, nodes: Sequence[Node], values: Mapping[str, Any], outputs: Sequence[str]
    ) -> tuple[LoadedModel, dict[str, Any]]:
        """Constants stay constants, so that they are folded and packed as in the whole model."""
        graph, feeds = GraphProto(name=self._model.proto.graph.name or "excerpt"), {}
        defined = {name for node in nodes for name in node.outputs}
        read = dict.fromkeys([*(name for node in nodes for name in node.dependencies), *outputs])
        for name in (name for name in read if name not in defined):
            if name in values:
                feeds[name] = values[name]
                graph.input.append(self._inputs.get(name) or _declared(name, values[name]))
            elif name in self._initializers:
                graph.initializer.append(self._initializers[name])
            elif name in self._producers:
                graph.node.append(self._producers[name])  # A Constant.
            else:
                graph.input.append(self._inputs[name])  # An optional that was left out.
        graph.node.extend(self._producers[next(filter(None, node.outputs))] for node in nodes)
        graph.output.extend(ValueInfoProto(name=name) for name in outputs)
        whole = self._model.proto
        version = max(whole.ir_version, _OLDEST_IR_VERSION)
        proto = ModelProto(ir_version=version, opset_import=whole.opset_import, graph=graph)
        return replace(self._model, proto=proto), feeds

    def serialised(self, excerpt: LoadedModel, results: Mapping[str, Any]) -> bytes:
        """The excerpt as a file that other tools can open: with its weights, and typed outputs."""
        model = attached(excerpt, with_files=True)
        for info in model.graph.output:
            if isinstance(results[info.name], np.ndarray):
                info.CopyFrom(_declared(info.name, results[info.name]))
        return bytes(model.SerializeToString())


def _declared(name: str, value: Any) -> ValueInfoProto:
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        is_text = value.dtype.hasobject
        data_type = TensorProto.STRING if is_text else data_type_of(ElemKind.of(value.dtype))
        return declaration(name, data_type, value.shape)
    info, is_text = ValueInfoProto(name=name), all(isinstance(key, str) for key in value[0])
    rows = info.type.sequence_type.elem_type.map_type  # Only a ZipMap makes a list of maps.
    rows.key_type = TensorProto.STRING if is_text else TensorProto.INT64
    rows.value_type.tensor_type.elem_type = TensorProto.FLOAT
    return info
