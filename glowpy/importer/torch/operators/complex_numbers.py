"""Complex numbers, and Fourier transforms."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.errors import GlowError
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.operators.elementwise import hypotenuse
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

_HALF_BITS = 32


def _parts(g: AtenBuilder, z: Value) -> list[Value]:
    """The real and the imaginary part, which are the low and the high half of its bits."""
    if z.type.kind is not ElemKind.COMPLEX64:
        raise GlowError(f"cannot take {z.type.kind} apart")
    bits = g.bit_cast(z, z.type.with_kind("uint64"))
    halves = (g.cast(x, ElemKind.UINT32) for x in (bits, g.shift_right_logical(bits, _HALF_BITS)))
    return [g.bit_cast(half, z.type.with_kind("float32")) for half in halves]


@imports("view_as_real")
def as_pairs(g: AtenBuilder, z: Value) -> Value:
    return g.stack(_parts(g, z), axis=-1)


@imports("view_as_complex")
def from_pairs(g: AtenBuilder, pairs: Value) -> Value:
    parts = g.split(pairs, 2, axis=-1)
    return g.reshape(g.element_complex(*parts), pairs.shape[:-1])


@imports("complex")
def from_parts(g: AtenBuilder, real: Value, imaginary: Value) -> Value:
    return g.complex(real, imaginary)


@imports("polar")
def polar(g: AtenBuilder, radius: Value, angle: Value) -> Value:
    return g.complex(g.multiply(radius, g.cos(angle)), g.multiply(radius, g.sin(angle)))


@imports("abs")
def magnitude(g: AtenBuilder, x: Value) -> Value:
    return hypotenuse(g, *_parts(g, x)) if x.type.kind.group == "complex" else g.element_abs(x)


@imports("angle")
def angle(g: AtenBuilder, x: Value) -> Value:
    if x.type.kind.group != "complex":
        return g.atan2(0, g.add(g.operand(x), 0))  # The sum turns -0 into 0, whose angle is 0.
    real, imaginary = _parts(g, x)
    return g.element_atan2(imaginary, real)


@imports("_fft_r2c")
def real_transform(
    g: AtenBuilder, x: Value, axes: Sequence[int], normalization: int, is_onesided: bool
) -> Value:
    pairs, lengths = g.reshape(x, (*x.shape, 1)), [x.shape[axis] for axis in axes]
    pairs = g.dft(pairs, axis=axes[-1], length=lengths[-1], onesided=is_onesided)
    pairs = _transformed(g, pairs, axes[:-1], is_inverse=False)
    return from_pairs(g, _normalized(g, pairs, lengths, normalization, is_inverse=False))


@imports("_fft_c2c")
def complex_transform(
    g: AtenBuilder, z: Value, axes: Sequence[int], normalization: int, is_forward: bool
) -> Value:
    pairs, lengths = (
        _transformed(g, as_pairs(g, z), axes, not is_forward),
        [z.shape[a] for a in axes],
    )
    return from_pairs(g, _normalized(g, pairs, lengths, normalization, not is_forward))


@imports("_fft_c2r")
def inverse_real_transform(
    g: AtenBuilder, z: Value, axes: Sequence[int], normalization: int, length: Dim
) -> Value:
    pairs = _transformed(g, as_pairs(g, z), axes[:-1], is_inverse=True)
    reals = g.dft(pairs, axis=axes[-1], length=length, inverse=True, onesided=True)
    lengths = [g.result.shape[axis] for axis in axes]
    return g.reshape(_normalized(g, reals, lengths, normalization, is_inverse=True), g.result.shape)


def _transformed(g: AtenBuilder, pairs: Value, axes: Sequence[int], is_inverse: bool) -> Value:
    for axis in axes:
        pairs = g.dft(pairs, axis=axis, length=pairs.shape[axis], inverse=is_inverse)
    return pairs


def _normalized(
    g: AtenBuilder, x: Value, lengths: Sequence[Dim], normalization: int, is_inverse: bool
) -> Value:
    """PyTorch divides by the length to the power `normalization / 2`, and an inverse DFT by it."""
    if (exponent := is_inverse - normalization / 2) == 0:
        return x
    return g.multiply(x, g.power(g.operand(dims.product(lengths), x.type.kind, ()), exponent))
