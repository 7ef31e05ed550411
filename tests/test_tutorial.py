"""docs/tutorial.md, followed to the letter in an empty folder."""

import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from tests.test_extending import EXAMPLES, python

TUTORIAL = (EXAMPLES.parent / "docs" / "tutorial.md").read_text()


def test_the_tutorial(tmp_path):
    shutil.copy(EXAMPLES / "selective_scan" / "mamba.onnx", tmp_path)
    for text, name in re.findall(r"^```(?:py|yaml)\n(# (\S+).*?)^```", TUTORIAL, re.S | re.M):
        with (tmp_path / name).open("a") as file:
            file.write(text)
    (command,) = re.findall(r"^instrgen .*", TUTORIAL, re.M)
    python("-m", *shlex.split(command), cwd=tmp_path)
    assert "cpu 2" in python("main.py", cwd=tmp_path)
    if not shutil.which("cc"):
        pytest.skip("the bundle was written, but there is no C compiler to link it")
    (command,) = re.findall(r"^cc .*", TUTORIAL, re.M)
    subprocess.run(command, shell=True, check=True, cwd=tmp_path)
    got, expected = (np.load(tmp_path / name) for name in ("outputs/0.npy", "expected.npy"))
    np.testing.assert_allclose(got, expected, atol=1e-5)
