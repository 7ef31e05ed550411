"""Reads the activations of a recurrent layer into its instructions' members."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from glowpy.errors import GlowError, unknown
from glowpy.importer.onnx.registry import Floats, Strings
from glowpy.ir.generated.recurrent import RecurrentActivation as Function

_NAMED = {function.name.title().replace("_", ""): function for function in Function}
# The functions that take each parameter, with its default if ONNX has one.
_ALPHAS = {
    Function.AFFINE: 1.0,
    Function.LEAKY_RELU: 0.01,
    Function.THRESHOLDED_RELU: 1.0,
    Function.SCALED_TANH: None,
    Function.HARD_SIGMOID: 0.2,
    Function.ELU: 1.0,
}
_BETAS = {Function.AFFINE: 0.0, Function.SCALED_TANH: None, Function.HARD_SIGMOID: 0.5}


def activation_members(
    roles: Sequence[str], directions: int, names: Strings, alphas: Floats, betas: Floats
) -> Iterator[dict[str, Any]]:
    """For each direction, a function in each role. With no names, the instruction's defaults."""
    # RNN's default names both directions, even if there is only one.
    if len(names) not in (0, directions * len(roles), 2 * len(roles)):
        raise GlowError(f"activations needs {directions * len(roles)} entries, not {len(names)}")
    functions = [_function(name) for name in names]
    unused_alphas, unused_betas = iter(alphas), iter(betas)
    for direction in range(directions):
        own = functions[direction * len(roles) :][: len(roles)]
        members = {
            **dict(zip(roles, own, strict=False)),
            "alphas": [_parameter(function, _ALPHAS, unused_alphas) for function in own],
            "betas": [_parameter(function, _BETAS, unused_betas) for function in own],
        }
        yield members if names else {}


def _function(name: str) -> Function:
    """Exporters differ in their capitals."""
    for known, function in _NAMED.items():
        if known.lower() == name.lower():
            return function
    raise unknown("activation", name, _NAMED)


def _parameter(
    function: Function, defaults: Mapping[Function, float | None], unused: Iterator[float]
) -> float:
    """Only a function that takes the parameter uses up one of the values given."""
    value = next(unused, defaults[function]) if function in defaults else 0.0
    if value is None:
        raise GlowError(f"{function.name} needs an activation_alpha and an activation_beta")
    return value
