"""Writes the text of one LLVM function, with value numbering and loop-invariant code motion.

Doing both here is nearly free, and leaves LLVM's optimiser almost nothing to do.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import count

Value = str
"""An LLVM operand without its type: a register or a constant."""

_LIKELY = '!{!"branch_weights", i32 99, i32 1}'
_UNLIKELY = '!{!"branch_weights", i32 1, i32 9999}'


class _Scope:
    """The body of the function, of a loop or of a branch."""

    def __init__(self, depth: int, hoisted: list[int]) -> None:
        self.depth = depth
        self.hoisted = hoisted
        """By the depth of a pure instruction's deepest operand, the depth that it is hoisted to."""
        self.homes = hoisted + [depth] * (depth + 1 - len(hoisted))
        """The same for every depth. An instruction that leaves no loop stays in this scope."""
        self.lines: list[str] = []
        self.keys: list[Hashable] = []


class FunctionWriter:
    """A scope's lines join its parent's when it ends. Until then, hoisting is appending there."""

    def __init__(self) -> None:
        self._scope = _Scope(0, [])
        self._scopes = [self._scope]
        self._block = "entry"
        self._numbers = count()
        self._depths: dict[Value, int] = {}
        self._available: dict[Hashable, Value] = {}
        self._allocations: list[str] = []
        self._declarations: dict[str, str] = {}

    def module(self, signature: str) -> str:
        body = (*self._allocations, *self._scope.lines)
        return "\n".join(
            (f"define {signature} {{\nentry:", *body, "}", *self._declarations.values())
        )

    def depth(self, value: Value) -> int:
        """How many loops and branches lie around its definition."""
        return self._depths.get(value, 0)

    def pure(self, instruction: str, *operands: Value) -> Value:
        """The value of an instruction that reads no memory, and is safe on any operands."""
        if (value := self._available.get(instruction)) is None:
            depths, deepest = self._depths, 0
            for operand in operands:
                if (depth := depths.get(operand, 0)) > deepest:
                    deepest = depth
            home = self._scopes[self._scope.homes[deepest]]
            self._available[instruction] = value = f"%v{next(self._numbers)}"
            depths[value] = home.depth
            home.keys.append(instruction)
            home.lines.append(f"{value} = {instruction}")
        return value

    def here(self, instruction: str) -> Value:
        """The value of an instruction that must stay in its place."""
        value = f"%v{next(self._numbers)}"
        self._depths[value] = self._scope.depth
        self._scope.lines.append(f"{value} = {instruction}")
        return value

    def add(self, instruction: str) -> None:
        """An instruction without a value."""
        self._scope.lines.append(instruction)

    def recall(self, key: Hashable) -> Value | None:
        return self._available.get(key)

    def remember(self, key: Hashable, value: Value) -> None:
        """Lets `recall` give the value for as long as it is in scope."""
        self._available[key] = value
        self._scopes[self.depth(value)].keys.append(key)

    def allocate(self, type: str, alignment: int) -> Value:
        value = f"%v{next(self._numbers)}"
        self._allocations.append(f"{value} = alloca {type}, align {alignment}")
        return value

    def call(self, name: str, result: str, types: list[str], arguments: list[Value]) -> str:
        """The text of a call. The function is declared too."""
        if name not in self._declarations:
            self._declarations[name] = f'declare {result} @"{name}"({", ".join(types)})'
        typed = ", ".join([f"{type} {x}" for type, x in zip(types, arguments, strict=True)])
        return f'call {result} @"{name}"({typed})'

    @contextmanager
    def loop(self, begin: Value, end: Value, step: int, may_be_empty: bool) -> Iterator[Value]:
        """Gives the counter. `step` must divide the length."""
        number, before = next(self._numbers), self._block
        body, after = f"loop{number}", f"done{number}"
        counter, following = f"%i{number}", f"%next{number}"
        with self._nested(is_loop=True) as scope:
            self._block, self._depths[counter] = body, scope.depth
            yield counter
            self.add(f"{following} = add nsw i64 {counter}, {step}")
            self._branch(self.here(f"icmp ne i64 {following}, {end}"), body, after)
        if may_be_empty:
            self._branch(self.here(f"icmp slt i64 {begin}, {end}"), body, after)
        else:
            self.add(f"br label %{body}")
        phi = f"{counter} = phi i64 [{begin}, %{before}], [{following}, %{self._block}]"
        self._scope.lines += (f"{body}:", phi, *scope.lines)
        self._start(after)

    def branches(self, condition: Value) -> Iterator[bool]:
        """Yields True while the first branch is written, and then False for the second."""
        number, lines = next(self._numbers), []
        labels, after = (f"then{number}", f"else{number}"), f"join{number}"
        for is_taken, label in zip((True, False), labels, strict=True):
            with self._nested(is_loop=False) as scope:
                self._start(label)
                yield is_taken
                self.add(f"br label %{after}")
            lines += scope.lines
        self._branch(condition, *labels)
        self._scope.lines += lines
        self._start(after)

    @contextmanager
    def rarely(self, condition: Value) -> Iterator[None]:
        """What is written meanwhile runs only if the condition holds, and lies out of the way."""
        number = next(self._numbers)
        self.add(f"br i1 {condition}, label %rare{number}, label %usual{number}, !prof {_UNLIKELY}")
        with self._nested(is_loop=False) as scope:
            self._start(f"rare{number}")
            yield
            self.add(f"br label %usual{number}")
        self._scope.lines += scope.lines
        self._start(f"usual{number}")

    def return_unless(self, condition: Value, result: int) -> None:
        number = next(self._numbers)
        self.add(f"br i1 {condition}, label %holds{number}, label %fails{number}, !prof {_LIKELY}")
        self.add(f"fails{number}:\nret i64 {result}")
        self._start(f"holds{number}")

    def _branch(self, condition: Value, if_true: str, if_false: str) -> None:
        self.add(f"br i1 {condition}, label %{if_true}, label %{if_false}")

    def _start(self, label: str) -> None:
        self._block = label
        self.add(f"{label}:")

    @contextmanager
    def _nested(self, is_loop: bool) -> Iterator[_Scope]:
        parent = self._scope
        self._scope = scope = _Scope(parent.depth + 1, parent.homes if is_loop else parent.hoisted)
        self._scopes.append(scope)
        yield scope
        for key in scope.keys:
            del self._available[key]
        self._scopes.pop()
        self._scope = parent
