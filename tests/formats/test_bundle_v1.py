from pathlib import Path

import glowpy
from tests.bundles.toolchains import call, tool
from tests.importer.models import parse


def test_a_program_against_the_first_interface_builds_and_runs(tmp_path):
    model = parse("(float[n] x) => (float[n] y) { y = Add(x, x) }")
    compiler, source = tool("cc"), Path(__file__).with_name("bundle_v1.c")
    glowpy.bundle(model, tmp_path, embed_weights=True)
    call(compiler, "-Wall", "-Werror", "-I.", source, "net.o", "-pthread", cwd=tmp_path)
    assert call(tmp_path / "a.out").stdout == "x 1 -1 4: 2 4 6"
