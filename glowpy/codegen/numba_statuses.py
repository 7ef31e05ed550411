"""A numba kernel's status is the address of a pickle, which means nothing outside this process."""

from __future__ import annotations

import re

from glowpy.codegen.linker import message_of

_PICKLE = re.compile(r'^@\.const\.pickledata\.(\w+) = [^"]*"(.*)"', re.MULTILINE)
_ESCAPE = re.compile(rb"\\(\\|[0-9A-F]{2})")


def numbered_statuses(llvm: str) -> tuple[str, list[str]]:
    """The module with statuses that count from 1, and what each of them says."""
    problems = []
    for name, escaped in _PICKLE.findall(llvm):
        record = re.escape(f"@.const.picklebuf.{name}")
        llvm, count = re.subn(rf"^{record} = .*$", "", llvm, flags=re.MULTILINE)
        if count:
            problems.append(message_of(_ESCAPE.sub(_unescaped, escaped.encode())))
            llvm = re.sub(rf"{record}\b", f"inttoptr (i64 {len(problems)} to ptr)", llvm)
    return llvm, problems


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())
