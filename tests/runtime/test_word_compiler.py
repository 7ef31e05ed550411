"""The word compiler, with Python itself as the oracle."""

from itertools import product

import pytest

from glowpy.codegen.compilation import Compilation
from glowpy.codegen.linker import NativeCode
from glowpy.codegen.machines import host_machine
from glowpy.codegen.word_compiler import translate

LIMIT = 9


def arithmetic(a, b, c, d):
    """A docstring is no statement."""
    a, b = b, a
    a -= -c * LIMIT
    return a // (2 * d + 1) * 1000 + (a + b) % (2 * c - 1)


def comparisons(a, b, c, d):
    bits = (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * (a > b) + 32 * (a >= b)
    return bits + 64 * (c and d // c) + 1000 * (a and b and min(a, c) - max(b, d))


def sign(number):
    if number < 0:
        return -1
    if number:
        return 1
    return 0


def factorial(number):
    if number <= 0:
        return 1
    return number * factorial(number - 1)


def loops(a, b, c, d):
    total, last = 0, -1
    for last in range(a, b):
        b += 1  # The bounds were read once.
        for inner in range(c):
            if inner == d:
                break
            total += inner * sign(last)
    while True:
        if total > LIMIT:
            return total * 100 + last
        total += factorial(d)


@pytest.mark.parametrize("function", [arithmetic, comparisons, loops])
def test_compiled_words_behave_as_in_python(function):
    name = function.__name__
    code = NativeCode(Compilation(translate([function]), host_machine(), [name]).result())
    for arguments in product((-7, -1, 0, 2, 6), repeat=4):
        assert code.function(name)(*arguments) == function(*arguments), arguments


def with_a_fraction(a, b, c, d):
    return a * 0.5


def with_a_step(a, b, c, d):
    for number in range(a, b, c):
        d += number
    return d


def with_a_builtin(a, b, c, d):
    return abs(a)


@pytest.mark.parametrize("function", [with_a_fraction, with_a_step, with_a_builtin])
def test_what_it_does_not_know_is_refused(function):
    with pytest.raises(NotImplementedError, match="beyond the word compiler"):
        translate([function])
