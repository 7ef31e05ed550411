"""A digest of users' Python code, and of all the data that it can reach.

Pickle walks the data. Functions and classes, which it would only name, are replaced by their
contents. Code that could read anything else, such as a file or the clock, has no digest.
"""

from __future__ import annotations

import dis
import io
import pickle
import sys
from collections.abc import Callable, Collection, Iterator
from enum import Enum
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from xxhash import xxh3_128_hexdigest

from glowpy.support.digests import OWN_PACKAGES

# Their results follow from their arguments, except through the names below.
_PURE_PACKAGES = {
    *OWN_PACKAGES,
    *("numpy", "numba", "ml_dtypes", "builtins", "math", "cmath", "numbers", "operator"),
    *("itertools", "functools", "collections", "typing", "types", "dataclasses", "enum", "abc"),
    *("copyreg", "reprlib"),
}
_IMPURE_NAMES = {
    *("open", "input", "print", "breakpoint", "eval", "exec", "globals", "__import__"),
    *("load", "loadtxt", "genfromtxt", "fromfile", "memmap", "random"),
}
_CLASS_PLUMBING = ("__dict__", "__weakref__", "__slotnames__", "_abc_impl")


def code_digest(gather: Callable[[], object]) -> str | None:
    """Of what `gather` returns."""
    try:
        _Pickler(buffer := io.BytesIO()).dump(gather())
    except Exception:  # Pickle runs the objects' own code, which may raise anything.
        return None
    return xxh3_128_hexdigest(buffer.getbuffer())


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.fast = True  # A memo would tell equal strings apart by their identity.
        self._seen: dict[object, int] = {}

    def persistent_id(self, item: Any) -> object:
        """What stands in for the item, or None if it pickles as it is."""
        match item:
            case FunctionType() | type() if item in self._seen:
                return self._seen[item]
            case FunctionType() | type():
                self._seen[item] = len(self._seen)
                return _function(item) if isinstance(item, FunctionType) else _class(item)
            case CodeType():
                names = item.co_names, item.co_varnames, item.co_argcount, item.co_kwonlyargcount
                return item.co_code, item.co_exceptiontable, item.co_flags, item.co_consts, names
            case ModuleType():
                return _library(item.__name__)
            case BuiltinFunctionType() if isinstance(item.__self__, ModuleType):
                return _library(item.__self__.__name__), item.__name__
            case set() | frozenset():
                return sorted(item, key=repr)
            case MappingProxyType():
                return dict(item)
            case property():
                return item.fget, item.fset
        if hasattr(item, "__wrapped__"):
            return type(item), item.__wrapped__, getattr(item, "targetoptions", None)
        return None


def _function(function: FunctionType) -> object:
    code, space = function.__code__, function.__globals__
    names = set(_names_in(code)) if not _is_pure(space.get("__name__", "")) else set()
    if impure := names & _IMPURE_NAMES:
        raise pickle.PicklingError(f"{function} uses {impure}")
    cells = [_used_of(cell.cell_contents, names) for cell in function.__closure__ or ()]
    used = {name: _used_of(space[name], names) for name in sorted(names & space.keys())}
    defaults = function.__defaults__, function.__kwdefaults__
    return code, used, cells, defaults, repr(function.__annotations__), vars(function)


def _class(cls: type) -> object:
    if _is_pure(cls.__module__):
        return cls.__module__, cls.__qualname__
    members = {name: item for name, item in vars(cls).items() if name not in _CLASS_PLUMBING}
    if issubclass(cls, Enum):
        members = {name: item for name, item in members.items() if isinstance(item, FunctionType)}
        members |= {name: member.value for name, member in cls.__members__.items()}
    return cls.__qualname__, cls.__bases__, members


def _used_of(item: object, names: Collection[str], outer: Collection[object] = ()) -> object:
    """A user's module as those of its attributes that the code names, and anything else as is."""
    if not isinstance(item, ModuleType) or _is_pure(item.__name__):
        return item
    if item in outer:
        return item.__name__
    found = {name: getattr(item, name) for name in sorted(names) if hasattr(item, name)}
    return {name: _used_of(each, names, [*outer, item]) for name, each in found.items()}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            _library(instruction.argval)
        elif isinstance(instruction.argval, CodeType):
            yield from _names_in(instruction.argval)


def _library(module: str) -> str:
    if not _is_pure(module):
        raise pickle.PicklingError(f"cannot see into {module}")
    return module


def _is_pure(module: str) -> bool:
    """False for a user's own module. One that is neither that nor pure ends the walk."""
    package, *inner = module.split(".")
    if package in _PURE_PACKAGES or package in ("_operator", "_functools"):
        if "random" not in inner:
            return True
    elif package not in sys.stdlib_module_names:
        return False
    raise pickle.PicklingError(f"{module} reaches outside the program")
