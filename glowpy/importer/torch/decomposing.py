"""Tells PyTorch which operators to take apart: only those that have no importer."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch._export.utils import _is_preservable_cia_op, _special_op_to_preserve_cia
from torch.export.exported_program import _override_composite_implicit_decomp

from glowpy.importer.torch import operators as operators
from glowpy.importer.torch.registry import OPERATORS

Table = dict[Any, Callable[..., Any]]

# Beyond those that lead to its core set. Most others lead to primitives, which are not imported.
_FURTHER = (
    *("_addmm_activation", "_batch_norm_no_update", "_batch_norm_with_update_functional"),
    *("as_strided_copy", "diag", "dist", "ldexp", "narrow_copy"),
    *("native_batch_norm", "permute_copy", "special_ndtr", "tril_indices", "triu_indices"),
    *("unbind_copy", "view_copy"),
)
# Autocast has no rule for these, and acts on the products inside them.
_CAST_IN_PARTS = ("einsum", "bilinear", "lstm", "gru", "rnn_tanh", "rnn_relu")


@cache
def decompositions() -> Table:
    further = get_decompositions([getattr(torch.ops.aten, name) for name in _FURTHER])
    return _not_imported(_core_aten_decompositions_post_autograd() | further)


@cache
def export_decompositions() -> Table:
    """There a composite operator is taken apart only if it is listed."""
    return _not_imported(torch.export.default_decompositions().materialize()) | decompositions()


def keeping_composites(autocasts: bool = False) -> AbstractContextManager[None]:
    """Meanwhile tracing leaves whole the composites that have importers, such as `linear`."""
    whole = (
        x for x in _composites() if not (autocasts and x.overloadpacket.__name__ in _CAST_IN_PARTS)
    )
    kept = dict.fromkeys(whole, _special_op_to_preserve_cia)
    keeping: AbstractContextManager[None] = _override_composite_implicit_decomp(kept)
    return keeping


def overloads(names: Iterable[str]) -> list[Any]:
    """Those of these that PyTorch has."""
    found = []
    for name in names:
        space, packet, overload = name.split(".")
        if space == "aten" and overload in getattr(torch.ops.aten, packet).overloads():
            found.append(getattr(getattr(torch.ops.aten, packet), overload))
    return found


@cache
def _composites() -> list[Any]:
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    return [
        each
        for each in overloads(OPERATORS)
        if torch._C._dispatch_has_kernel(each.name())
        and each.has_kernel_for_dispatch_key(composite)
        and _is_preservable_cia_op(each)
    ]


def _not_imported(table: Table) -> Table:
    return {each: function for each, function in table.items() if str(each) not in OPERATORS}
