"""Shape rules for pools."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.pooling import (
    AdaptiveAvgPool,
    AdaptiveAvgPoolGrad,
    AvgPool,
    AvgPoolGrad,
    MaxPool,
    MaxPoolWithArgmax,
    MaxPoolWithArgmaxGrad,
)
from glowpy.ir.shapes.windows import check_planar, window_positions
from glowpy.ir.value import Value
from glowpy.ir.windows import channels_last, in_layout, spatial_rank
from glowpy.types.tensors import TensorType

AnyMaxPool = MaxPool | MaxPoolWithArgmax | MaxPoolWithArgmaxGrad


def pool(op: AnyMaxPool | AvgPool | AvgPoolGrad, check: Checker) -> TensorType:
    shape = check.rank(op.src, spatial_rank(op.layout) + 2)
    batch, *image, channels = channels_last(shape, op.layout)
    positions = window_positions(check, image, op.kernels, op.strides, op.pads)
    return op.src.type.with_shape(in_layout((batch, *positions, channels), op.layout))


def planar_pool(op: AnyMaxPool, check: Checker) -> TensorType:
    check_planar(check, op.layout)
    return pool(op, check)


def max_pool_with_argmax(op: MaxPoolWithArgmax, check: Checker) -> tuple[TensorType, ...]:
    pooled = planar_pool(op, check)
    return pooled, pooled.with_kind("int64")


def max_pool_grad(op: MaxPoolWithArgmaxGrad, check: Checker) -> TensorType:
    pooled = planar_pool(op, check)
    check.shape(op.dest_grad, pooled.shape)
    check.shape(op.argmax, pooled.shape)
    check.kind(op.argmax, "int64")
    return op.src.type


def avg_pool_grad(op: AvgPoolGrad, check: Checker) -> TensorType:
    check.shape(op.dest_grad, pool(op, check).shape)
    return op.src.type


def adaptive(op: AdaptiveAvgPool, check: Checker) -> TensorType:
    _check_shrinks(check, op.src, op.dest)
    return op.src.type.with_shape(op.dest.type.shape)


def adaptive_grad(op: AdaptiveAvgPoolGrad, check: Checker) -> TensorType:
    _check_shrinks(check, op.src_grad, op.dest_grad)
    return op.dest_grad.type.with_shape(op.src_grad.type.shape)


def _check_shrinks(check: Checker, images: Value, pooled: Value) -> None:
    batch, *image, channels = check.rank(images, 4)
    _, *positions, _ = check.rank(pooled, 4)
    check.shape(pooled, (batch, *positions, channels))
    for count, size in zip(positions, image, strict=True):
        check.at_most(count, size, f"{pooled} must not be taller or wider than {images}")
