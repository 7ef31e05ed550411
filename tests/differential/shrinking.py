"""Cuts a failing case down to the nodes that it needs to fail."""

import copy

import numpy as np
import onnx
from onnx import helper

from glowpy.importer.onnx.walking import nodes_in
from tests.differential.judging import answers
from tests.differential.sketch import Case

_GIVING_SEQUENCES = {"SequenceConstruct", "SequenceInsert", "SequenceErase", "SplitToSequence"}


def shrink(case, fails):
    """Takes any smaller case that still fails, until there is none."""
    while smaller := next(filter(fails, _smaller_cases(case)), None):
        case = smaller
    return case


def _smaller_cases(case):
    graph = case.model.graph
    if (count := len(case.calls)) > 1:
        for dropped in (*np.array_split(range(count), 2), *np.array_split(range(count), count)):
            yield Case(case.model, [f for n, f in enumerate(case.calls) if n not in dropped])
    outputs, results = [each.name for each in graph.output], _tensor_results(graph)
    if len(outputs) > 1:
        yield from (_computing(case, [other for other in outputs if other != o]) for o in outputs)
    yield from (_computing(case, [name]) for name in results if name not in outputs)
    for name in reversed(results):
        if name not in outputs and (smaller := _given(case, name)):
            yield _computing(smaller, outputs)


def _tensor_results(graph):
    """Those of the nodes that have only one."""
    sole = (node for node in graph.node if len(node.output) == 1)
    return [node.output[0] for node in sole if node.op_type not in _GIVING_SEQUENCES]


def _computing(case, outputs):
    """With these outputs, and without all that they do not need."""
    graph, needed, nodes = case.model.graph, set(outputs), []
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(name for each in nodes_in([node]) for name in each.input)
            nodes.insert(0, node)
    inputs, constants = (
        [x for x in xs if x.name in needed] for xs in (graph.input, graph.initializer)
    )
    untyped = [onnx.ValueInfoProto(name=name) for name in outputs]
    model = copy.deepcopy(case.model)
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, inputs, untyped, constants))
    calls = [{each.name: feeds[each.name] for each in inputs} for feeds in case.calls]
    return Case(onnx.shape_inference.infer_shapes(model), calls)


def _given(case, name):
    """With an input in the place of a node, if the node's result has one shape on all calls."""
    arrays = [outputs[name] for _, outputs in answers(_computing(case, [name]))]
    if len(arrays) < len(case.calls) or len({array.shape for array in arrays}) > 1:
        return None
    model = copy.deepcopy(case.model)
    model.graph.node.remove(next(node for node in model.graph.node if name in node.output))
    kind = helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
    model.graph.input.append(helper.make_tensor_value_info(name, kind, arrays[0].shape))
    return Case(model, [feeds | {name: a} for feeds, a in zip(case.calls, arrays, strict=True)])
