"""How IR text names an instruction, and which instruction a name in text stands for."""

from __future__ import annotations

import hashlib
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from glowpy.errors import GlowError, unknown
from glowpy.ir.bare_mnemonics import BARE_MNEMONICS
from glowpy.ir.instruction import Instruction
from glowpy.ir.namespaces import BUILT_IN, MAIN, ambiguous, may_be_one_module, namespace_of
from glowpy.ir.registry import INSTRUCTIONS, import_installed

# A comment, so that text with a user's instruction can stay version 1.
_ORIGIN = re.compile(r"# (.+) is from (.+) \(definition ([0-9a-f]{8})\)")


@dataclass(frozen=True)
class Origin:
    """Where the writer of a text had a user's instruction from."""

    namespace: str
    digest: str


def spelling(op: type[Instruction]) -> str:
    """An instruction's name in text, which is unique and never changes within a process.

    A bare mnemonic that is not glowpy's goes to the first user who defines it.
    """
    namespace, mnemonic = namespace_of(op.__module__), op.mnemonic
    bare = [BUILT_IN] if mnemonic in BARE_MNEMONICS else _users_of(mnemonic)[:1]
    return mnemonic if namespace in bare else f"{namespace}.{mnemonic}"


def format_origins(ops: Iterable[type[Instruction]]) -> list[str]:
    lines = {
        f"# {spelling(op)} is from {namespace} (definition {_digest(op)})"
        for op in ops
        if (namespace := namespace_of(op.__module__)) != BUILT_IN
    }
    return sorted(lines)


def parse_origins(heading: str) -> dict[str, Origin]:
    matches = filter(None, (_ORIGIN.fullmatch(line.strip()) for line in heading.splitlines()))
    return {match[1]: Origin(match[2], match[3]) for match in matches}


def find_instruction(spelled: str, origins: Mapping[str, Origin]) -> type[Instruction]:
    namespace, _, mnemonic = spelled.rpartition(".")
    if spelled in origins:
        namespace = origins[spelled].namespace
    elif spelled in BARE_MNEMONICS:
        namespace = BUILT_IN

    def candidates() -> list[str]:
        if spelled in origins:
            return _matching(mnemonic, origins[spelled], origins.values())
        if namespace:
            return [namespace] if namespace in INSTRUCTIONS.with_mnemonic(mnemonic) else []
        return _users_of(mnemonic)

    if not (found := candidates()) or (namespace and found != [namespace]):
        import_installed()
        found = candidates()
    if len(found) > 1:
        raise ambiguous(mnemonic, found)
    if not found:
        raise _missing(namespace, mnemonic)
    return INSTRUCTIONS.with_mnemonic(mnemonic)[found[0]]


def _users_of(mnemonic: str) -> list[str]:
    return [each for each in INSTRUCTIONS.with_mnemonic(mnemonic) if each != BUILT_IN]


def _matching(mnemonic: str, origin: Origin, all_origins: Iterable[Origin]) -> list[str]:
    """The module of that name, or else those that may be the same module under another name.

    Every script is `__main__`, so that name proves nothing without the definition.
    """
    defined, users = INSTRUCTIONS.with_mnemonic(mnemonic), _users_of(mnemonic)
    named = getattr(sys.modules.get(origin.namespace), "__name__", origin.namespace)
    if named in users and named != MAIN:
        return [named]
    others = {each.namespace for each in all_origins} - {origin.namespace}
    alike = [
        each
        for each in users
        if each not in others
        and may_be_one_module(each, origin.namespace)
        and _digest(defined[each]) == origin.digest
    ]
    return [origin.namespace] if origin.namespace in alike else alike


def _digest(op: type[Instruction]) -> str:
    """Stored texts hold it, so what it covers never changes."""
    words = [op.__name__, *(op.__doc__ or "").split()]
    words += (f"{field.name}:{field.role.value}" for field in op.operand_fields)
    words += (f"{field.name}:{field.type.name}" for field in op.member_fields)
    return hashlib.sha256(ascii(words).encode()).hexdigest()[:8]


def _missing(namespace: str, mnemonic: str) -> GlowError:
    defined = INSTRUCTIONS.with_mnemonic(mnemonic)
    if namespace == BUILT_IN:
        return GlowError(f"unknown instruction '{BUILT_IN}.{mnemonic}'", hint="upgrade glowpy")
    if namespace:
        problem = f"the instruction {mnemonic!r} of the module {namespace} is not defined"
        hint = "define it as the script did" if namespace == MAIN else f"import {namespace} first"
        if namespace != MAIN and (users := _users_of(mnemonic)):
            hint += f"; if {users[0]} is that module, set sys.modules[{namespace!r}] to it"
        return GlowError(problem, hint=hint)
    if BUILT_IN in defined:
        problem = f"{mnemonic!r} names a user's instruction, whose module is not imported"
        return GlowError(problem, hint=f"import it, or write {BUILT_IN}.{mnemonic} for glowpy's")
    error = unknown("instruction", mnemonic, INSTRUCTIONS.mnemonics())
    advice = "if it is your own, import its module first"
    error.hint = f"{error.hint} Or, {advice}" if error.hint else advice
    return error
