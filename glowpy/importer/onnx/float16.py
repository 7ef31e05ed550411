"""Keeps float32 between the nodes of a float16 model, as ONNX Runtime does on a CPU.

Models were validated there, and a square or a sum on the way may be far beyond 65504. `Widening`
does that within a stage. Here a later stage is handed the float32 value too.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from glowpy.importer.onnx.protos import TensorProto
from glowpy.importer.staging.nodes import Node, SourceGraph
from glowpy.importer.staging.splitting import Part
from glowpy.types.kinds import ElemKind


def has_float16(graph: SourceGraph) -> bool:
    """Whether an input, a constant or a cast is float16, here or in a subgraph."""
    return (
        any(getattr(type, "kind", None) is ElemKind.FLOAT16 for type in graph.inputs.values())
        or any(data.dtype == np.float16 for data in graph.constants.values())
        or any(node.attributes.get("to") == TensorProto.FLOAT16 for node in graph.nodes)
        or any(has_float16(inner) for node in graph.nodes for inner in node.subgraphs)
    )


def pass_unrounded(parts: Sequence[Part]) -> None:
    """Edits the parts of one graph, so that each rounds for itself what an earlier one made.

    Types are not known yet. So each such tensor travels with an empty one that has its type.
    """
    producers: dict[str, Part] = {}
    for part in parts:
        made = {name for node in part.nodes for name in node.outputs if name}
        read = dict.fromkeys(name for node in part.nodes for name in node.dependencies)
        for name in read:
            if name in producers and name not in made and name not in part.fixed:
                pair = [f"{name} (unrounded)", f"{name} (type)"]
                if not any(node.outputs == pair for node in producers[name].nodes):
                    producers[name].nodes[Node("glowpy.Unround", 1, name, [name], pair, {})] = None
                part.nodes = {Node("glowpy.Round", 1, name, pair, [name], {}): None, **part.nodes}
        producers |= dict.fromkeys(made, part)
