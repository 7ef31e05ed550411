"""How compile time grows with a program's length: python -m benchmarks.scaling"""

import random
import time
from collections.abc import Callable

import glowpy
from glowpy import ir
from glowpy.compiler.allocator.search import Allocator

LENGTHS = (2_000, 20_000)
TYPE = ir.TensorType("float32", (8, 8))


def program(length: int, reach: int) -> ir.Function:
    """Each instruction reads the one before it, and another from up to `reach` further back."""
    choose = random.Random(0)
    function = ir.Function()
    b = ir.Builder(function)
    values = [b.input("x", TYPE)]
    for _ in range(length):
        dest, last, other = b.alloc_activation(TYPE), values[-1], choose.choice(values[-reach:])
        binary: list[Callable[..., object]] = [b.element_add, b.element_max, b.mat_mul]
        if choose.random() < 0.2:
            b.copy(dest, last)
        else:
            choose.choice(binary)(dest, last, other)
        values.append(dest)
    b.copy(b.output("y", TYPE), values[-1])
    for value in values[1:]:
        b.dealloc_activation(value)
    return function


def plan(length: int, reach: int) -> None:
    function = program(length, reach)
    function.verify()
    for ir_pass in ir.passes.DEFAULT:
        ir_pass(function)
    Allocator(function, {}).plan({})


def compile_whole(length: int, reach: int) -> None:
    glowpy.compile(program(length, reach), "interpreter")


def main() -> None:
    compile_whole(100, 8)
    for work in (plan, compile_whole):
        for label, reach in (("few live buffers", 8), ("many live buffers", max(LENGTHS))):
            seconds = []
            for length in LENGTHS:
                start = time.process_time()
                work(length, reach)
                seconds.append(time.process_time() - start)
            times = ", ".join(f"{n:,} in {s:.2f} s" for n, s in zip(LENGTHS, seconds, strict=True))
            print(f"{work.__name__}, {label}: {times} ({seconds[1] / seconds[0]:.1f} times)")


if __name__ == "__main__":
    main()
