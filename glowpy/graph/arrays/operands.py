"""Makes values of the numbers and arrays among an operation's operands."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from glowpy.errors import GlowError
from glowpy.graph.core_builder import CoreBuilder
from glowpy.ir.value import Value
from glowpy.types.dims import Expr
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

Operand: TypeAlias = "Value | Expr | npt.ArrayLike"

# Each can stand for those before it.
_GROUPS = ("bool", "integer", "float", "complex")
_DEFAULT_KINDS = (ElemKind.BOOL, ElemKind.INT64, ElemKind.FLOAT32, ElemKind.COMPLEX64)
_GROUP_OF_DTYPE = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def as_values(g: CoreBuilder, *operands: Operand) -> list[Value]:
    """Numbers and arrays take the element type of the first value, since nothing is promoted."""
    like = next((each.type for each in operands if isinstance(each, Value)), None)
    like = like or TensorType(_DEFAULT_KINDS[max(map(_group_of, operands))], ())
    return [each if isinstance(each, Value) else _converted(g, each, like) for each in operands]


def _converted(g: CoreBuilder, given: Any, like: TensorType) -> Value:
    kind, group = like.kind, _group_of(given)
    if kind.group not in _GROUPS[group:]:
        what = given if np.ndim(given) == 0 else f"an array of {np.asarray(given).dtype}"
        hint = "convert the value first, as with `x.astype('float32')`"
        raise GlowError(f"cannot combine {like} with {what}", hint=hint)
    if np.ndim(given) == 0 and _GROUPS[group] != "complex":
        return g.splat(like, value=np.asarray(given).item())
    with np.errstate(over="ignore"):
        data = np.asarray(given).astype(kind.dtype)
    if kind.is_integer and not np.array_equal(data, given):
        raise GlowError(f"{kind} cannot hold every element of this array")
    return g.constant("array", data)


def _group_of(given: Any) -> int:
    if isinstance(given, Expr) or type(given) is int:
        return _GROUPS.index("integer")
    try:
        dtype = np.asarray(given).dtype
        return _GROUP_OF_DTYPE.get(dtype.kind) or _GROUPS.index(ElemKind.of(dtype).group)
    except (ValueError, GlowError):
        raise GlowError(f"expected a value, a number or an array, not {given!r}") from None
