"""IR text that names namespaces, and the mnemonics that need none."""

import hashlib
from pathlib import Path

from glowpy.formats import open_model
from glowpy.ir.bare_mnemonics import BARE_MNEMONICS
from glowpy.ir.generated import Relu, Tanh
from tests.formats.module_v1 import KeptBlend


def test_the_sample_finds_its_module_inside_a_package():
    function = open_model(Path(__file__).with_name("qualified_v2.ir")).read()
    function.verify()
    assert [type(op) for op in function] == [KeptBlend, Relu, Tanh]


def test_the_bare_mnemonics_stay_those_of_release_1():
    """One more would take over the instruction of that name in users' files."""
    digest = hashlib.sha256(" ".join(sorted(BARE_MNEMONICS)).encode()).hexdigest()
    assert (len(BARE_MNEMONICS), digest[:16]) == (206, "7b6126c2b0932a93")
