"""The builders' base class, and how users' generated methods join the built-in ones."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from glowpy.errors import GlowError, unknown
from glowpy.ir.instruction import Instruction
from glowpy.ir.namespaces import (
    BUILT_IN,
    Scope,
    calling_scope,
    namespace_of,
    resolve,
    visible_namespaces,
)
from glowpy.ir.registry import import_installed, import_installed_by_users
from glowpy.support.extensions import note_extension

Methods = TypeVar("Methods", bound=type)


class BuilderBase:
    def __init_subclass__(cls) -> None:
        """A method of a built-in subclass, such as the importer's builder, hides no user's."""
        if namespace_of(cls.__module__) == BUILT_IN:
            for base in cls.__bases__:
                for name, found in vars(base).items():
                    if isinstance(found, _Overloads):
                        _Overloads.on(cls, name).users.update(found.users)

    def _build(self, op: type[Instruction], /, name: str, **fields: Any) -> Any:
        """Make the instruction from its operands and members, and add it."""
        raise NotImplementedError

    def __getitem__(self, which: type[Instruction] | str) -> Callable[..., Any]:
        """A method by instruction or by qualified name: `g[my_ops.Rope]`, `g["glowpy.add"]`."""
        if isinstance(which, type) and issubclass(which, Instruction):
            which = f"{namespace_of(which.__module__)}.{which.mnemonic}"
        namespace, _, name = str(which).rpartition(".")
        method: Callable[..., Any] | None = None
        if namespace == BUILT_IN:
            method = getattr(self, name, None)
        else:
            import_installed_by_users()
            for base in type(self).__mro__:
                found = vars(base).get(name)
                if isinstance(found, _Overloads) and namespace in found.users:
                    method = _bound(found.users[namespace], self, type(self))
                    break
        if method is None:
            hint = "give an instruction's class, or its module and mnemonic joined by a dot"
            raise GlowError(f"the builder has no method {which!r}", hint=hint)
        return method

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """Finds the methods of installed packages' instructions."""
            if not name.startswith("_"):
                import_installed()
                found = inspect.getattr_static(type(self), name, None)
                if isinstance(found, _Overloads):
                    return found.bind(self, type(self), calling_scope())
                if inspect.isfunction(found):
                    return found.__get__(self)
            raise AttributeError(_no_method(self, name), name=name, obj=self)

    @classmethod
    def extend(cls, methods: Methods) -> Methods:
        """Class decorator: give this builder the methods that another spec generated."""
        namespace = namespace_of(methods.__module__)
        for name, method in vars(methods).items():
            if name.startswith("_"):
                continue
            if namespace != BUILT_IN:
                for builder in _with_built_in_subclasses(cls):
                    _Overloads.on(builder, name).users[namespace] = method
            elif isinstance(found := vars(cls).get(name), _Overloads):
                found.built_in = method
            else:
                setattr(cls, name, method)
        note_extension(methods, lambda: (cls, namespace, _contested_scopes(cls)))
        return methods


class _Overloads:
    """A builder's attribute that users define. Each module gets the one that it means."""

    def __init__(self, owner: Any, name: str) -> None:
        self._owner, self.name = owner, name
        self.built_in: Any = vars(owner).get(name)
        self.users: dict[str, Any] = {}

    @classmethod
    def on(cls, owner: type, name: str) -> _Overloads:
        if not isinstance(found := vars(owner).get(name), cls):
            setattr(owner, name, found := cls(owner, name))
        return found

    def __get__(self, builder: object, owner: type) -> Any:
        return self.bind(builder, owner, calling_scope())

    def __set__(self, builder: object, value: object) -> None:
        """Without this, an instance attribute of glowpy's would hide the users' methods."""
        vars(builder)[self.name] = value

    def bind(self, builder: object, owner: type, scope: Scope) -> Any:
        namespace = resolve(self.name, self.users, scope, 'builder["{}"]')
        if namespace != BUILT_IN:
            return _bound(self.users[namespace], builder, owner)
        if builder is not None and self.name in vars(builder):
            return vars(builder)[self.name]
        if self.built_in is not None:
            return _bound(self.built_in, builder, owner)
        return getattr(super(self._owner, owner if builder is None else builder), self.name)


def _no_method(builder: BuilderBase, name: str) -> str:
    problem, known = f"the builder has no method {name!r}", dir(builder)
    if name.startswith("_"):
        return problem
    if f"element_{name}" in known:
        return f"{problem}; did you mean 'element_{name}'?"
    public = [each for each in known if not each.startswith("_")]
    # `maximum` is nearer to `matmul` than to `max`, unless their starts count most.
    alike = [each for each in public if each.startswith(name[:4]) or name.startswith(each)]
    hint = unknown("method", name, alike or public).hint
    return f"{problem}; {hint}" if hint else problem


def _bound(attribute: Any, builder: object, owner: type) -> Any:
    return attribute.__get__(builder, owner) if hasattr(attribute, "__get__") else attribute


def _contested_scopes(cls: type[BuilderBase]) -> dict[str, list[str]]:
    """For each method that several users define, what the importing modules mean by it."""
    methods = (found for found in vars(cls).values() if isinstance(found, _Overloads))
    return {
        found.name: visible_namespaces(found.users) for found in methods if len(found.users) > 1
    }


def _with_built_in_subclasses(cls: type[BuilderBase]) -> list[type]:
    own = (each for each in cls.__subclasses__() if namespace_of(each.__module__) == BUILT_IN)
    return [cls, *(found for each in own for found in _with_built_in_subclasses(each))]
