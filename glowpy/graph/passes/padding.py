"""Lets a convolution pad its own image, where a model does that in a node before it."""

from __future__ import annotations

from glowpy.graph.patterns import repeated_number
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir.generated import Convolution, ConvolutionLayout, InsertTensor, IntegerConvolution
from glowpy.ir.value import Value
from glowpy.ir.windows import channels_last
from glowpy.types import dims

RULES = Rules()


@RULES.on(Convolution, IntegerConvolution)
def fold_padding(g: Rewriter, node: Convolution | IntegerConvolution) -> Value | None:
    insert = None if node.src is node.filter else g.graph.producer(node.src, InsertTensor)
    if insert is None or insert.count != 1 or node.src.type.kind.is_quantized:
        return None
    zero = 0 if isinstance(node, Convolution) else repeated_number(g.graph, node.src_offset)
    if zero is None or repeated_number(g.graph, g.graph.starts_as[insert.dest]) != zero:
        return None
    axes = zip(insert.offsets, insert.src.shape, node.src.shape, strict=True)
    margins = [(before, whole - own - before) for before, own, whole in axes]
    layout = node.layout if isinstance(node, Convolution) else ConvolutionLayout.NHWC
    batch, (top, bottom), (left, right), channels = channels_last(margins, layout)
    added = top, left, bottom, right
    # Kernels are slower for pads that they do not know.
    if (batch, channels) != ((0, 0), (0, 0)) or dims.free_symbols(*added):
        return None
    pads = [own + more for own, more in zip(node.pads, added, strict=True)]
    folded: Value = g.rebuild(node, {node.src: insert.src}, node.dest.type, pads=pads)
    return folded
