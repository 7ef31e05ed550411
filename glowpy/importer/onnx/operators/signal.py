"""Fourier transforms and mel filters."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.arrays.slicing import take
from glowpy.importer.decompositions.checks import sole
from glowpy.importer.decompositions.positions import multiples, positions
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

_MEL_KNEE_HERTZ = 700


def _positive(g: OnnxBuilder, name: str, contents: Dims) -> Dim:
    number = sole(name, contents)
    g.require(Condition(1, "<=", number), f"{name} must be at least 1")
    return number


@imports("DFT", since=17)
def dft_along_attribute(
    g: OnnxBuilder,
    x: Value,
    dft_length: Dims | None = None,
    *,
    axis: int = 1,
    inverse: bool = False,
    onesided: bool = False,
) -> Value:
    axis = g.axis(axis, x.type.rank)
    if dft_length is not None:
        length = _positive(g, "dft_length", dft_length)
    else:
        length = 2 * (x.type.shape[axis] - 1) if inverse and onesided else x.type.shape[axis]
    return g.dft(x, axis=axis, length=length, inverse=inverse, onesided=onesided)


@imports("DFT", since=20)
def dft(
    g: OnnxBuilder,
    x: Value,
    dft_length: Dims | None = None,
    axis: Ints = (-2,),
    *,
    inverse: bool = False,
    onesided: bool = False,
) -> Value:
    along = sole("axis", axis)
    return dft_along_attribute(g, x, dft_length, axis=along, inverse=inverse, onesided=onesided)


@imports("STFT", since=17)
def stft(
    g: OnnxBuilder,
    signal: Value,
    frame_step: Dims,
    window: Value | None = None,
    frame_length: Dims | None = None,
    *,
    onesided: bool = True,
) -> Value:
    if signal.type.rank == 2:  # PyTorch's exporters leave out the last axis of a real signal.
        signal = g.reshape(signal, (*signal.type.shape, 1))
    if signal.type.rank != 3 or (window is not None and window.type.rank != 1):
        raise GlowError("the signal needs rank 3, and the window rank 1")
    samples, step = signal.type.shape[1], _positive(g, "frame_step", frame_step)
    implied = (samples,) if window is None else window.type.shape
    length = _positive(g, "frame_length", implied if frame_length is None else frame_length)
    g.require(Condition(length, "<=", samples), "the signal is shorter than a frame")
    count = dims.floor_div(samples - length, step) + 1
    places = g.add(g.reshape(multiples(g, count, step), (count, 1)), positions(g, length))
    frames = g.gather(widened(g, signal), places, batch_dims=1)
    if window is not None:
        g.require(Condition(window.type.size, "==", length), "the window is not frame_length long")
        frames = g.multiply(frames, g.reshape(widened(g, window), (length, 1)))
    return g.cast(g.dft(frames, axis=2, length=length, onesided=onesided), signal.type.kind)


@imports("MelWeightMatrix", since=17)
def mel_weight_matrix(
    g: OnnxBuilder,
    num_mel_bins: Dims,
    dft_length: Dims,
    sample_rate: Value,
    lower_edge_hertz: Value,
    upper_edge_hertz: Value,
    *,
    output_datatype: int = 1,
) -> Value:
    """Each filter is a triangle on three corners in a row, with sides at least one bin wide."""
    filters, length = (
        _positive(g, "num_mel_bins", num_mel_bins),
        _positive(g, "dft_length", dft_length),
    )
    rate, lowest, highest = (
        g.cast(g.reshape(x, ()), ElemKind.FLOAT64)
        for x in (sample_rate, lower_edge_hertz, upper_edge_hertz)
    )
    hertz = _evenly_in_mels(g, lowest, highest, filters + 2)
    corners = g.element_floor(g.divide(g.multiply(hertz, _number(g, length + 1)), rate))
    left, peak, right = (take(g, corners, {0: (start, filters, 1)}) for start in range(3))
    bins = positions(g, length // 2 + 1, kind=ElemKind.FLOAT64)
    offset, one = g.subtract(g.reshape(bins, (bins.type.size, 1)), peak), _number(g, 1)
    drop_before = g.divide(g.element_neg(offset), g.max(g.subtract(peak, left), one))
    drop_after = g.divide(offset, g.max(g.subtract(right, peak), one))
    weights = g.relu(g.subtract(one, g.max(drop_before, drop_after)))
    return g.cast(weights, element_kind(output_datatype))


def _evenly_in_mels(g: OnnxBuilder, lowest: Value, highest: Value, count: Dim) -> Value:
    """Frequencies that stop one step short of `highest`. A mel is a logarithm of knee + hertz."""
    knee = _number(g, _MEL_KNEE_HERTZ)
    start, stop = g.add(knee, lowest), g.add(knee, highest)
    fractions = g.divide(positions(g, count, kind=ElemKind.FLOAT64), _number(g, count))
    return g.subtract(g.multiply(start, g.power(g.divide(stop, start), fractions)), knee)


def _number(g: OnnxBuilder, value: Dim) -> Value:
    return g.splat(TensorType("float64", ()), value=value)
