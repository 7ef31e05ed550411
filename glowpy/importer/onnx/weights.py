"""An ONNX model whose weights are to change: as a graph that takes them, and as a file again."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from glowpy.compiler.source import Build
from glowpy.errors import GlowError, located
from glowpy.graph.passes.folding import Evaluator
from glowpy.importer.onnx.attaching import attached, fill
from glowpy.importer.onnx.detaching import copy_of
from glowpy.importer.onnx.importing import ImportedModel
from glowpy.importer.onnx.loading import OnnxSource, load_model
from glowpy.importer.onnx.ports import declaration
from glowpy.importer.onnx.protos import ModelProto, TensorProto
from glowpy.importer.onnx.tensors import read_tensor
from glowpy.importer.onnx.walking import tensors_in
from glowpy.runtime.program import Stage
from glowpy.support.arrays import Array
from glowpy.support.files import replacing

# Protobuf holds 2 GiB, and the structure needs room too.
_MOST_INLINE_BYTES = 2**31 - 2**27
_SMALLEST_EXTERNAL_BYTES = 1024


class WeightedModel:
    """Holds all of the model in memory, so that the files that it came from may be overwritten."""

    def __init__(self, source: OnnxSource) -> None:
        loaded = load_model(source)
        self._loaded = replace(loaded, proto=attached(loaded, with_files=True))

    def float_initializers(self) -> dict[str, Array]:
        floats = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
        tensors = (t for t in self._loaded.proto.graph.initializer if t.data_type in floats)
        external = self._loaded.external_data()
        with located(self._loaded.where):
            return {tensor.name: read_tensor(tensor, external) for tensor in tensors}

    def stage(
        self, weights: Collection[str], outputs: Sequence[str] | None, evaluate: Evaluator
    ) -> tuple[Stage, Build]:
        """The whole model as one stage, which takes as inputs those weights that it needs."""
        model = copy_of(self._loaded.proto)
        declared = [info for info in model.graph.input if info.name not in weights]
        model.graph.ClearField("input")
        model.graph.input.extend(declared)
        held = (tensor for tensor in model.graph.initializer if tensor.name in weights)
        model.graph.input.extend(declaration(t.name, t.data_type, t.dims) for t in held)
        source = ImportedModel(replace(self._loaded, proto=model), outputs, evaluate)
        fed = [name for name in weights if name in source.overridable]
        program, builders = source.staged(fed, is_whole=True)
        match program.steps:
            case [Stage() as stage] if None not in stage.inputs.values():
                return stage, builders[stage.number]
        problem = "it branches, loops or has shapes that depend on data, so it cannot be trained"
        hint = "take the loss of a tensor before those nodes, or export the model without them"
        raise GlowError(problem, self._loaded.where, hint)

    def with_weights(self, weights: Mapping[str, Array]) -> ModelProto:
        model = copy_of(self._loaded.proto)
        for tensor in model.graph.initializer:
            if tensor.name in weights:
                fill(tensor, weights[tensor.name])
        return model

    def write(self, weights: Mapping[str, Array], path: Path) -> None:
        """One file, or if protobuf cannot hold that much, with the tensors in `path.data`."""
        model = self.with_weights(weights)
        if sum(len(tensor.raw_data) for tensor in tensors_in(model.graph)) > _MOST_INLINE_BYTES:
            _move_tensors(model, path.with_name(f"{path.name}.data"))
        with replacing(path) as file:
            file.write(model.SerializeToString())


def _move_tensors(model: ModelProto, path: Path) -> None:
    with replacing(path) as file:
        for tensor in tensors_in(model.graph):
            if len(raw := tensor.raw_data) >= _SMALLEST_EXTERNAL_BYTES:
                entries = {"location": path.name, "offset": file.tell(), "length": file.write(raw)}
                for key, value in entries.items():
                    tensor.external_data.add(key=key, value=str(value))
                tensor.data_location = TensorProto.EXTERNAL
                tensor.ClearField("raw_data")
