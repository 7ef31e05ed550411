"""Convolutions, which read the image through a table of addresses for each output pixel."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from glowpy.ir.windows import windows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import ELEMENT_TYPES
from glowpy_backends.cpu.instructions import CPUConvolution, CPUDotConvolution
from glowpy_backends.cpu.layout.tiles import for_words_of
from glowpy_backends.cpu.schedules.arithmetic import Arithmetic, Plain
from glowpy_backends.cpu.schedules.blocking import Product
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.gemm import multiply
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.sparse_gemm import multiply_sparse
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, Buffer, Expr, cast, select
from glowpy_backends.loops.expressions import index
from glowpy_backends.loops.types import U64

MOST_TAPS = 1024
"""The table of addresses is on the stack."""

_MOST_SKIPPED_CHANNELS = 16384
"""So is the run of zeros that stands in for padding."""

_Convolution = CPUConvolution | CPUDotConvolution


@schedule(CPUConvolution)
def convolution(op: CPUConvolution, target: Target) -> list[Scheduled]:
    k, target = KernelBuilder(op), for_words_of(target, op.src.type.kind)
    product = as_product(k, op, Plain(ELEMENT_TYPES[op.src.type.kind]))
    gemm = multiply_sparse if op.sparse and product.arithmetic.word == F32 else multiply
    return [gemm(k, product, FormulaWriter(k, op.epilogue, op.dest, op.inputs), target)]


def as_product(k: KernelBuilder, op: _Convolution, arithmetic: Arithmetic) -> Product:
    """A matmul per group, with a row for each output pixel."""
    groups, taps = op.filter.type.shape[0], math.prod(op.kernels)
    columns = op.epilogue.shape[-1] // groups
    is_packed = op.filter.type.rank > 3
    # With nothing between them, the pixels under one row of the kernel are a single run.
    joined = op.kernels[1] if groups == 1 and op.dilation[1] == 1 and not _is_padded(op) else 1
    depth = op.filter.type.shape[1 + is_packed] // (taps // joined)
    return Product(
        batches=groups,
        rows=_pixels(op),
        columns=columns,
        taps=taps // joined,
        depth=depth,
        rhs=op.filter,
        is_packed=is_packed,
        locate=_locator(k, op, groups, depth * (arithmetic.word.bits // 32), joined),
        origin=lambda group: (0, group * columns),
        arithmetic=arithmetic,
    )


def can_skip_padding(run_length: Dim) -> bool:
    return isinstance(run_length, int) and run_length <= _MOST_SKIPPED_CHANNELS


def zeros_for_padding(k: KernelBuilder, length: int) -> Buffer:
    zeros = k.allocate("zeros", F32, max(length, 1))
    for span in k.spans("vector", length, 4):
        zeros[span] = 0.0
    return zeros


def _locator(
    k: KernelBuilder,
    op: _Convolution,
    groups: Dim,
    depth: Dim,
    joined: int,
) -> Callable[[Dim, Dim], Iterator[tuple[Dim, Expr]]]:
    """A function of a group and an output pixel, which yields each tap with its run's address.

    A run has `depth` 32-bit words. One of zero bits is zero, whatever elements it holds.
    """
    src = k.operand("src", op.src)
    images, height, width, channels = op.src.type.shape
    down, across = windows(op.kernels, op.strides, op.pads, op.dilation)
    out_height, out_width = down.positions(height), across.positions(width)
    taps_across = across.kernel // joined
    if _is_padded(op):
        assert isinstance(depth, int)
        zeros = zeros_for_padding(k, depth)

    def locate(group: Dim, pixel: Dim) -> Iterator[tuple[Dim, Expr]]:
        image, oy, ox = k.coordinates(pixel, image=images, oy=out_height, ox=out_width)
        for i in k.range("i", down.kernel):
            for j in k.range("j", taps_across):
                y = oy * down.stride - down.pad_before + i * down.dilation
                x = ox * across.stride - across.pad_before + j * across.dilation
                address = src.address(
                    ((image * height + y) * width + x) * channels + group * (channels // groups)
                )
                if _is_padded(op):
                    address = select(within(y, height) & within(x, width), address, zeros.pointer)
                yield i * taps_across + j, address

    return locate


def _pixels(op: _Convolution) -> Dim:
    return dims.product(op.epilogue.shape[:-1])


def _is_padded(op: _Convolution) -> bool:
    return set(op.pads) != {0}


def within(position: Dim, size: Dim) -> Expr:
    """`0 <= position < size` in one comparison: as unsigned, a negative position is huge."""
    return cast(index(position), U64) < cast(index(size), U64)
