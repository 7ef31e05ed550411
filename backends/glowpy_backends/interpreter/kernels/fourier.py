"""The discrete Fourier transform, in complex128.

A length that is a power of two takes a radix-2 FFT. Any other takes Bluestein's algorithm: since
`2jk = j^2 + k^2 - (k - j)^2`, the transform is a convolution with a chirp, and that can be padded
to a power of two.
"""

from __future__ import annotations

import math

from glowpy.ir.generated import DFT
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import View, flat, split_at

_lines_of_parts = View(lambda op, shape: (*split_at(shape[:-1], op.axis), shape[-1]))


def clockwise(half_turns: float) -> complex:
    return complex(math.cos(math.pi * half_turns), -math.sin(math.pi * half_turns))


def _fft_size(length: int) -> int:
    """`length` if it is a power of two, or else the first in which the convolution cannot wrap."""
    size = 1
    while size != length and size < 2 * length - 1:
        size *= 2
    return size


def fft(points: Array, roots: Array) -> None:
    """In place. The size is a power of two, and `roots` is the first half of its roots of unity."""
    size, mirrored = points.size, 0
    for i in range(size):
        if i < mirrored:
            points[i], points[mirrored] = points[mirrored], points[i]
        bit = size >> 1  # Add 1 to `mirrored`, carrying from its top bit down.
        while mirrored & bit:
            mirrored, bit = mirrored ^ bit, bit >> 1
        mirrored |= bit
    span = 1
    while span < size:
        root_step = size // (2 * span)
        for start in range(0, size, 2 * span):
            evens, odds = points[start:], points[start + span :]
            for k in range(span):
                turned = odds[k] * roots[k * root_step]
                evens[k], odds[k] = evens[k] + turned, evens[k] - turned
        span *= 2


def _prepare_chirp(chirp: Array, response: Array, roots: Array) -> None:
    """Also the spectrum of the chirp's conjugate, which every line is convolved with."""
    for k in range(response.size):
        response[k] = 0
    square = 0  # Modulo the period, so that the angle stays small and exact.
    for k in range(chirp.size):
        chirp[k] = clockwise(square / chirp.size)
        response[k] = response[-k] = chirp[k].conjugate()
        square = (square + 2 * k + 1) % (2 * chirp.size)
    fft(response, roots)


def _bluestein(points: Array, chirp: Array, response: Array, roots: Array) -> None:
    """Transforms as many points as the chirp has, and works in the rest."""
    for k in range(points.size):
        points[k] = points[k] * chirp[k] if k < chirp.size else 0
    fft(points, roots)
    for k in range(points.size):  # Between two conjugations, the FFT is its own inverse.
        points[k] = (points[k] * response[k]).conjugate()
    fft(points, roots)
    for k in range(chirp.size):
        points[k] = points[k].conjugate() * chirp[k] * (1 / points.size)


def _load(points: Array, line: Array, is_half_spectrum: bool) -> None:
    for k in range(points.size):
        is_mirrored = is_half_spectrum and 2 * k > points.size
        at = points.size - k if is_mirrored else k
        real = line[at, 0] if at < len(line) else 0.0
        imaginary = line[at, 1] if at < len(line) and line.shape[1] == 2 else 0.0
        points[k] = complex(real, -imaginary if is_mirrored else imaginary)


def _store(line: Array, points: Array, inverse: bool) -> None:
    for k in range(len(line)):
        # The inverse is the forward transform at the opposite frequency.
        point = points[-k] * (1 / points.size) if inverse else points[k]
        line[k, 0] = point.real
        if line.shape[1] == 2:
            line[k, 1] = point.imag


@kernel(DFT, view=_lines_of_parts, workspace=flat)
def dft(
    dest: Array, src: Array, workspace: Array, length: int, inverse: bool, onesided: bool
) -> None:
    if dest.size == 0:
        return
    size = _fft_size(length)
    points, roots = workspace[:size], workspace[size : 2 * size]
    response, chirp = workspace[2 * size : 3 * size], workspace[3 * size : 3 * size + length]
    for k in range(size // 2):
        roots[k] = clockwise(2 * k / size)
    if size != length:
        _prepare_chirp(chirp, response, roots)
    for outer in range(dest.shape[0]):
        for inner in range(dest.shape[2]):
            _load(points[:length], src[outer, :, inner], inverse and onesided)
            if size == length:
                fft(points, roots)
            else:
                _bluestein(points, chirp, response, roots)
            _store(dest[outer, :, inner], points[:length], inverse)
