"""From an ONNX model to a source of programs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from glowpy.errors import located
from glowpy.graph.passes.folding import Evaluator
from glowpy.importer.onnx.inlining import with_functions_inlined
from glowpy.importer.onnx.loading import OnnxSource, load_model
from glowpy.importer.onnx.protos import ModelProto
from glowpy.importer.onnx.pruning import with_outputs
from glowpy.importer.onnx.reading import check_header, read_model
from glowpy.importer.onnx.snapshots import snapshot_of
from glowpy.importer.onnx.staging import to_program
from glowpy.runtime.program import Source


def import_model(source: OnnxSource, outputs: Sequence[str] | None, evaluate: Evaluator) -> Source:
    loaded = load_model(source, detach=True)
    check_header(loaded)
    with located(loaded.where):
        proto = loaded.proto if outputs is None else with_outputs(loaded.proto, outputs)
        proto = with_functions_inlined(proto)
    model = read_model(replace(loaded, proto=proto))
    unneeded = {*loaded.unneeded, *_input_names(loaded.proto)} - _input_names(proto)
    return Source(
        partial(to_program, model, evaluate),
        lambda contents: snapshot_of(proto, model.external, unneeded),
        model.graph.overridable,
        unneeded,
    )


def _input_names(model: ModelProto) -> set[str]:
    return {info.name for info in model.graph.input}
