"""From an ONNX model to a source of programs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from glowpy.compiler.source import Source, Staged
from glowpy.errors import located
from glowpy.graph.passes.folding import Evaluator
from glowpy.importer.onnx.description import describe, inferred_outputs
from glowpy.importer.onnx.handovers import Handovers
from glowpy.importer.onnx.inlining import with_functions_inlined
from glowpy.importer.onnx.loading import OnnxSource, load_model
from glowpy.importer.onnx.opsets import with_domains_declared
from glowpy.importer.onnx.protos import ModelProto
from glowpy.importer.onnx.pruning import with_outputs
from glowpy.importer.onnx.reading import check_header, read_model
from glowpy.importer.onnx.snapshots import serialize
from glowpy.importer.onnx.stacked_types import with_stacked_types
from glowpy.importer.onnx.staging import stage_model
from glowpy.importer.onnx.walking import nodes_in
from glowpy.runtime.carried import Handover
from glowpy.support.arrays import Array


class ImportedModel(Source):
    def __init__(
        self, source: OnnxSource, outputs: Sequence[str] | None, evaluate: Evaluator
    ) -> None:
        loaded = load_model(source, detach=True)
        check_header(loaded)
        with located(loaded.where):
            proto = loaded.proto if outputs is None else with_outputs(loaded.proto, outputs)
            proto = with_functions_inlined(with_domains_declared(proto))
            self._proto = proto = with_stacked_types(proto)
        self._model, self._evaluate = read_model(replace(loaded, proto=proto)), evaluate
        self.input_names, self.output_names = self._model.graph.inputs, self._model.graph.outputs
        self.overridable = list(self._model.graph.overridable)
        self.unneeded = {*loaded.unneeded, *_input_names(loaded.proto)} - _input_names(proto)
        self.description = describe(loaded.proto)
        attributes = (each for node in nodes_in(proto.graph.node) for each in node.attribute)
        self.may_declare_precision = any(a.name == "accuracy_level" and a.i for a in attributes)

    def staged(self, overridden: Collection[str], is_whole: bool = False) -> Staged:
        return stage_model(self._model, self._evaluate, overridden, is_whole)

    def handover(self, output: str, input: str) -> Handover:
        return self._handovers.of(output, input)

    @cached_property
    def _handovers(self) -> Handovers:
        return Handovers(self._model.graph)

    def inferred_outputs(self) -> Sequence[Any]:
        return inferred_outputs(self._proto)

    def serialized(self) -> tuple[bytes, dict[str, Array]]:
        return serialize(self._proto, self._model.external)


def _input_names(model: ModelProto) -> set[str]:
    return {info.name for info in model.graph.input}
