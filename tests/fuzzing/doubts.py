"""Follows each cause of a permitted difference to the values that lie downstream of it."""

from collections import defaultdict
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, numpy_helper

from tests.fuzzing.departures import CAUSES, ELEMENTWISE, Site
from tests.fuzzing.onnx_damage import messages

_ALL = slice(None)
# The inputs whose contents decide a result's shape.
_SHAPING = {
    **dict.fromkeys(["Loop", "NonMaxSuppression", "NonZero", "Range", "Unique"], _ALL),
    **dict.fromkeys(["Compress", "Expand", "Pad", "Reshape", "Resize", "Slice"], slice(1, 5)),
    **dict.fromkeys(["OneHot", "Split", "SplitToSequence", "Tile", "TopK"], slice(1, 2)),
    **dict.fromkeys(["ConstantOfShape", "If"], slice(1)),
}


class Doubt(NamedTuple):
    elements: np.ndarray
    """A mask that broadcasts to the value."""
    shape: bool


def doubts_in(model, values, answers):
    """For the name of each value, its doubts by the name of their cause."""
    opset = next((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), 0)
    for graph in messages(model, GraphProto):
        values = {each.name: numpy_helper.to_array(each) for each in graph.initializer} | values
    doubts = defaultdict(dict)
    for node in _in_order(model.graph.node):
        for inner in messages(node, NodeProto):
            for cause in CAUSES:
                if inner.output and (cause.operators is None or inner.op_type in cause.operators):
                    found = np.asarray(cause.applies(Site(inner, opset, values, answers)), bool)
                    _arise(doubts, node, inner, cause, found)
        for name in _read_by(node):
            for cause, doubt in list(doubts[name].items()):
                _spread(doubts, node, name, cause, doubt)
    return doubts


def _arise(doubts, node, inner, cause, elements):
    """`inner` is the node itself, or lies in one of its bodies."""
    if not elements.any():
        return
    shape = cause.reaches_shapes or _is_shaped_by_all(node)
    if inner is node:
        _add(doubts, node.output[cause.outputs], cause.name, Doubt(elements, shape))
    else:
        _add(doubts, node.output, cause.name, Doubt(np.True_, shape))


def _spread(doubts, node, source, cause, doubt):
    if node.op_type in ("Shape", "Size") and not doubt.shape:
        return
    places = _SHAPING.get(node.op_type, slice(0))
    shape = doubt.shape or _is_shaped_by_all(node) or source in node.input[places]
    elements = doubt.elements if node.op_type in ELEMENTWISE and not shape else np.True_
    _add(doubts, node.output, cause, Doubt(elements, shape))


def _is_shaped_by_all(node):
    _, *inside = messages(node, NodeProto)
    return _SHAPING.get(node.op_type) == _ALL or any(each.op_type in _SHAPING for each in inside)


def _add(doubts, names, cause, doubt):
    for name in filter(None, names):
        old = doubts[name].get(cause, doubt)
        doubts[name][cause] = Doubt(old.elements | doubt.elements, old.shape or doubt.shape)


def _read_by(node):
    """Its bodies may read any value around them."""
    returned = (output.name for graph in messages(node, GraphProto) for output in graph.output)
    return {*returned, *(name for inner in messages(node, NodeProto) for name in inner.input)}


def _in_order(nodes):
    """Damage may have shuffled them."""
    makers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    needs = {
        place: {makers[name] for name in _read_by(node) if name in makers} - {place}
        for place, node in enumerate(nodes)
    }
    return [nodes[place] for place in TopologicalSorter(needs).static_order()]
