"""The supported operators. An importer's signature declares all that it understands.

    @imports("Gather")
    def gather(g: OnnxBuilder, data: Value, indices: Value, *, axis: int = 0) -> Value: ...

Positional parameters are the node's inputs, and keywords its attributes in snake case. An input
annotated `Dims` or `Offsets` arrives by its contents, which may be symbolic, because it decides a
shape. One annotated `Ints` or `Array` is compiled in, because it decides a meaning. As in older
opsets, an attribute of the same name may stand in for it. `outputs` receives their number.
`Annotated[str, choices]` lists the values that a string may have. An importer that looks
strings up has the keyword `reads_strings`, which says whether its input holds their codes.
"""

from __future__ import annotations

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

from glowpy.errors import GlowError, unknown
from glowpy.importer.onnx import operators
from glowpy.importer.onnx.forms import ATTRIBUTE_FORMS, DECIDING_FORMS, choices_of, form_of
from glowpy.importer.onnx.forms import Deciding as Deciding
from glowpy.importer.onnx.forms import Dims as Dims
from glowpy.importer.onnx.forms import Floats as Floats
from glowpy.importer.onnx.forms import Ints as Ints
from glowpy.importer.onnx.forms import Offsets as Offsets
from glowpy.importer.onnx.forms import Strings as Strings
from glowpy.importer.onnx.source import Node
from glowpy.runtime.program import Role
from glowpy.support.extensions import note_extension

F = TypeVar("F", bound=Callable[..., Any])
Trimming = Callable[[Mapping[str, Any]], Sequence[int | None]]


def check_attribute(name: str, value: object, wanted: str) -> None:
    if not ATTRIBUTE_FORMS[wanted](value):
        raise GlowError(f"the attribute {name}={value!r} is not of the type {wanted}")


@lru_cache(maxsize=1024)
def parameter_name(attribute: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", attribute).lower()


class Parameter(NamedTuple):
    name: str
    form: str | None
    is_positional: bool
    is_variadic: bool
    is_required: bool


class Operator:
    """One version of an operator, as `imports` registered it."""

    def __init__(
        self,
        function: Callable[..., Any],
        since: int,
        reads_data: bool,
        trims: Trimming | None,
        selects: str | None,
        is_random: bool,
        make_step: Callable[..., Any] | None,
    ) -> None:
        self.function = function
        self.since = since
        self.reads_data = reads_data
        self.trims = trims
        self.selects = selects
        self.is_random = is_random
        self.make_step = make_step
        self._choices: dict[str, Collection[str]] = {}

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """All but the builder."""
        return dict(list(inspect.signature(self.function).parameters.items())[1:])

    @cached_property
    def is_variadic(self) -> bool:
        return any(parameter.is_variadic for parameter in self._positional)

    @cached_property
    def _described(self) -> dict[str, Parameter]:
        return {
            name: Parameter(
                name,
                form_of(p, self.function),
                is_positional=p.kind is not p.KEYWORD_ONLY,
                is_variadic=p.kind is p.VAR_POSITIONAL,
                is_required=p.default is p.empty,
            )
            for name, p in self.parameters.items()
        }

    @cached_property
    def _positional(self) -> list[Parameter]:
        return [parameter for parameter in self._described.values() if parameter.is_positional]

    def form_of(self, name: str) -> str | None:
        return self._described[name].form if name in self._described else None

    def inputs(self, node: Node) -> list[tuple[str, Parameter]]:
        """Each input that the node has, with its parameter."""
        positional, count = self._positional, len(node.inputs)
        if self.is_variadic:
            positional = positional + positional[-1:] * count
        if count > len(positional):
            raise GlowError(f"it has {count} inputs, but takes at most {len(positional)}")
        pairs = list(zip(node.inputs, positional, strict=False))
        if "" not in node.inputs:
            return pairs
        for name, parameter in pairs:
            if not name and parameter.is_variadic:
                raise GlowError(f"one of its {parameter.name} is left out")
        return [pair for pair in pairs if pair[0]]

    def deciding_inputs(self, node: Node) -> list[tuple[str, Role]]:
        """The inputs whose contents must be known before the node can be built."""
        forms = ((name, parameter.form) for name, parameter in self.inputs(node))
        return [(name, DECIDING_FORMS[form]) for name, form in forms if form in DECIDING_FORMS]

    def check(self, node: Node) -> None:
        given = {parameter.name for _, parameter in self.inputs(node)}
        given.add("outputs")
        if node.attributes:
            given.update([self._check_attribute(*each, given) for each in node.attributes.items()])
        for name, _, is_positional, is_variadic, is_required in self._described.values():
            if is_required and name not in given and not (is_variadic and node.inputs):
                what = "input" if is_positional else "attribute"
                raise GlowError(f"the {what} {name} is missing")

    def _check_attribute(self, attribute: str, value: object, taken: Collection[str]) -> str:
        """Returns the name of the parameter that receives it."""
        name = parameter_name(attribute)
        parameter = None if name in taken else self._described.get(name)
        if parameter and parameter.form is None and not parameter.is_positional:
            problem = (
                f"its importer declares `{self.parameters[name]}`, a type that no attribute has"
            )
            raise GlowError(problem, hint="use int, bool, float, str, a tuple of one, or an array")
        if parameter is None or parameter.form is None or parameter.form not in ATTRIBUTE_FORMS:
            known = [p.name for p in self._described.values() if p.form in ATTRIBUTE_FORMS]
            raise unknown("attribute", attribute, (each for each in known if each not in taken))
        check_attribute(attribute, value, parameter.form)
        if parameter.form == "str":
            if name not in self._choices:
                self._choices[name] = choices_of(self.parameters[name], self.function)
            if self._choices[name] and value not in self._choices[name]:
                raise unknown(attribute, value, self._choices[name])
        return name


_OPERATORS: defaultdict[str, list[Operator]] = defaultdict(list)
"""Each operator's versions, by falling `since`. In a tie, the later registered comes first."""


def imports(
    *op_types: str,
    since: int = 1,
    reads_data: bool = True,
    trims: Trimming | None = None,
    selects: str | None = None,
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

    `selects` spares the full capacity. The function returns flags and how many are set, and the
    operator of this name makes the result from those two and the node's own inputs.
    """

    def register(function: F) -> F:
        for op_type in op_types:
            operator = Operator(function, since, reads_data, trims, selects, is_random, make_step)
            versions = [operator, *_OPERATORS[op_type]]
            _OPERATORS[op_type] = sorted(versions, key=lambda version: -version.since)
        note_extension(
            function, lambda: (op_types, since, reads_data, trims, selects, is_random, make_step)
        )
        return function

    return register


def registered_so_far() -> frozenset[str]:
    return frozenset(_OPERATORS)


def _find(op_type: str, opset: int) -> Operator | None:
    if op_type not in operators.register_usual():
        operators.register_all()
    for operator in _OPERATORS.get(op_type, ()):
        if operator.since <= opset:
            return operator
    return None


def find_operator(node: Node) -> Operator | None:
    return _find(node.op_type, node.opset)


def operator_of(node: Node) -> Operator:
    """For a node whose operator is known to be supported."""
    operator = _find(node.op_type, node.opset)
    assert operator is not None
    return operator


def is_imported(op_type: str, opset: int) -> bool:
    return op_type == "Constant" or _find(op_type, opset) is not None


def supported_operators() -> list[str]:
    operators.register_all()
    return sorted(name for name in {"Constant", *_OPERATORS} if not name.startswith("glowpy."))
