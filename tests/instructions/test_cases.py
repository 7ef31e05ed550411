"""Every row of every table: its answers, its text form, and what the verifier refuses of it."""

import pytest

import glowpy
from glowpy import ir
from glowpy.testing.harness import Sample, all_cases
from tests.instructions import cpu_cases

CASES = [*all_cases(), *cpu_cases.CASES]
# These have no result that an oracle could give, and have tests of their own.
TESTED_ELSEWHERE = {
    "AllocActivation": "tests/ir/test_verifier.py",
    "DeallocActivation": "tests/ir/test_verifier.py",
    "TensorView": "tests/ir/test_verifier.py",
    "Touch": "tests/ir/test_verifier.py",
    "DebugPrint": "tests/instructions/test_debugging.py",
    "TraceEvent": "tests/instructions/test_debugging.py",
    "Instrument": "tests/instructions/test_debugging.py",
    "ExternalFunctionCall": "tests/instructions/test_debugging.py",
    "CheckFinite": "tests/cpu/test_backward.py",
    "CheckLabels": "tests/training/test_trainer.py",
}


every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
every_sample = pytest.mark.parametrize(
    ("case", "kind"),
    [pytest.param(case, kind, id=f"{case.name}-{kind}") for case in CASES for kind in case.kinds],
)


def test_every_instruction_has_a_row():
    shipped = {name for name, op in ir.INSTRUCTIONS.items() if op.__module__.startswith("glowpy")}
    assert shipped == {case.op for case in CASES} | set(TESTED_ELSEWHERE)


@every_sample
def test_matches_its_oracle(case, kind):
    sample = Sample(case, kind)
    for backend in ("interpreter", "cpu"):
        sample.check(glowpy.compile(sample.function(), backend, threads=2).run(sample.feeds))


@every_sample
def test_text_round_trips(case, kind):
    text = str(Sample(case, kind).function())
    parsed = ir.parse(text)
    parsed.verify()
    assert str(parsed) == text


def operands_of(sample, but):
    return [name for name in {**sample.inputs, **sample.answers} if name not in but]


@every_case
def test_a_wrong_shape_is_refused(case):
    sample = Sample(case, case.kinds[0])
    for name in operands_of(sample, but=case.free_shapes):
        altered = {name: lambda type: type.with_shape((7, *(size + 1 for size in type.shape)))}
        with pytest.raises(glowpy.GlowError):
            sample.function(altered).verify()
            pytest.fail(f"{name} took another shape")


@every_case
def test_a_wrong_kind_is_refused(case):
    sample = Sample(case, case.kinds[0])
    for name in operands_of(sample, but=case.free_kinds):
        with pytest.raises(glowpy.GlowError):
            sample.function({name: lambda type: type.with_kind("complex64")}).verify()
            pytest.fail(f"{name} took another kind")
