"""Turns an instruction into calls of its kernel."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from glowpy.codegen.jit import compile_kernel
from glowpy.codegen.linker import raised
from glowpy.codegen.signatures import Parameter
from glowpy.compiler.backend import Argument, Launch
from glowpy.compiler.callbacks import python_launch
from glowpy.errors import GlowError
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.dims import Dim, Expr
from glowpy.types.kinds import HALVES, ElemKind
from glowpy_backends.interpreter.costs import cost_of
from glowpy_backends.interpreter.registry import IN_PYTHON, Kernel, find_kernel
from glowpy_backends.interpreter.views import Seen, View

_GIVE_AXES = 'give each operand that is cut its axis, as in parallel_axis={"dest": 0, "src": 1}'


def launches_of(op: Instruction) -> list[Launch]:
    if prepare := IN_PYTHON.get(type(op)):
        return [python_launch(op, prepare(op))]
    kernel = find_kernel(op)
    if kernel is None:
        hint = "attach one with @glowpy_backends.interpreter.kernel"
        raise GlowError(f"the interpreter has no kernel for this {type(op).__name__}", hint=hint)
    return [_launch(op, kernel, given) for given in (kernel.each(op) if kernel.each else [{}])]


def _launch(op: Instruction, kernel: Kernel, given: Mapping[str, Any]) -> Launch:
    parameters: list[Parameter] = []
    arguments: list[Argument] = []
    passed = {n: given[n] if n in given else _look_up(op, kernel, n) for n in kernel.parameters}
    axes, items = _work_items(op, kernel, passed)
    for name in kernel.parameters:
        parameter, slots = _marshal(op, name, passed[name])
        parameters.append(parameter._replace(parallel_axis=axes.get(name)))
        arguments += slots
    try:
        code = compile_kernel(kernel.function, tuple(parameters), kernel.reorder_sums)
    except GlowError as error:
        given_types = ", ".join(map(_described, kernel.parameters, parameters))
        error.hint = error.hint or f"it gets {given_types}; view= sets the axes of operands"
        raise
    return Launch(code, arguments, items=items, cost=cost_of(op), explain=raised)


def _work_items(
    op: Instruction, kernel: Kernel, passed: Mapping[str, Any]
) -> tuple[dict[str, int], Dim]:
    """The axis along which each array is cut, and their common length."""
    if (wanted := kernel.parallel_axis) is None:
        return {}, 1
    arrays = {name: seen for name, seen in passed.items() if isinstance(seen, Seen)}
    wanted = wanted if isinstance(wanted, Mapping) else dict.fromkeys(arrays, wanted)
    axes: dict[str, int] = {}
    for name, seen in arrays.items():
        if name in wanted:
            if wanted[name] not in range(-(rank := len(seen.shape)), rank):
                raise GlowError(f"its kernel sees {name} with no axis {wanted[name]!r}")
            axes[name] = wanted[name] % rank
        elif seen.value in op.writes:
            raise GlowError(f"every thread would write all of {name}", hint=_GIVE_AXES)
    lengths = {name: arrays[name].shape[axis] for name, axis in axes.items()}
    if len({length for length in lengths.values() if isinstance(length, int)}) > 1:
        raise GlowError(f"the parallel axes differ in length: {lengths}", hint=_GIVE_AXES)
    # Different symbols need not be equal, so one thread then takes the arrays whole.
    distinct = set(lengths.values())
    return (axes, distinct.pop()) if len(distinct) == 1 else ({}, 1)


def _described(name: str, parameter: Parameter) -> str:
    if parameter.rank is None:
        return f"{name}: {parameter.dtype}"
    access = "" if parameter.writable else "read-only "
    return f"{name}: {access}{parameter.dtype}[{', '.join(':' * parameter.rank)}]"


def _look_up(op: Instruction, kernel: Kernel, name: str) -> Any:
    source = kernel.extras.get(name, kernel.view)
    if not isinstance(source, View):
        return source(op)
    held = getattr(op, name)
    return source.of(op, held) if isinstance(held, Value) else held


def _marshal(op: Instruction, name: str, passed: Any) -> tuple[Parameter, list[Argument]]:
    """The type that the kernel sees, and the slots that carry the value."""
    match passed:
        case Seen(value, shape):
            dtype = _storage_of(value.type.kind)
            return Parameter(dtype, len(shape), value in op.writes), [value, *shape]
        case None:
            return Parameter("none"), []
        case np.generic():
            passed = passed.view(_storage_of(ElemKind.of(passed.dtype)))
            is_signless = passed.dtype == np.uint64
            number = (passed.view(np.int64) if is_signless else passed).item()
            return Parameter(passed.dtype.name), [number]
        case IntEnum():
            return Parameter("int64"), [passed.value]
        case bool() | int() | Expr() | float():
            dtype = "int64" if isinstance(passed, Expr) else np.dtype(type(passed)).name
            return Parameter(dtype), [passed]
        case tuple() | list() if all(isinstance(item, int | Expr | float) for item in passed):
            if any(isinstance(item, float) for item in passed) or _is_float_list(op, name):
                return Parameter("float64", 1), [tuple(map(float, passed)), len(passed)]
            return Parameter("int64", 1), [tuple(passed), len(passed)]
    raise GlowError(f"a kernel cannot take {name}={passed!r}", hint="pass numbers or arrays")


def _storage_of(kind: ElemKind) -> str:
    """numba has no 16-bit floats and no narrow kinds, so those are seen as their bits."""
    is_foreign = kind.is_narrow or kind in HALVES
    return f"uint{8 * kind.itemsize}" if is_foreign else kind.storage


def _is_float_list(op: Instruction, name: str) -> bool:
    return any(f.attribute == name and f.type.name == "list[float]" for f in op.member_fields)
