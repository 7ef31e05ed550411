"""Reductions, and their running forms. The result's type tells whether reduced axes stay."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import max_over, mean_over, min_over, sum_over, widened
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.reductions import log_sum_exp_over, product_over
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.operators.elementwise import countable
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

Axes = int | Sequence[int] | None


def _axes(g: AtenBuilder, x: Value, axes: Axes) -> list[int]:
    """None and an empty list both mean all. A scalar has the axes 0 and -1."""
    listed = [axes] if isinstance(axes, int) else axes or range(x.ndim)
    return sorted(g.axes(listed, x.ndim)) if x.ndim else []


def _reduce(
    reduction: Callable[..., Value],
    g: AtenBuilder,
    x: Value,
    axes: Axes = None,
    keeps: bool = False,
) -> Value:
    x, reduced = widened(g, g.cast(x, g.result.kind)), _axes(g, x, axes)
    x = g.cast(x, countable(x.type.kind))
    return g.reshape(reduction(g, x, reduced) if reduced else x, g.result.shape)


_REDUCTIONS: dict[Callable[..., Value], tuple[str, ...]] = {
    sum_over: ("sum", "sum.dim_IntList"),
    mean_over: ("mean", "mean.dim"),
    product_over: ("prod", "prod.dim_int"),
    max_over: ("amax", "max"),
    min_over: ("amin", "min"),
    log_sum_exp_over: ("logsumexp",),
}
for _reduction, _names in _REDUCTIONS.items():
    imports(*_names)(partial(_reduce, _reduction))


@imports("any", "any.dim", "any.dims")
def is_any_set(g: AtenBuilder, x: Value, axes: Axes = None, keeps: bool = False) -> Value:
    """Here an empty list reduces nothing."""
    flags = g.cast(x, ElemKind.BOOL)
    return flags if axes == () else _reduce(max_over, g, flags, axes)


def _arg_extreme(
    is_largest: bool, g: AtenBuilder, x: Value, axis: int | None, keeps: bool = False
) -> Value:
    """In PyTorch a NaN is the most extreme either way, while the instructions pass over it."""
    if axis is None or x.ndim == 0:
        x, axis = g.reshape(x, [x.type.size]), 0
    x = g.cast(x, countable(x.type.kind))
    found = (g.arg_max if is_largest else g.arg_min)(x, axis=axis, keep_dims=True)
    if x.type.kind.is_float:
        nans = g.cast(g.element_is_nan(x), ElemKind.UINT8)
        first_nan = g.arg_max(nans, axis=axis, keep_dims=True)
        has_nan = g.cast(g.gather_elements(nans, first_nan, dim=axis), ElemKind.BOOL)
        found = g.element_select(has_nan, first_nan, found)
    return g.reshape(found, g.result.shape)


def _extreme(is_largest: bool, g: AtenBuilder, x: Value, axis: int, keeps: bool) -> list[Value]:
    values = _reduce(max_over if is_largest else min_over, g, x, axis)
    return [values, _arg_extreme(is_largest, g, x, axis)]


for _name, _is_largest in (("max", True), ("min", False)):
    imports(f"arg{_name}")(partial(_arg_extreme, _is_largest))
    imports(f"{_name}.dim")(partial(_extreme, _is_largest))


@imports("var_mean.correction")
def variance_and_mean(
    g: AtenBuilder, x: Value, axes: Axes, *, correction: float | None, keepdim: bool
) -> list[Value]:
    x, reduced = _real(g, x), _axes(g, x, axes)
    mean, count = mean_over(g, x, reduced), dims.product(x.shape[axis] for axis in reduced)
    centred = g.subtract(x, mean)
    squares = sum_over(g, g.element_mul(centred, centred), reduced)
    freedom = Term(g, g.operand(count, x.type.kind, ())) - (1 if correction is None else correction)
    return [
        g.reshape(y, g.result.shape) for y in (g.divide(squares, freedom.at_least(0).value), mean)
    ]


@imports("var.correction")
def variance(
    g: AtenBuilder, x: Value, axes: Axes, *, correction: float | None, keepdim: bool
) -> Value:
    return variance_and_mean(g, x, axes, correction=correction, keepdim=keepdim)[0]


def norm_over(g: AtenBuilder, x: Value, order: float, axes: Sequence[int]) -> Value:
    magnitudes = Term(g, g.element_abs(x))
    if math.isinf(order):
        return (
            (max_over if order > 0 else min_over)(g, magnitudes.value, axes)
            if axes
            else magnitudes.value
        )
    if order == 0:
        return (~magnitudes.equals(0)).cast(x.type.kind).sum(*axes).value
    total = (magnitudes**order).sum(*axes)
    return (total.apply(g.element_sqrt) if order == 2 else total ** (1 / order)).value


@imports("linalg_vector_norm")
def vector_norm(g: AtenBuilder, x: Value, order: float, axes: Axes, keeps: bool) -> Value:
    return g.reshape(norm_over(g, _real(g, x), order, _axes(g, x, axes)), g.result.shape)


def _real(g: AtenBuilder, x: Value) -> Value:
    if not x.type.kind.is_float:
        raise GlowError(f"it is not supported on {x.type.kind}")
    return widened(g, g.cast(x, g.result.kind))


def _running(method: str, g: AtenBuilder, x: Value, axis: int) -> object:
    x = widened(g, g.operand(x))
    return getattr(g, method)(x, dim=axis) if x.ndim else x


for _name, _method in (
    ("cumsum", "cum_sum"),
    ("cumprod", "cum_prod"),
    ("logcumsumexp", "cum_log_sum_exp"),
):
    imports(_name)(partial(_running, _method))
