"""Cuts a failing case down to the nodes that it needs to fail."""

import copy

import onnx
from onnx import helper

from tests.differential.judging import answers
from tests.differential.sketch import Case


def shrink(case, fails):
    """Takes any smaller case that still fails, until there is none."""
    while smaller := next(filter(fails, _smaller_cases(case)), None):
        case = smaller
    return case


def _smaller_cases(case):
    graph = case.model.graph
    if len(case.calls) > 1:
        yield from (Case(case.model, [feeds]) for feeds in case.calls)
    outputs, results = [each.name for each in graph.output], [n.output[0] for n in graph.node]
    if len(outputs) > 1:
        yield from (_computing(case, [other for other in outputs if other != o]) for o in outputs)
    yield from (_computing(case, [name]) for name in results if name not in outputs)
    for name in reversed(results):
        if name not in outputs and (smaller := _given(case, name)):
            yield _computing(smaller, outputs)


def _computing(case, outputs):
    """With these outputs, and without all that they do not need."""
    graph, needed, nodes = case.model.graph, set(outputs), []
    for node in reversed(graph.node):
        if node.output[0] in needed:
            needed.update(node.input)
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
