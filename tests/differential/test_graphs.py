"""One random graph of each kind. `python -m tests.differential` runs many."""

import pytest

from glowpy.ir.generated import Tanh
from glowpy_backends.cpu import bodies
from tests.differential.judging import answers, fault
from tests.differential.motifs import MOTIFS, draw
from tests.differential.shrinking import shrink
from tests.differential.sketch import Case
from tests.importer.models import noise, parse


@pytest.mark.parametrize("motif", MOTIFS)
def test_cpu_agrees_with_onnx_runtime(checked, motif):
    drawn = (draw(seed, [motif]) for seed in (1, 2, 3))
    case = next(each for each in drawn if any(answers(each)))  # The oracle refuses a few graphs.
    assert fault(case, ["cpu"]) is None


def test_a_planted_fault_is_found_and_shrunk_to_its_node(monkeypatch):
    monkeypatch.setitem(bodies._BODIES, Tanh, lambda op, x: x)
    model = parse(
        """(float[n, 3] x) => (float[n, 3] y, float[n, 3] a) {
            a = Neg(x) b = Add(a, x) c = Sub(b, a) d = Tanh(c) y = Mul(d, a)
        }"""
    )
    case = Case(model, [{"x": noise(rows, 3)} for rows in (0, 2, 5)])
    small = shrink(case, lambda smaller: fault(smaller, ["cpu"]))
    assert [node.op_type for node in small.model.graph.node] == ["Tanh"]
    assert len(small.calls) == 1
