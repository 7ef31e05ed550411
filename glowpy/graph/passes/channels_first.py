"""Moves back to channels-first the convolutions and pools that the back end runs faster there.

It follows the move to channels-last, since the transposes that have not cancelled by then show
which nodes stand alone among channels-first neighbours.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

from glowpy.graph.builder import Builder
from glowpy.graph.graph import Graph
from glowpy.graph.passes import layout, movement
from glowpy.graph.rewriting import Rewriter, rewrite_graph, sweep
from glowpy.graph.rules import Rules
from glowpy.ir.generated import (
    AvgPool,
    Convolution,
    ConvolutionLayout,
    MaxPool,
    TensorView,
    Transpose,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.dims import Dim

_Windowed = Convolution | MaxPool | AvgPool
_INWARD, _OUTWARD = (0, 3, 1, 2), (0, 2, 3, 1)


class Choice(Protocol):
    def __call__(self, op: Instruction, *, follows: bool, precedes: bool) -> bool: ...


def restore_channels_first(graph: Graph, prefers: Choice | None) -> None:
    if prefers is None:
        return
    nodes = [n for n in graph if isinstance(n, _Windowed) and n.layout == ConvolutionLayout.NHWC]
    users: defaultdict[Value, list[Instruction]] = defaultdict(list)
    for node in graph if nodes else ():
        for value in node.reads:
            users[value].append(node)
    chosen = {
        node.dest
        for node in nodes
        if prefers(
            node,
            follows=_channels_first(graph, node.src) is not None and len(users[node.src]) == 1,
            precedes=_is_transposed_next(users, node.dest),
        )
    }
    if not chosen:
        return
    rules = Rules()

    @rules.on(Convolution, MaxPool, AvgPool)
    def move(g: Builder, node: _Windowed) -> Value | None:
        return _moved(g, node) if node.dest in chosen else None

    sweep(graph, [*rules, *_AROUND_PLANES], {})
    rewrite_graph(graph, [*movement.RULES, *_AROUND_PLANES])


def _channels_first(graph: Graph, image: Value) -> Value | None:
    """What was transposed to give the image, if that had the elements in channels-first order."""
    batch, *_, channels = image.type.shape
    if channels == 1:
        return image
    if (view := graph.producer(image, TensorView)) and _long_axes(view.src) == _long_axes(image):
        image = view.src
    if (transpose := graph.producer(image, Transpose)) is None:
        return None
    moved = [axis for axis in transpose.shuffle if transpose.src.type.shape[axis] != 1]
    before, place = sorted(moved), int(batch != 1)
    is_channel_move = moved == [*before[:place], *before[place + 1 :], *before[place : place + 1]]
    return transpose.src if is_channel_move else None


def _long_axes(value: Value) -> list[Dim]:
    return [size for size in value.type.shape if size != 1]


def _is_transposed_next(users: Mapping[Value, Sequence[Instruction]], value: Value) -> bool:
    """Whether only elementwise work lies between the value and the transposes that take it away."""
    if value.type.shape[-1] == 1:
        return True
    pending, seen = [value], {value}
    is_transposed = value.type.shape[1:3] == (1, 1)  # A single pixel is only reshaped.
    while pending:
        for user in users[pending.pop()]:
            if isinstance(user, Transpose):
                is_transposed = True
            elif not (user.data_parallel or isinstance(user, TensorView)):
                return False
            elif user.results[0] not in seen:
                seen.add(user.results[0])
                pending.append(user.results[0])
    return is_transposed


def _moved(g: Builder, node: _Windowed) -> Value:
    def inward(image: Value) -> Value:
        if (source := _channels_first(g.graph, image)) is None:
            return g.transpose(image, shuffle=_INWARD)
        return g.reshape(source, [image.type.shape[axis] for axis in _INWARD])

    images = {value: inward(value) for value in node.reads if value.type.rank == 4}
    type = node.dest.type.with_shape(node.dest.type.shape[axis] for axis in _INWARD)
    return g.transpose(g.rebuild(node, images, type, layout="NCHW"), shuffle=_OUTWARD)


_AROUND_PLANES = Rules()
_AROUND_PLANES.on(Instruction)(layout.sink_transpose)


@_AROUND_PLANES.on(TensorView)
def drop_height_before_transpose(g: Rewriter, node: TensorView) -> Value | None:
    """A sequence was an image of height 1. Its transpose can now meet the next one."""
    inner = g.graph.producer(node.src, Transpose)
    if inner is None or inner.shuffle != _OUTWARD:
        return None
    batch, channels, height, width = inner.src.type.shape
    if (
        height != 1
        or node.ty.shape != (batch, width, channels)
        or node.ty.kind != node.src.type.kind
    ):
        return None
    return g.transpose(g.reshape(inner.src, (batch, channels, width)), shuffle=(0, 2, 1))
