"""Running a model over a Ray dataset. It needs the extra `glowpy[ray]`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from glowpy.api import compile
from glowpy.errors import GlowError
from glowpy.model import Model, with_threads
from glowpy.support.arrays import Array

if TYPE_CHECKING:
    from glowpy.graph.graph import Graph
    from glowpy.importer.onnx.loading import OnnxSource
    from glowpy.ir.function import Function

__all__ = ["Predictor"]


class Predictor:
    """The class to give `Dataset.map_batches`, which makes one in each worker.

    It takes what `glowpy.compile` takes, or a compiled model. The thread count defaults to the
    CPUs that Ray gave the worker.
    """

    def __init__(
        self,
        model: OnnxSource | Graph | Function | Model,
        *,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        threads = _assigned_cpus() if threads is None else threads
        if not isinstance(model, Model):
            model = compile(model, threads=threads, **options)
        elif options:
            raise GlowError(f"the model is compiled already, so it is too late for {min(options)}=")
        self.model = model if threads in (None, model.threads) else with_threads(model, threads)

    def __call__(self, batch: Mapping[str, Array]) -> dict[str, Array]:
        """The batch with a column for each output. Each input is fed the column of its name."""
        feeds = {name: _stacked(name, batch[name]) for name in self.model.inputs if name in batch}
        outputs = self.model.run(feeds)
        rows = len(batch[next(iter(batch))])
        for name, output in outputs.items():
            if not isinstance(output, np.ndarray) or output.shape[:1] != (rows,):
                problem = f"it does not have a row for each of the batch's {rows}"
                raise GlowError(problem, f"output {name!r}", "leave it out with outputs=")
        return {**batch, **outputs}


def _assigned_cpus() -> int | None:
    """None outside a worker."""
    try:
        import ray
    except ImportError:
        raise GlowError("Ray is not installed", hint="install glowpy[ray]") from None
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    if context.worker.mode != ray.WORKER_MODE:
        return None
    return max(1, int(context.get_assigned_resources().get("CPU", 0)))


def _stacked(name: str, column: Array) -> Array:
    """Ray gives a column of lists as an array of arrays, and so at each level of nesting."""
    column = np.asarray(column)
    if column.dtype != object or not all(isinstance(row, np.ndarray | list) for row in column):
        return column
    rows = [_stacked(name, row) for row in column]
    if len(shapes := {row.shape for row in rows}) > 1:
        problem = f"its rows have different shapes, from {min(shapes)} to {max(shapes)}"
        raise GlowError(problem, f"column {name!r}", "pad them to one shape")
    return np.array(rows)
