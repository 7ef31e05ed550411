"""`ort.install()` and `python -m glowpy.ort`, each in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import onnx
import onnxruntime
import pytest

from glowpy.ort.installing import STAND_IN
from tests.importer.models import noise, parse

ROOT = Path(__file__).parents[2]
LIBRARY = """
    import importlib.metadata, importlib.util, inspect
    assert importlib.util.find_spec("onnxruntime")
    assert importlib.metadata.version("onnxruntime") == "1.32.0"
    import onnxruntime.capi.onnxruntime_pybind11_state as state
    import onnxruntime, glowpy.ort
    from onnxruntime.capi import _pybind_state
    from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
    assert onnxruntime is glowpy.ort and inspect.getsourcefile(onnxruntime)
    assert InferenceSession is glowpy.InferenceSession
    assert state is glowpy.ort.capi.onnxruntime_pybind11_state and _pybind_state.Fail is state.Fail
    assert state.__spec__.name == state.__name__
    assert importlib.util.find_spec("onnxruntime.training") is None
"""
INSTALL = "from glowpy import ort; ort.install(); ort.install()\n"


@pytest.fixture
def python(tmp_path):
    def run(*arguments, script="", prelude="", path=(), status=0):
        (tmp_path / "script.py").write_text(prelude + textwrap.dedent(script))
        folders = os.pathsep.join(map(str, (ROOT, ROOT / "backends", *path)))
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": folders},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def test_where_onnx_runtime_is_not_installed(python, tmp_path):
    (packages := tmp_path / "packages").mkdir()
    for entry in Path(onnxruntime.__file__).parents[1].iterdir():
        if not entry.name.startswith("onnxruntime"):
            (packages / entry.name).symlink_to(entry)
    absent = "import importlib.util; assert not importlib.util.find_spec('onnxruntime')\n"
    script = f"""{LIBRARY}
    import numpy as np
    from onnxruntime.backend import prepare
    from onnxruntime.transformers.io_binding_helper import TypeHelper
    assert TypeHelper.ort_type_to_numpy_type("tensor(double)") is np.float64
    assert not hasattr(onnxruntime, "quantization")
    """
    python("-S", "script.py", script=script, prelude=absent + INSTALL, path=[packages])


def test_its_tools_run_on_glowpy(python, tmp_path):
    model = parse("(float[2,8] x) => (float[2,4] y) { y = MatMul(x, w) }", w=noise(8, 4))
    onnx.save(model, tmp_path / "m.onnx")
    script = f"""{LIBRARY}
    import sys
    import numpy as np
    from onnxruntime import quantization
    from glowpy.tools.peers import installed_peers

    class Reader(quantization.CalibrationDataReader):
        batches = [{{"x": np.ones((2, 8), np.float32)}}]
        def get_next(self):
            return self.batches.pop() if self.batches else None

    quantization.quantize_static("m.onnx", "q.onnx", Reader())
    files = [getattr(module, "__file__", None) or "" for module in list(sys.modules.values())]
    assert not [file for file in files if "onnxruntime" in file and not file.endswith(".py")]
    assert "onnxruntime" not in installed_peers()
    """
    python("script.py", script=script, prelude=INSTALL)
    assert "QuantizeLinear" in [node.op_type for node in onnx.load(tmp_path / "q.onnx").graph.node]


def test_children_of_multiprocessing_follow(python):
    script = """
    import multiprocessing

    def engine():
        import onnxruntime
        return onnxruntime.__name__

    if __name__ == "__main__":
        from glowpy import ort
        ort.install()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(engine))
    """
    assert python("script.py", script=script).stdout == "glowpy.ort\n"


@pytest.mark.parametrize("words", ["-B -m glowpy.ort script.py", "-Bm glowpy.ort -m script"])
def test_the_command_runs_a_program_and_its_children(python, words):
    script = f"""{LIBRARY}
    import subprocess, sys
    subprocess.run([sys.executable, "-c", "import onnxruntime; print(onnxruntime.__name__)"])
    print(__name__, sys.argv[1:], sys.flags.dont_write_bytecode)
    sys.exit(3)
    """
    done = python(*words.split(), "-m", "a b", script=script, status=3)
    assert done.stdout == "glowpy.ort\n__main__ ['-m', 'a b'] 1\n"


def test_the_command_without_a_program_gives_its_usage(python):
    assert python("-m", "glowpy.ort", status=2).stderr.startswith("usage:")


def test_installing_late_warns(python):
    script = "import onnxruntime; assert onnxruntime is ort"
    done = python("script.py", script=script, prelude=f"import onnxruntime\n{INSTALL}")
    assert done.stderr.count("was imported before ort.install()") == 1


def test_a_child_without_glowpy_keeps_its_own_onnx_runtime(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("print('its own')")
    environment = os.environ | {"PYTHONPATH": f"{STAND_IN}{os.pathsep}{tmp_path}"}
    command = [sys.executable, "-S", "-P", "-c", "import onnxruntime"]
    assert subprocess.check_output(command, env=environment, text=True) == "its own\n"
