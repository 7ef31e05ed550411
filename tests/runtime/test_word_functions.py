"""Binding computes each function on words as Python does, or a guard could hold in only one."""

import itertools
import math

import pytest

from glowpy.codegen.kernel_cache import cached_code
from glowpy.codegen.machines import host_machine
from glowpy.codegen.word_compiler import translate
from glowpy.runtime.word_functions import call_function
from glowpy.types.words import FUNCTIONS, word_of

MAGNITUDES = (0.0, 1e-45, 0.5, 0.7, 1.0, 2.5, 3.5, 700.1, 2.0**24 + 1, 2.0**62, 1e300, math.inf)
OPERANDS = {
    float: [word_of(x * sign) for x in (*MAGNITUDES, math.nan) for sign in (1, -1)],
    int: [0, 1, 2**24 + 1, 0x3F333333, 0xFFC00000, 2**53 + 1, 2**62 - 1, 2**62, 2**63 - 1],
}


def call(number: int, x: int, y: int, _: int) -> int:
    return call_function(number, x, y)


@pytest.fixture(scope="module")
def code():
    text = translate([call])
    return cached_code(text, lambda: text, host_machine(), ["call"], is_optimised=True).linked()


@pytest.mark.parametrize(("number", "name"), list(enumerate(FUNCTIONS)))
def test_compiled_code_agrees(code, number, name):
    function, compiled = FUNCTIONS[name], code.function("call")
    for words in itertools.product(*(OPERANDS[taken] for taken in function.takes)):
        result = function(*words)
        assert compiled(number, *(*words, 0)[:2], 0) == result, words
        assert result >= 0 or min(words) < 0 or not function.keeps_sign
