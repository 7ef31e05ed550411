"""Calls from word-compiled code to C, and the values that are supplied when linking a bundle."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from glowpy.codegen.machines import pointer_bytes_of
from glowpy.codegen.primitives import primitive

WORD_TYPE = ir.IntType(64)


def c_type(name: str, triple: str) -> Any:
    """An "address" is a pointer or a `size_t`, which every target passes alike."""
    if name == "void":
        return ir.VoidType()
    return ir.IntType({"int": 32, "word": 64, "address": 8 * pointer_bytes_of(triple)}[name])


def declared(module: Any, name: str, signature: str) -> Any:
    """The signature has the result, and then the parameters."""
    result, *parameters = (c_type(each, module.triple) for each in signature.split())
    return module.globals.get(name) or ir.Function(
        module, ir.FunctionType(result, parameters), name
    )


def as_word(b: Any, value: Any, type: str) -> Any:
    return (b.sext if type == "int" else b.zext)(value, WORD_TYPE)


def c_function(name: str, signature: str) -> Callable[..., int]:
    def call(b: Any, *words: Any) -> Any:
        function, result = declared(b.module, name, signature), signature.split()[0]
        arguments = [b.trunc(w, each.type) for w, each in zip(words, function.args, strict=True)]
        value = b.call(function, arguments)
        return None if result == "void" else as_word(b, value, result)

    return primitive(call)


def address_of(name: str, signature: str) -> Callable[..., int]:
    return primitive(lambda b: b.ptrtoint(declared(b.module, name, signature), WORD_TYPE))


def constant(number: int) -> Callable[..., int]:
    """A routine that returns this number. It takes any arguments, so it can replace any other."""
    return primitive(lambda b, *_: WORD_TYPE(number))


def _supplied() -> Callable[..., int]:
    def missing(*_: Any) -> None:
        raise NotImplementedError("the writer of the object file must replace this")

    return primitive(missing)


file_bytes, file_checksum = _supplied(), _supplied()

status_text = _supplied()
"""The address of a status's text."""

call_kernel = _supplied()
"""Takes a kernel's number, and then its arguments."""

feature_word = _supplied()
"""Takes a number and a word or two of scratch. See `processors`."""


@primitive
def pointer_bytes(b: Any) -> Any:
    return WORD_TYPE(pointer_bytes_of(b.module.triple))


@primitive
def get_address(b: Any, record: Any, index: Any) -> Any:
    return as_word(b, b.load(_element(b, record, index, "address")), "address")


@primitive
def put_address(b: Any, record: Any, index: Any, value: Any) -> None:
    place = _element(b, record, index, "address")
    b.store(b.trunc(value, place.type.pointee), place)


@primitive
def put_int32(b: Any, record: Any, index: Any, value: Any) -> None:
    place = _element(b, record, index, "int")
    b.store(b.trunc(value, place.type.pointee), place)


def _element(b: Any, record: Any, index: Any, type: str) -> Any:
    return b.gep(b.inttoptr(record, c_type(type, b.module.triple).as_pointer()), [index])
