"""What is trained: a graph or an ONNX model, and the choice of its weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from glowpy.compiler.guards import ShapeEnv
from glowpy.compiler.pipeline import evaluate
from glowpy.errors import GlowError, unknown
from glowpy.graph.graph import Graph
from glowpy.graph.rewriting import sweep
from glowpy.ir.generated import TensorView
from glowpy.ir.value import Storage, holding
from glowpy.runtime.lenient_types import loosened
from glowpy.support.arguments import check_names
from glowpy.support.arrays import Array
from glowpy.training.losses import Loss, with_loss

if TYPE_CHECKING:
    from glowpy.importer.onnx.loading import OnnxSource
    from glowpy.importer.onnx.protos import ModelProto


@dataclass(frozen=True)
class Choice:
    """Which weights are trained. Each entry is a name, or a pattern with `*` and `?`."""

    weights: Sequence[str] | None
    frozen: Sequence[str]

    def among(self, candidates: Mapping[str, Array], default: Collection[str]) -> dict[str, Array]:
        chosen = default if self.weights is None else _matching("weights", self.weights, candidates)
        frozen = _matching("frozen", self.frozen, candidates)
        found = {n: data for n, data in candidates.items() if n in chosen and n not in frozen}
        if not found:
            hint = "name them with weights=, or make them with the graph builder's `state`"
            raise GlowError("there are no weights to train", hint=hint)
        if narrow := [name for name, data in found.items() if data.itemsize < 4]:
            problem = f"only float32 and float64 weights can be trained, and not {_listed(narrow)}"
            raise GlowError(problem, hint="convert the model to float32")
        return found


class GraphNetwork:
    """By default its weights are the float states that no node updates."""

    def __init__(self, graph: Graph, choice: Choice) -> None:
        self._graph = graph.clone()
        self.inputs = {name: value.type for name, value in graph.inputs.items()}
        updated = set(graph.starts_as.values())
        floats = [
            value
            for value in graph.held()
            if value.type.kind.is_float
            and not (value.storage is Storage.STATE and value in updated)
        ]
        states = [value.name for value in floats if value.storage is Storage.STATE]
        self.weights = choice.among({v.name: v.data for v in floats if v.data is not None}, states)
        self._floats = floats
        lasting = (v for v in graph.held() if v.name in self.weights or v.storage is Storage.STATE)
        counts = Counter(value.name for value in lasting)
        if shared := [name for name, count in counts.items() if count > 1]:
            raise GlowError(f"several weights or states are called {_listed(shared)}")

    def build(self, env: ShapeEnv, loss: Loss) -> Graph:
        """The graph with the loss as its output, weights as states and frozen ones as constants."""
        # The loss comes first, since it may hold on to values of the graph that it was written for.
        return self._holding(with_loss(self._graph.clone(), loss), self.weights, Storage.STATE)

    def trained(self, weights: Mapping[str, Array]) -> Graph:
        return self._holding(self._graph, weights, Storage.CONSTANT)

    def _holding(self, graph: Graph, weights: Mapping[str, Array], storage: Storage) -> Graph:
        graph = _with_rearranging_nodes(graph)
        changes = {
            value: holding(value.name, weights[value.name], value.type, storage)
            if value.name in weights
            else replace(value, storage=Storage.CONSTANT)
            for value in self._floats
        }
        sweep(graph, [], changes)
        return graph


class OnnxNetwork:
    """By default its weights are the float initializers that have an axis and decide no shape."""

    def __init__(
        self,
        source: OnnxSource,
        choice: Choice,
        outputs: Sequence[str] | None,
        shapes: Mapping[str, Sequence[int]],
    ) -> None:
        """Axes that share a name are apart where `shapes` gives them different sizes."""
        from glowpy.importer.onnx.weights import WeightedModel  # A graph needs none of ONNX.

        self.model = WeightedModel(source)
        candidates = self.model.float_initializers()
        chosen = choice.among(candidates, [name for name, data in candidates.items() if data.ndim])
        self._stage, self._build = self.model.stage(chosen, outputs, evaluate)
        if deciding := self._stage.fixed:
            if fed := [name for name in deciding if name not in chosen]:
                problem = f"the contents of {_listed(fed)} decide shapes, so it cannot be trained"
                raise GlowError(problem, hint="export the model with a constant there")
            chosen = {name: data for name, data in chosen.items() if name not in deciding}
            self._stage, self._build = self.model.stage(chosen, outputs, evaluate)
        declared = {name: type for name, type in self._stage.inputs.items() if type is not None}
        self._types = loosened(declared, shapes)
        self.inputs = {name: type for name, type in self._types.items() if name not in chosen}
        self.weights = {name: data for name, data in chosen.items() if name in self._types}

    def build(self, env: ShapeEnv, loss: Loss) -> Graph:
        graph = self._build(replace(env, types=self._types))
        assert isinstance(graph, Graph)
        inputs = (graph.inputs.pop(name) for name in self.weights)
        states = {v: replace(v, storage=Storage.STATE, data=self.weights[v.name]) for v in inputs}
        sweep(graph, [], states)
        return with_loss(graph, loss)

    def trained(self, weights: Mapping[str, Array]) -> ModelProto:
        return self.model.with_weights(weights)


def _with_rearranging_nodes(graph: Graph) -> Graph:
    """A copy in which what the builder made of constants is computed, so that they may change."""
    results = {}
    for node in graph.rearrangements:
        storage = Storage.VIEW if isinstance(node, TensorView) else Storage.ACTIVATION
        results[node.results[0]] = replace(node.results[0], storage=storage, data=None)
    twin = graph.clone()
    twin.set_nodes([node.clone(results) for node in (*graph.rearrangements, *graph.nodes)])
    twin.rearrangements = []
    twin.outputs = {name: results.get(value, value) for name, value in graph.outputs.items()}
    twin.starts_as = {new: results.get(old, old) for new, old in graph.starts_as.items()}
    return twin


def _matching(option: str, patterns: Sequence[str], names: Collection[str]) -> set[str]:
    check_names(option, patterns)
    found: set[str] = set()
    for pattern in patterns:
        matches = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
        if not matches:
            raise unknown("weight", pattern, names, f"{option}=")
        found.update(matches)
    return found


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))
