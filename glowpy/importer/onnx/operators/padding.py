"""Padding, with a constant or with the tensor's own elements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

from glowpy.errors import GlowError
from glowpy.importer.decompositions.moving import take
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.elementwise import modulo
from glowpy.importer.onnx.registry import Dims, Ints, Offsets, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim

Margins = Mapping[int, tuple[Dim, Dim]]
"""What is added before and after the elements on each axis. A negative margin crops."""


def _edge(g: OnnxBuilder, places: Value, size: Dim) -> Value:
    return g.min(g.max(places, g.full_like(places, 0)), g.full_like(places, size - 1))


def _wrap(g: OnnxBuilder, places: Value, size: Dim) -> Value:
    return modulo(g, places, g.full_like(places, size))


def _reflect(g: OnnxBuilder, places: Value, size: Dim) -> Value:
    period = g.full_like(places, 2 * (size - 1))
    phase = g.remainder(g.element_abs(places), period)
    return g.min(phase, g.subtract(period, phase))


_SOURCES = {"edge": _edge, "wrap": _wrap, "reflect": _reflect}
"""For each mode, the positions that are read for places that may lie outside the axis."""


@imports("CenterCropPad", since=18)
def center_crop_pad(g: OnnxBuilder, x: Value, shape: Dims, *, axes: Ints | None = None) -> Value:
    """Of an odd difference, the larger part is at the end."""
    chosen = g.axes(range(x.type.rank) if axes is None else axes, x.type.rank)
    if len(shape) != len(chosen):
        raise GlowError(f"shape needs {len(chosen)} entries, but has {len(shape)}")
    margins = {}
    for axis, wanted in zip(chosen, shape, strict=True):
        size = x.type.shape[axis]
        g.require(Condition(0, "<=", wanted), "shape has a negative size")
        before = (wanted - size) // 2 if g.holds(size, "<=", wanted) else -((size - wanted) // 2)
        margins[axis] = (before, wanted - size - before)
    return _filled(g, x, margins, g.splat(x.type.with_shape(()), value=0))


@imports("Pad")
def pad(
    g: OnnxBuilder,
    x: Value,
    pads: Offsets,
    constant_value: Value | None = None,
    axes: Ints | None = None,
    *,
    mode: Annotated[str, ("constant", *_SOURCES)] = "constant",
    value: float = 0.0,
) -> Value:
    padded_axes = g.axes(range(x.type.rank) if axes is None else axes, x.type.rank)
    if len(pads) != 2 * len(padded_axes):
        raise GlowError(f"pads needs {2 * len(padded_axes)} entries, but has {len(pads)}")
    margins = {axis: (pads[i], pads[i + len(padded_axes)]) for i, axis in enumerate(padded_axes)}
    for axis, (before, after) in margins.items():
        left = Condition(0, "<=", x.type.shape[axis] + before + after)
        g.require(left, f"the pads leave axis {axis} a negative size")
    if mode == "constant":
        if constant_value is None:
            constant_value = g.splat(x.type.with_shape(()), value=value)
        return _filled(g, x, margins, g.reshape(constant_value, ()))
    return _continued(g, x, margins, mode)


def _gains(g: OnnxBuilder, *margins: Dim) -> list[Dim]:
    if g.env.is_carried(*margins):
        return [dims.maximum(margin, 0) for margin in margins]
    return [margin if g.holds(0, "<=", margin) else 0 for margin in margins]


def _filled(g: OnnxBuilder, x: Value, margins: Margins, filling: Value) -> Value:
    """Grows the tensor and then crops it, so a crop may reach into the opposite margin."""
    shape = list(x.type.shape)
    offsets: list[Dim] = [0] * x.type.rank
    cuts = {}
    for axis, (before, after) in margins.items():
        gained_before, gained_after = _gains(g, before, after)
        cuts[axis] = (gained_before - before, shape[axis] + before + after, 1)
        offsets[axis] = gained_before
        shape[axis] += gained_before + gained_after
    if tuple(shape) != x.type.shape:
        x = g.insert_tensor(g.broadcast_to(filling, shape), x, offsets=offsets)
    return take(g, x, cuts)


def _continued(g: OnnxBuilder, x: Value, margins: Margins, mode: str) -> Value:
    """Crops the tensor, and then continues what is left."""
    for axis, (before, after) in margins.items():
        gained_before, gained_after = _gains(g, before, after)
        gained, padded = gained_before + gained_after, x.type.shape[axis] + before + after
        kept = padded - gained
        x = take(g, x, {axis: (gained_before - before, kept, 1)})
        if gained != 0:
            problem = f"mode={mode!r} cannot continue the empty axis {axis}"
            g.require(Condition(dims.minimum(gained, 1), "<=", kept), problem)
            places = positions(g, padded)
            places = g.subtract(places, g.full_like(places, gained_before))
            x = g.gather(x, _SOURCES[mode](g, places, kept), batch_dims=axis)
    return x
