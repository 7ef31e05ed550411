"""What the generated builder methods stand on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from glowpy.errors import GlowError
from glowpy.ir.instruction import Instruction
from glowpy.ir.registry import INSTRUCTIONS

Methods = TypeVar("Methods", bound=type)


class BuilderBase:
    def _build(self, op: type[Instruction], /, name: str, **fields: Any) -> Any:
        """Make the instruction from its operands and members, and add it."""
        raise NotImplementedError

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """Finds the methods of installed packages' instructions."""
            if not name.startswith("_") and name in (op.mnemonic for op in INSTRUCTIONS.values()):
                return object.__getattribute__(self, name)
            raise AttributeError(f"the builder has no method {name!r}", name=name, obj=self)

    @classmethod
    def extend(cls, methods: Methods) -> Methods:
        """Class decorator: give this builder the methods that another spec generated."""
        for name, method in vars(methods).items():
            if name.startswith("_"):
                continue
            rival = getattr(cls, name, None)
            if rival is not None and rival.__module__ != methods.__module__:
                raise GlowError(f"the builder already has a method {name!r}", methods.__module__)
            setattr(cls, name, method)
        return methods
