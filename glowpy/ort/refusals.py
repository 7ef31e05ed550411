"""The names that belong to ONNX Runtime's own files, devices and native tools.

Libraries import and annotate with them, so they exist. Using one says what to do instead.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NoReturn

from glowpy.ort import errors

# By the start of a name: what it is for, and the cure.
_REASONS = {
    ("Adapter", "Lora"): (
        "reads ONNX Runtime's adapter files",
        "feed the adapter's weights as inputs, or merge them into the model",
    ),
    ("ModelCompiler", "OrtCompile", "OrtEpContext", "OrtExternal", "get_compat", "get_model_"): (
        "is for models that ONNX Runtime has compiled",
        "open the ONNX file with InferenceSession, which caches what it compiles",
    ),
    ("ModelPackage",): (
        "is for ONNX Runtime's model packages",
        "pass the ONNX file inside the package",
    ),
    ("Sparse", "OrtSparse"): ("is for sparse feeds", "feed a dense array"),
    ("quantize_", "pack_"): (
        "is native code of ONNX Runtime's quantizer",
        "quantize in a process without ort.install(); glowpy runs the file that it writes",
    ),
    ("",): (
        "concerns ONNX Runtime's own kernels and providers",
        "`glowpy info MODEL` tells what glowpy makes of a model",
    ),
}


def refuse(name: str) -> NoReturn:
    purpose, cure = next(reason for starts, reason in _REASONS.items() if name.startswith(starts))
    raise errors.NotImplemented(f"{name} {purpose}, which glowpy does not support", hint=cure)


class _Refused(type):
    def __call__(cls, *arguments: Any, **options: Any) -> NoReturn:
        refuse(cls.__name__)

    def __getattr__(cls, name: str) -> Any:
        """A member is refused in its turn, and so can be a parameter's default."""
        if name.startswith("_"):
            raise AttributeError(name)
        return refusal(f"{cls.__name__}.{name}")


@cache
def refusal(name: str) -> type:
    """Stands for a class or a function."""
    return _Refused(name, (), {})
