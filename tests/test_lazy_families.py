"""Operators and reference kernels outside the usual families are imported on first need."""

import subprocess
import sys
import textwrap


def run(script):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_other_families_add_nothing_to_the_usual_operators_and_instructions():
    added = run("""
        from glowpy.importer.onnx import operators, registry as importers
        from glowpy_backends.interpreter import kernels, registry

        usual = operators.register_usual() | kernels.register_usual()
        tables = importers._OPERATORS, registry._KERNELS, registry._EXPANSIONS

        def counts():
            return {key: [len(table.get(key, ())) for table in tables] for key in usual}

        before = counts()
        operators.register_all(), kernels.register_all()
        print(*(key for key, now in counts().items() if now != before[key]))
    """)
    assert added == []


def test_a_usual_model_imports_no_other_family_and_a_rare_one_finds_its_own(empty_cache):
    loaded = run("""
        import sys, glowpy
        from tests.importer.models import parse

        for node in ("Relu(x)", "Det(x)"):
            glowpy.compile(parse(f"(float[2, 2] x) => (y) {{ y = {node} }}"), "interpreter")
            rare = ("operators.linear_algebra", "kernels.linear_algebra")
            print(sum(name.endswith(rare) for name in sys.modules))
    """)
    assert loaded == ["0", "2"]


def test_what_a_user_registers_first_still_wins():
    answers = run("""
        import numpy as np, glowpy
        from glowpy.importer import imports
        from glowpy.ir import generated as ops
        from glowpy_backends.interpreter import expands, kernel
        from tests.importer.models import parse

        imports("Det", since=11)(lambda g, x: g.element_neg(x))

        @kernel(ops.ElementNeg)
        def tripled(dest, src):
            for i in range(dest.size):
                dest[i] = 3 * src[i]

        @expands(ops.Convolution)
        def constant(g, op):
            return g.splat(op.dest.type, value=7)

        for node in ("Det(x)", "Conv(x, x)"):
            text = f"(float[1, 1, 1, 1] x) => (y) {{ y = {node} }}"
            model = glowpy.compile(parse(text), "interpreter")
            print(model.run({"x": np.full((1, 1, 1, 1), 2, np.float32)})["y"].item())
    """)
    assert answers == ["6.0", "7.0"]
