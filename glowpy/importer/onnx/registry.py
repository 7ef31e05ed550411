"""The supported operators. An importer's signature declares all that it understands.

    @imports("Gather")
    def gather(g: OnnxBuilder, data: Value, indices: Value, *, axis: int = 0) -> Value: ...

Positional parameters are the node's inputs, and keywords its attributes in snake case. An input
annotated `Dims`, `Ints` or `Array` arrives by its contents, because it decides a shape. As in older
opsets, an attribute of the same name may stand in for it. `outputs` receives their number.
`Annotated[str, choices]` lists the values that a string may have.
"""

from __future__ import annotations

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar, get_type_hints

import numpy as np

from glowpy.errors import GlowError, unknown
from glowpy.importer.onnx.source import Node, SourceGraph
from glowpy.ir.value import Value
from glowpy.types.dims import Dim

F = TypeVar("F", bound=Callable[..., Any])

Ints = tuple[int, ...]
Dims = tuple[Dim, ...]
Floats = tuple[float, ...]
Strings = tuple[str, ...]
Deciding: TypeAlias = Value
"""An input that decides a shape, so that its contents are known, but arrives as a value."""
_ALIASES = {str(Ints): "Ints", str(Dims): "Dims", str(Floats): "Floats", str(Strings): "Strings"}
Trimming = Callable[[Mapping[str, Any]], Sequence[int | None]]


def _all_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, tuple) and all(isinstance(item, kind) for item in value)


_ATTRIBUTE_TYPES: dict[str, Callable[[Any], bool]] = {
    "Any": lambda value: True,
    "int": lambda value: isinstance(value, int),
    "bool": lambda value: isinstance(value, int) and value in (0, 1),
    "float": lambda value: isinstance(value, float),
    "str": lambda value: isinstance(value, str),
    "Ints": _all_of(int),
    "Dims": _all_of(int),
    "Floats": _all_of(float),
    "Strings": _all_of(str),
    "Array": lambda value: isinstance(value, np.ndarray),
    "SourceGraph": lambda value: isinstance(value, SourceGraph),
}


def check_attribute(name: str, value: object, wanted: str) -> None:
    if not _ATTRIBUTE_TYPES[wanted](value):
        raise GlowError(f"the attribute {name}={value!r} is not of the type {wanted}")


def parameter_name(attribute: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", attribute).lower()


def _annotation(parameter: inspect.Parameter) -> str:
    """An input without one is a value, and an attribute without one may be anything."""
    if parameter.annotation is parameter.empty:
        return "Any" if parameter.kind is parameter.KEYWORD_ONLY else "Value"
    written = parameter.annotation
    text = written if isinstance(written, str) else inspect.formatannotation(written)
    name = "str" if "Annotated[str" in text else text.removesuffix(" | None")
    return _ALIASES.get(name, name.rpartition(".")[2])


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Any]
    since: int
    reads_data: bool
    trims: Trimming | None
    is_random: bool
    make_step: Callable[..., Any] | None

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        return dict(list(inspect.signature(self.function).parameters.items())[1:])

    @cached_property
    def is_variadic(self) -> bool:
        return any(p.kind is p.VAR_POSITIONAL for p in self.parameters.values())

    def _choices(self, name: str) -> Collection[str]:
        """The strings that an attribute's `Annotated[str, choices]` admits. Empty means any."""
        if "Annotated[" not in str(self.parameters[name].annotation):
            return ()
        choices: Collection[str] = get_type_hints(self.function, include_extras=True)[
            name
        ].__metadata__[0]
        return choices

    def inputs(self, node: Node) -> Iterator[tuple[str, inspect.Parameter, str]]:
        """Each input that the node has, with its parameter and the form in which that wants it."""
        positional = [p for p in self.parameters.values() if p.kind is not p.KEYWORD_ONLY]
        if self.is_variadic:
            positional += positional[-1:] * len(node.inputs)
        if len(node.inputs) > len(positional):
            raise GlowError(
                f"it has {len(node.inputs)} inputs, but takes at most {len(positional)}"
            )
        for name, parameter in zip(node.inputs, positional, strict=False):
            if name:
                yield name, parameter, _annotation(parameter)
            elif parameter.kind is parameter.VAR_POSITIONAL:
                raise GlowError(f"one of its {parameter.name} is left out")

    def deciding_inputs(self, node: Node) -> list[str]:
        """The inputs whose contents must be known before the node can be built."""
        return [name for name, _, form in self.inputs(node) if form != "Value"]

    def check(self, node: Node) -> None:
        given = {"outputs", *(parameter.name for _, parameter, _ in self.inputs(node))}
        known = [
            p.name
            for p in self.parameters.values()
            if _annotation(p) in _ATTRIBUTE_TYPES and p.name not in given
        ]
        for attribute, value in node.attributes.items():
            if (name := parameter_name(attribute)) not in known:
                raise unknown("attribute", attribute, known)
            check_attribute(attribute, value, _annotation(self.parameters[name]))
            if isinstance(value, str) and (choices := self._choices(name)) and value not in choices:
                raise unknown(attribute, value, choices)
            given.add(name)
        for parameter in self.parameters.values():
            may_be_empty = parameter.kind is parameter.VAR_POSITIONAL and node.inputs
            if parameter.default is parameter.empty and not (
                parameter.name in given or may_be_empty
            ):
                what = "attribute" if parameter.kind is parameter.KEYWORD_ONLY else "input"
                raise GlowError(f"the {what} {parameter.name} is missing")


_OPERATORS: defaultdict[str, list[Operator]] = defaultdict(list)


def imports(
    *op_types: str,
    since: int = 1,
    reads_data: bool = True,
    trims: Trimming | None = None,
    is_random: bool = False,
    make_step: Callable[..., Any] | None = None,
) -> Callable[[F], F]:
    """Decorator: the function builds these operators, from opset `since` until another takes over.

    `reads_data=False` marks an operator whose result depends only on its inputs' types, and
    `is_random` one whose result differs in each call. `make_step` is for the operators that become
    steps of the program instead of nodes.

    `trims` is for results whose length depends on data. Given the attributes, it lists the axis on
    which each output is cut short, or None. The function then returns all of those outputs at full
    capacity, followed by an int64 count, and a later stage cuts them to that count.
    """

    def register(function: F) -> F:
        for op_type in op_types:
            _OPERATORS[op_type].append(
                Operator(function, since, reads_data, trims, is_random, make_step)
            )
        return function

    return register


def find_operator(node: Node) -> Operator | None:
    versions = (op for op in reversed(_OPERATORS.get(node.op_type, [])) if op.since <= node.opset)
    return max(versions, key=lambda operator: operator.since, default=None)


def operator_of(node: Node) -> Operator:
    """For a node whose operator is known to be supported."""
    operator = find_operator(node)
    assert operator is not None
    return operator


def is_imported(op_type: str, opset: int) -> bool:
    return op_type == "Constant" or any(op.since <= opset for op in _OPERATORS.get(op_type, ()))


def supported_operators() -> list[str]:
    return sorted({"Constant", *_OPERATORS} - {"glowpy.Trim"})
