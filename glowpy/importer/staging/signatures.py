"""An operator's importer is a function, whose signature declares all that it understands.

Positional parameters are the node's inputs, and keywords its attributes in snake case. An input
annotated `Dims` or `Offsets` arrives by its contents, which may be symbolic, because it decides a
shape. One annotated `Ints` or `Array` is compiled in, because it decides a meaning. As in older
opsets, an attribute of the same name may stand in for it. `outputs` receives their number.
`Annotated[str, choices]` lists the values that a string may have.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from glowpy.errors import GlowError, unknown
from glowpy.importer.staging.forms import ATTRIBUTE_FORMS, DECIDING_FORMS, choices_of, form_of
from glowpy.importer.staging.nodes import Node
from glowpy.runtime.program import Role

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
    """One version of an operator, with the options of `glowpy.importer.imports`."""

    def __init__(
        self,
        function: Callable[..., Any],
        since: int = 1,
        reads_data: bool = True,
        trims: Trimming | None = None,
        selects: str | None = None,
        is_random: bool = False,
        make_step: Callable[..., Any] | None = None,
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
