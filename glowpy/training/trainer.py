"""The trainer."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from glowpy.api import compile
from glowpy.compiler.driver import StageCompiler
from glowpy.compiler.guards import ShapeEnv, SizesNeeded
from glowpy.errors import GlowError
from glowpy.formats import uncached
from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.ir.function import Function
from glowpy.model import Model
from glowpy.options import Backends, Options
from glowpy.runtime.feeds import check_known, dense_values, solve_sizes
from glowpy.runtime.memory_plan import MemoryPlan
from glowpy.runtime.planner import Planner
from glowpy.runtime.program import Stage
from glowpy.runtime.stages import CompiledStage
from glowpy.support.arguments import as_path, check_number
from glowpy.support.arrays import Array
from glowpy.support.compiling import default_float_errors
from glowpy.support.interrupts import postponing_ctrl_c
from glowpy.support.system import usable_cores
from glowpy.training.checkpoints import read_checkpoint, write_checkpoint
from glowpy.training.losses import LOSS, Loss, needed_outputs
from glowpy.training.networks import Choice, GraphNetwork, OnnxNetwork
from glowpy.training.optimizers import Optimizer
from glowpy.training.state import LEARNING_RATE, STEPS, Memory
from glowpy.training.step import training_step
from glowpy.types.tensors import TensorType

if TYPE_CHECKING:
    from glowpy.importer.onnx.loading import OnnxSource


class Trainer:
    """Trains a Graph or an ONNX model (a path, bytes or a ModelProto), which is not changed.

    - `loss` is a `CrossEntropy`, a `SquaredError`, the name of an output, or a function that takes
      a graph builder and returns the loss.
    - `weights` lists what to train, and `frozen` what not to, by names or patterns with `*`. The
      default is a graph's float states, or an ONNX model's float initializers that have an axis.
    - `backend`, `threads` and `shapes` are as for `glowpy.compile`.
    """

    @default_float_errors()
    def __init__(
        self,
        model: OnnxSource | Graph,
        loss: Loss,
        optimizer: Optimizer,
        *,
        weights: Sequence[str] | None = None,
        frozen: Sequence[str] = (),
        backend: Backends = "cpu",
        threads: int | None = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        options = Options(backend, threads, shapes).checked()
        compile_options = options.for_compiler()
        if not isinstance(optimizer, Optimizer):
            raise GlowError(f"expected an SGD or an Adam, not {optimizer!r}", "the optimizer")
        if isinstance(model, Builder | Function | Model):
            hint = "pass a Graph, or an ONNX path, bytes or ModelProto"
            raise GlowError(f"cannot train a {type(model).__name__}", hint=hint)
        choice = Choice(weights, frozen)
        self._network = (
            GraphNetwork(model, choice)
            if isinstance(model, Graph)
            else OnnxNetwork(model, choice, needed_outputs(loss), options.shapes or {})
        )
        self._loss, self._optimizer = loss, optimizer
        self._backend, self._threads = backend, threads
        self._lock = threading.RLock()
        self._memory = Memory()
        self._memory.add(LEARNING_RATE, np.array(optimizer.learning_rate, np.float64))
        self._memory.add(STEPS, np.array(0, np.int64))
        for name, initial in self._network.weights.items():
            self._memory.add(name, initial)
        self._inputs = self._find_inputs(shapes or {})
        # Its states are this trainer's own arrays, so its plans are not for the cache.
        compiler = StageCompiler([self._step_for], compile_options)
        planner = Planner(lambda: compiler, None, threads or usable_cores())
        self._stage = CompiledStage(Stage(0, self._inputs, [LOSS]), planner)
        self._stage.prepare(options.shapes or {})

    def step(self, feeds: Mapping[str, Any]) -> float:
        """Update the weights from one batch, and return its loss as it was before the update.

        If this raises a GlowError, nothing has changed.
        """
        values = dense_values(self._inputs, feeds)
        with self._lock, postponing_ctrl_c():
            try:
                self._stage.run(values)
            except GlowError as error:
                error.hint = error.hint or "the step was not taken, so no weight has changed"
                raise
        return float(values[LOSS].item())

    @property
    def learning_rate(self) -> float:
        """The learning rate. It may be set between steps, which compiles nothing."""
        return float(self._memory[LEARNING_RATE])

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        check_number("learning_rate", rate, at_least=0)
        with self._lock:
            self._memory[LEARNING_RATE][...] = rate

    @property
    def steps(self) -> int:
        """How many steps have been taken."""
        return int(self._memory[STEPS])

    @property
    def weights(self) -> dict[str, Array]:
        """Copies of the weights that are trained, as they are now."""
        with self._lock:
            return {name: np.array(self._memory[name]) for name in self._network.weights}

    @property
    def inputs(self) -> Mapping[str, TensorType]:
        """The type of each input that a step must feed: the model's, then the loss's."""
        return MappingProxyType(self._inputs)

    @property
    def ir(self) -> Function:
        """The whole step, as the back end lowered it."""
        assert self._stage.executable is not None
        function: Function = self._stage.executable.lowered.function
        return function.clone()

    @property
    def memory_plan(self) -> MemoryPlan:
        """The arena of the latest step. Weights and the optimiser's state lie outside it."""
        plan = self._stage.memory_plan
        assert plan is not None
        return plan

    def compile(self) -> Model:
        """A model for inference, with the weights as they are now. Later steps do not reach it."""
        trained = uncached(self._network.trained(self.weights))
        return compile(trained, self._backend, threads=self._threads)

    def save_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the ONNX model that training began with, changed only in its trained weights."""
        if not isinstance(self._network, OnnxNetwork):
            hint = "take its `weights`, or save what `compile` returns"
            raise GlowError("this trainer's model did not come from ONNX", hint=hint)
        self._network.model.write(self.weights, as_path(path))

    def save_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Write all that changes in training. An earlier file stays until the new one is whole."""
        with self._lock:
            write_checkpoint(self._memory, as_path(path))

    def load_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Go on exactly where a trainer that was made in the same way left off."""
        with self._lock, postponing_ctrl_c():
            read_checkpoint(self._memory, as_path(path))

    def _find_inputs(self, shapes: Mapping[str, Sequence[int]]) -> dict[str, TensorType]:
        """The step's inputs. The loss is built once, since only that tells which ones it adds."""
        own = self._network.inputs
        hints = solve_sizes(own, {name: shapes[name] for name in own if name in shapes})
        try:
            graph = self._network.build(ShapeEnv(own, {}, hints), self._loss)
        except SizesNeeded:
            hint = 'give those of a batch, as in shapes={"images": (32, 3, 224, 224)}'
            raise GlowError(
                "this model cannot be built without its inputs' shapes", hint=hint
            ) from None
        check_known(graph.inputs, shapes)
        return {name: value.type for name, value in graph.inputs.items()}

    def _step_for(self, env: ShapeEnv) -> Function:
        graph = self._network.build(env, self._loss)
        return training_step(graph, self._network.weights, self._optimizer, self._memory)
