"""The examples that extend glowpy, each in a process of its own, as a user would run it."""

import re
import shutil
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def script(text, cwd):
    return python("-c", textwrap.dedent(text), cwd=cwd)


def generated_example(tmp_path):
    folder = shutil.copytree(EXAMPLES / "custom_instruction", tmp_path / "example")
    python("-m", "instrgen", "my_ops.yaml", "--out", "my_ops.py", cwd=folder)
    return folder


def test_a_user_s_instruction_imports_runs_and_fuses(tmp_path):
    printed = python("snake.py", cwd=generated_example(tmp_path))
    x = np.linspace(-1, 1, 4)
    assert printed.count(str((x + np.sin(2 * x) ** 2 / 2).round(4)[None])) == 2
    assert "snake out %y, %product alpha=2.0" in printed
    assert "= snake %0 alpha=2.0}" in printed


def test_without_a_body_it_verifies_parses_and_runs_in_place_in_a_cpu_plan(tmp_path):
    script(
        """
        import numpy as np, pytest, glowpy, my_ops
        from glowpy import ir
        from glowpy_backends.interpreter import kernel

        f = ir.Function()
        b = ir.Builder(f)
        x = b.input("x", ir.TensorType("float32", (4, 16)))
        t, u = b.alloc_activation(x.type), b.alloc_activation(x.type)
        b.relu(t, x)
        op = b.snake(u, t, alpha=3)
        b.element_neg(b.output("y", x.type), u)
        b.dealloc_activation(t)
        b.dealloc_activation(u)
        assert str(ir.parse(str(f))) == str(f) and ir.INSTRUCTIONS["Snake"] is my_ops.Snake
        with pytest.raises(glowpy.GlowError, match="shape"):
            op.clone(src=ir.Value("v", x.type.with_shape((5, 16)))).verify()
        with pytest.raises(glowpy.GlowError, match="no kernel for this Snake"):
            glowpy.compile(f)

        @kernel(my_ops.Snake)
        def scaled(dest, src, alpha):
            dest[:] = src * alpha

        model = glowpy.compile(f)
        assert model.memory_plan.size == 256
        assert (model.run({"x": np.ones((4, 16), np.float32)})["y"] == -3).all()
        """,
        cwd=generated_example(tmp_path),
    )


def test_the_guide_s_instruction_that_changes_the_shape(tmp_path):
    guide = (EXAMPLES.parent / "docs" / "extending.md").read_text()
    for text, name in re.findall(r"```\w+\n(# (spread[\w.]+).*?)```", guide, re.DOTALL):
        (tmp_path / name).write_text(text)
    python("-m", "instrgen", "spread_ops.yaml", "--out", "spread_ops.py", cwd=tmp_path)
    script(
        """
        import onnx.parser, pytest, glowpy, spread
        from glowpy_backends import interpreter

        source = onnx.parser.parse_model('''
            <ir_version: 8, opset_import: ["": 17, "com.example": 1]>
            g (float[b, n] x) => (float[b, m] y) { y = com.example.WindowSpread<windowSize=3>(x) }
        ''')
        for backend in ("interpreter", "cpu"):
            model = glowpy.compile(source, backend)
            assert model.run({"x": [[1, 4, 2, 9, 0, 5]]})["y"].tolist() == [[3, 9]]
            with pytest.raises(glowpy.GlowError, match="Width must divide.*n = 2"):
                model.run({"x": [[1, 4]]})

        with pytest.raises(glowpy.GlowError, match="no view"):
            interpreter.kernel(spread.WindowSpread, view="rows")
        with pytest.raises(glowpy.GlowError, match="does not write Dest"):
            interpreter.kernel(spread.WindowSpread)(lambda src, width: src[::width])
        interpreter.kernel(spread.WindowSpread)(spread.spread)
        with pytest.raises(glowpy.GlowError, match=r"src: read-only float32\\[:\\], .* view="):
            glowpy.compile(source)
        """,
        cwd=tmp_path,
    )


def install(folder, group, name, target):
    """Leaves in the folder what installing a package with this entry point would."""
    (metadata := folder / f"{name}-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")


def test_the_commands_see_a_user_s_operator(tmp_path):
    folder = generated_example(tmp_path)
    source = re.search('MODEL = """(.*?)"""', (folder / "snake.py").read_text(), re.DOTALL)[1]
    onnx.save(onnx.parser.parse_model(source), tmp_path / "layer.onnx")
    fused = "= snake %0 alpha=2.0}"
    command = ["-m", "glowpy", "ir", tmp_path / "layer.onnx"]
    assert fused in python(*command, "--import", "example/snake.py", cwd=tmp_path)
    install(folder, "glowpy.instructions", "snake", "snake")
    assert fused in python(*command, cwd=folder)


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("absent", "No module named 'absent'"),
        ("absent.py", "no such file"),
        ("broken.py", "broken.py, line 2"),
        ("json.py", "already called json"),
    ],
)
def test_an_import_that_fails(name, problem, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for file in ("broken.py", "json.py"):
        Path(file).write_text("x = 0\n1 / x\n")
    status, _, remarks = command(f"info model.onnx --import {name}")
    assert status == 1 and problem in remarks


def test_a_third_party_s_back_end_is_found_by_its_entry_point(tmp_path):
    folder = shutil.copytree(EXAMPLES / "numpy_backend", tmp_path / "site")
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    ((name, target),) = project["entry-points"]["glowpy.backends"].items()
    install(folder, "glowpy.backends", name, target)
    printed = script(
        """
        import numpy as np, glowpy
        from glowpy import graph, ir

        g = graph.Builder(graph.Graph())
        x = g.input("x", ir.TensorType("float32", ("n", "n")))
        g.output("y", g.relu(g.mat_mul(x, x)))
        calls, matmul = [], np.matmul
        np.matmul = lambda *arrays, out: calls.append(matmul(*arrays, out=out))
        y = glowpy.compile(g.graph, "numpy").run({"x": [[1, -2], [3, 4]]})["y"]
        print(len(calls), y.tolist())
        """,
        cwd=folder,
    )
    assert printed == "1 [[0.0, 0.0], [15.0, 10.0]]\n"
