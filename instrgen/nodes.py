"""YAML read as a tree of located strings.

Nothing is guessed from how a scalar looks. The schema says what is wanted, so `On` and `No` stay
names, and `1e3` is a number.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import yaml

from glowpy.errors import GlowError, unknown
from glowpy.support.files import read_text

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_ODD_SPACE = re.compile(r"[^\S \n]")
_FLAGS = {"true": True, "false": False}
_MOST_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Node:
    tree: yaml.Node
    path: Path
    first_line: int = 1

    @classmethod
    def read(cls, path: Path) -> Node:
        return cls.parse(read_text(path), path)

    @classmethod
    def parse(cls, text: str, path: Path, first_line: int = 1) -> Node:
        # Blanks that nobody sees would stop YAML if they are tabs, and else change folded text.
        text = "\n".join(line.rstrip() for line in text.split("\n"))
        try:
            tree = yaml.compose(text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            line = first_line + (error.problem_mark.line if error.problem_mark else 0)
            problem = ", ".join(filter(None, (error.context, error.problem)))
            hint = "check the indentation, and quote text with `: ` or a bracket inside braces"
            if (odd := _ODD_SPACE.search(text)) is not None:
                odd_line = first_line + text.count("\n", 0, odd.start())
                hint = f"line {odd_line} has {odd.group()!r}, which YAML does not take for a space"
            raise GlowError(f"this is not valid YAML: {problem}", f"{path}:{line}", hint) from error
        except yaml.reader.ReaderError as error:
            line = first_line + text.count("\n", 0, error.position)
            problem = f"YAML does not allow the character {text[error.position]!r}"
            raise GlowError(problem, f"{path}:{line}") from error
        except RecursionError as error:
            raise GlowError("this is nested too deeply", f"{path}:{first_line}") from error
        if tree is None:
            raise GlowError("expected a value, but found nothing", f"{path}:{first_line}")
        if _is_too_long(tree):
            problem = f"this has over {_MOST_CHARACTERS:,} characters with its aliases expanded"
            raise GlowError(problem, f"{path}:{first_line}")
        return cls(tree, path, first_line)

    @property
    def line(self) -> int:
        return self.first_line + int(self.tree.start_mark.line)

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def is_list(self) -> bool:
        return isinstance(self.tree, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.tree, yaml.MappingNode)

    def error(self, problem: str, hint: str | None = None) -> GlowError:
        return GlowError(problem, self.where, hint)

    def text(self) -> str:
        if not isinstance(self.tree, yaml.ScalarNode):
            raise self.error("expected a single value", "put text that has : or [ in quotes")
        return str(self.tree.value)

    def identifier(self) -> str:
        name = self.text()
        if not _IDENTIFIER.fullmatch(name) or keyword.iskeyword(name):
            hint = "use letters, digits and _, start with a letter, and avoid Python's keywords"
            raise self.error(f"{name!r} cannot be a name", hint)
        return name

    def choice(self, what: str, known: Collection[str]) -> str:
        if self.text() not in known:
            raise unknown(what, self.text(), known, self.where)
        return self.text()

    def flag(self) -> bool:
        if self.text().lower() not in _FLAGS:
            raise self.error(f"expected true or false, not {self.text()!r}")
        return _FLAGS[self.text().lower()]

    def number(self) -> float:
        text = re.sub(r"\.(?=inf$|nan$)", "", self.text().lower())
        for convert in (int, float):
            try:
                return convert(text)
            except ValueError:
                continue
        raise self.error(f"expected a number, not {self.text()!r}")

    def items(self) -> list[Node]:
        if self.tree.value == "":
            return []
        if not self.is_list:
            raise self.error("expected a list")
        return [self._child(item) for item in self.tree.value]

    def pairs(self) -> list[tuple[Node, Node]]:
        if self.tree.value == "":
            return []
        if not self.is_mapping:
            raise self.error("expected `key: value` entries")
        pairs = [(self._child(key), self._child(value)) for key, value in self.tree.value]
        seen: dict[str, Node] = {}
        for key, _ in pairs:
            if (first := seen.setdefault(key.text(), key)) is not key:
                raise key.error(f"duplicate key {key.text()!r}, first given on line {first.line}")
        return pairs

    def record(self, required: Collection[str], optional: Collection[str]) -> dict[str, Node]:
        entries = {key.choice("key", [*required, *optional]): value for key, value in self.pairs()}
        for key in required:
            if key not in entries:
                raise self.error(f"the key {key!r} is missing")
        return entries

    def _child(self, tree: yaml.Node) -> Node:
        return Node(tree, self.path, self.first_line)


def _is_too_long(tree: yaml.Node) -> bool:
    """An alias shares a node, so a few lines can stand for a huge tree, or an endless one."""
    pending, length = [tree], 0
    while pending and length <= _MOST_CHARACTERS:
        node = pending.pop()
        length += len(node.value)
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            pending += (child for pair in node.value for child in pair)
    return length > _MOST_CHARACTERS
