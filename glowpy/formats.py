"""How each kind of model becomes a source of programs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from glowpy.compiler.pipeline import evaluate
from glowpy.graph.graph import Graph
from glowpy.ir.function import Function
from glowpy.runtime.feeds import check_known
from glowpy.runtime.program import Program, Source, Stage
from glowpy.saving import listings
from glowpy.saving.snapshot import Contents, Snapshot

if TYPE_CHECKING:
    from glowpy.importer.onnx.loading import LoadedModel, OnnxSource


def source_of(
    model: OnnxSource | Graph | Function | Snapshot, outputs: Sequence[str] | None = None
) -> Source:
    if isinstance(model, Snapshot):
        return source_of(restored(model), outputs or model.notes.get("outputs"))
    if isinstance(model, Graph | Function):
        return _built_source(model.clone(), outputs)

    # Hand-built IR needs none of ONNX.
    from glowpy.importer.onnx.importing import import_model

    return import_model(model, outputs, evaluate)


def restored(snapshot: Snapshot) -> LoadedModel | Graph | Function:
    if snapshot.kind != "onnx":
        return listings.restored(snapshot)

    from glowpy.importer.onnx import snapshots

    return snapshots.restored(snapshot)


def _built_source(built: Graph | Function, wanted: Sequence[str] | None) -> Source:
    if isinstance(built, Function):
        built.verify()
        inputs, outputs = built.inputs, [value.name for value in built.outputs]
    else:
        if wanted is not None:
            named = {v.name: v for node in built.nodes for v in node.results} | built.outputs
            check_known(named, wanted, "tensor")
            built.outputs = {name: named[name] for name in wanted}
        inputs, outputs = list(built.inputs.values()), list(built.outputs)
    check_known(outputs, wanted or (), "output")
    types = {value.name: value.type for value in inputs}
    stage = Stage(types, outputs, lambda facts: built.clone())
    program = Program(types, [stage], list(wanted or outputs))

    def snapshot(contents: Contents) -> Snapshot:
        whole = listings.snapshot_of(built, contents)
        return replace(whole, notes={**whole.notes, "outputs": program.outputs})

    return Source(lambda overridden: program, snapshot)
