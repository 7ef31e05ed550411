"""Values: the named, typed tensors that instructions read and write."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from enum import Enum

import numpy as np
import numpy.typing as npt

from glowpy.errors import GlowError, located
from glowpy.support.arrays import Array
from glowpy.types.tensors import TensorType

PLAIN_NAME = re.compile(r"[A-Za-z0-9_./]+")


class _Pending(TensorType):
    """A class of its own, so that no tensor's type equals it."""


PENDING = _Pending("bool", ("pending",))
"""The type of a result until its shape rule has run."""


class Storage(Enum):
    """Where a value's bytes live."""

    INPUT = "input"
    OUTPUT = "output"
    CONSTANT = "constant"
    STATE = "state"
    ACTIVATION = "activation"
    VIEW = "view"


@dataclass(eq=False, repr=False, slots=True)
class Value:
    """A buffer in a function, or the result of a node in a graph. Values compare by identity."""

    name: str
    type: TensorType
    storage: Storage = Storage.ACTIVATION
    data: Array | None = None
    """A constant's contents, or what a state starts with. Only a `LentArray` is written."""

    def __repr__(self) -> str:
        return f"%{quoted(self.name)}"


def quoted(name: str) -> str:
    return name if PLAIN_NAME.fullmatch(name) else json.dumps(name)


def holding(name: str, data: npt.ArrayLike, type: TensorType | None, storage: Storage) -> Value:
    """A value with a private copy of `data`, so that later changes to the array do not reach it."""
    where = f"{storage.value} {name!r}"
    try:
        array = np.array(data, order="C")
    except (TypeError, ValueError) as error:
        raise GlowError(f"this is no array: {error}", where) from error
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    with located(where):
        type = TensorType(array.dtype, array.shape) if type is None else type
    if not isinstance(type, TensorType):
        raise GlowError(f"expected a type, not {type!r}", where)
    if (type.dtype, type.shape) != (array.dtype, array.shape):
        problem = f"a {array.dtype} array of shape {array.shape} cannot have the type {type}"
        raise GlowError(problem, where)
    array.flags.writeable = False
    return Value(name, type, storage, array)
