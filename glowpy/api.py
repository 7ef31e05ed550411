"""`glowpy.compile` and `glowpy.load`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from glowpy.compiler.backend import find_backend
from glowpy.compiler.options import Options
from glowpy.errors import GlowError
from glowpy.formats import source_of
from glowpy.graph.graph import Graph
from glowpy.ir.function import Function
from glowpy.ir.passes import DEFAULT, Pass
from glowpy.model import Model
from glowpy.saving.container import check_saved, opened
from glowpy.saving.snapshot import Snapshot
from glowpy.support.forking import postponing_forks
from glowpy.support.mapped_files import Serialized
from glowpy.support.system import usable_cores

if TYPE_CHECKING:
    from glowpy.importer.onnx.loading import OnnxSource


def compile(
    model: OnnxSource | Graph | Function | Snapshot,
    backend: str = "cpu",
    *,
    threads: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] | None = None,
    passes: Sequence[Pass] = DEFAULT,
    memory_limit: int | None = None,
    weights: str | None = None,
    precision: str | None = None,
) -> Model:
    """Compile an ONNX or saved model (a path or bytes), a ModelProto, a Graph or an IR function.

    - `threads` defaults to the cores that the process may use.
    - `shapes` gives typical shapes for inputs with symbolic dimensions. Calls may use others.
    - `outputs` names the tensors to return, which may be intermediate ones.
    - `passes` are the IR passes to run before the back end's own.
    - `memory_limit` is the most bytes that the arena of one call may take.
    - `weights` rounds the constant matrices of products to "bfloat16", "float16", "int8" or "int4".
    - `precision="bfloat16"` lets products round both operands, where the processor gains by it.

    `model` itself is not changed.
    """
    options = Options(
        find_backend(backend),
        usable_cores() if threads is None else threads,
        shapes,
        passes,
        memory_limit,
        weights,
        precision,
        has_default_threads=threads is None,
    )
    is_listed = isinstance(outputs, list | tuple) and all(isinstance(name, str) for name in outputs)
    if outputs is not None and not (is_listed and outputs):
        raise GlowError(f"outputs must be a list of one or more names, not {outputs!r}")
    with postponing_forks(), opened(model) as source:
        if isinstance(source, Snapshot):
            options = options.with_saved(source.options)
        return Model(source_of(source, outputs), options)


def load(path: Serialized, backend: str = "cpu", **options: Any) -> Model:
    """Verify what `Model.save` wrote, and compile it for this machine as `compile` would."""
    check_saved(path)
    return compile(path, backend, **options)
