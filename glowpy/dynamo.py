"""What `torch.compile(module, backend="glowpy")` finds by its entry point."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from glowpy.api import compile
from glowpy.errors import unknown
from glowpy.graph.graph import Graph
from glowpy.importer.torch.backend import compile_captured
from glowpy.importer.torch.packing import Run
from glowpy.model import run_into
from glowpy.options import Options

# The others name a model's inputs and outputs, which here are PyTorch's business.
_OPTIONS = (
    *("backend", "threads", "passes", "rewrites", "weights", "precision", "winograd"),
    *("memory_limit", "total_memory_limit"),
)


def backend(
    captured: Any,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are those of `glowpy.compile`. `mode` tunes Inductor, and means nothing here."""
    given = dict(options or {})
    if strange := given.keys() - _OPTIONS:
        raise unknown("option", min(strange), _OPTIONS)
    Options(**given).checked()

    def prepare(graph: Graph, threads: int) -> Run:
        model = compile(graph, **{"threads": threads, **given})
        return lambda feeds, into: run_into(model, feeds, into) if into else model.run(feeds)

    return compile_captured(captured, examples, prepare)
