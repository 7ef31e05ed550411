"""Renumbers a numba kernel's error statuses, which are addresses, for use in a bundle."""

from __future__ import annotations

import re

from glowpy.codegen.linker import message_of

_RECORD = re.compile(r"^(@\.const\.picklebuf\S+) = [^@]*(@[^,]+),.*$", re.MULTILINE)
_ESCAPE = re.compile(rb"\\(\\|[0-9A-F]{2})")


def numbered_statuses(llvm: str) -> tuple[str, list[str]]:
    """The module with statuses that count from 1, and what each of them says."""
    records, problems = _RECORD.findall(llvm), []
    llvm = _RECORD.sub("", llvm)
    for status, (record, data) in enumerate(records, 1):
        (escaped,) = re.findall(rf'^{re.escape(data)} = [^"]*"(.*)"', llvm, re.MULTILINE)
        problems.append(message_of(_ESCAPE.sub(_unescaped, escaped.encode())))
        llvm = re.sub(rf"{re.escape(record)}(?![\w.])", f"inttoptr (i64 {status} to ptr)", llvm)
    return llvm, problems


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return b"\\" if escape[1] == b"\\" else bytes.fromhex(escape[1].decode())
