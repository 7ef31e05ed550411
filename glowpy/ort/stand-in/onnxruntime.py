"""What `import onnxruntime` finds in a process that has inherited this folder in its path."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

del sys.modules[__name__]
if find_spec("glowpy"):
    import_module("glowpy.ort").install()
else:  # The Python of another environment keeps whatever ONNX Runtime it has.
    folder = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    import_module(__name__)
