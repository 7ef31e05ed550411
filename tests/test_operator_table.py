"""The table of benchmarks/operators leaves no operator out."""

from benchmarks.operators.rows import FAMILIES, WITHOUT_A_ROW
from glowpy.importer.onnx.registry import supported_operators

CASES = [case for rows in FAMILIES.values() for case in rows.values()]


def test_every_operator_has_a_row_or_a_reason():
    timed = {case.operator for case in CASES}
    assert set(supported_operators()) - timed == set(WITHOUT_A_ROW)


def test_no_two_rows_share_a_name():
    assert len({name for rows in FAMILIES.values() for name in rows}) == len(CASES)
