"""Random numbers. They come from glowpy's generators, and so only in an exported program."""

from __future__ import annotations

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.decompositions.ordering import extremes
from glowpy.importer.decompositions.randomness import standard_normal, uniform_draws
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types.dims import Dim, Shape
from glowpy.types.kinds import ElemKind


def _draws(g: AtenBuilder, shape: Shape) -> Value:
    if not g.may_draw:
        raise GlowError("it draws from PyTorch's generator")
    return uniform_draws(g, shape)


@imports("rand", "rand_like")
def uniform(g: AtenBuilder, *_: object) -> Value:
    """Rounding to a narrower kind must not reach 1."""
    one = g.result.dtype.type(1)
    return g.clip(_draws(g, g.result.shape), min=0, max=float(np.nextafter(one, one - one)))


@imports("randn", "randn_like")
def normal(g: AtenBuilder, *_: object) -> Value:
    if not g.result.kind.is_float:
        raise GlowError(f"it is not supported on {g.result.kind}")
    return standard_normal(g, _draws(g, (2, g.result.size)), g.result.shape)


@imports("randperm")
def permutation(g: AtenBuilder, count: Dim) -> Value:
    return extremes(g, _draws(g, (count,)), count, 0, largest=True)[1]


@imports("native_dropout")
def dropout(g: AtenBuilder, x: Value, share: float, is_training: bool | None) -> list[Value]:
    if is_training is False:
        return [x, g.operand(True, ElemKind.BOOL)]
    is_kept = g.compare(_draws(g, x.shape), share, direction="GE")
    factors = g.multiply(g.cast(is_kept, x.type.kind), 0 if share == 1 else 1 / (1 - share))
    return [g.element_mul(x, factors), is_kept]
