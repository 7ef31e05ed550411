"""The interface's list of names, held to that of the installed ONNX Runtime."""

import inspect
from importlib import import_module
from importlib.metadata import distributions

import onnx
import onnxruntime
import pytest
from onnxruntime.capi import _pybind_state as native

import glowpy
from glowpy import ort
from glowpy.ort import element_types
from glowpy.ort.installing import STAND_IN
from glowpy.ort.refusals import refusal

MODULES = [
    "",
    ".capi._pybind_state",
    ".capi.onnxruntime_pybind11_state",
    ".capi.build_and_package_info",
    ".backend",
]


def public(owner):
    """Without the standard modules that it imports, and what is left of its own start."""
    names = {name for name in dir(owner) if not name.startswith("_")}
    names -= {"import_capi_exception"}
    return {name for name in names if not inspect.ismodule(getattr(owner, name))}


def is_refused(name):
    return getattr(ort.capi._pybind_state, name) is refusal(name)


CLASSES = sorted(
    name
    for name in public(onnxruntime) - {"SessionIOBinding"}  # IOBinding's native half.
    if inspect.isclass(getattr(onnxruntime, name)) and not is_refused(name)
)


@pytest.mark.parametrize("module", MODULES)
def test_each_module_has_every_name(module):
    theirs, ours = (import_module(package + module) for package in ("onnxruntime", "glowpy.ort"))
    assert [name for name in public(theirs) if not hasattr(ours, name)] == []


def test_the_versions():
    (stand_in,) = distributions(path=[STAND_IN])
    assert ort.__version__ == stand_in.version == onnxruntime.__version__ != glowpy.__version__
    assert ort.get_all_providers() == onnxruntime.get_all_providers()


def test_glowpy_itself_has_the_names_too():
    for name in {*CLASSES, "get_device", "capi", "SparseTensor"}:
        assert getattr(glowpy, name) is getattr(ort, name)
    assert not hasattr(glowpy, "version") and not hasattr(ort, "quantization")


@pytest.mark.parametrize("name", CLASSES)
def test_each_class_has_every_member_with_the_same_parameters(name):
    theirs, ours = getattr(onnxruntime, name), getattr(ort, name)
    if hasattr(theirs, "__members__"):
        numbers = ({k: int(v) for k, v in each.__members__.items()} for each in (theirs, ours))
        assert next(numbers) == next(numbers)
        return
    samples = {
        "NodeArg": lambda: ours("x", "tensor(float)", []),
        "OrtEpDevice": ours,
        "OrtMemoryInfo": lambda: ours("Cpu", 0, 0, 0),
        "SessionOptions": ours,
    }
    sample = samples.get(name, lambda: ours)()
    assert [member for member in public(theirs) if not hasattr(sample, member)] == []
    for member in public(theirs):
        if inspect.isfunction(found := getattr(theirs, member)) or inspect.ismethod(found):
            wanted = parameters(found)
            assert parameters(getattr(ours, member))[: len(wanted)] == wanted, member


def parameters(function):
    return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_each_option_has_the_same_default(name):
    theirs, ours = getattr(onnxruntime, name)(), getattr(ort, name)()
    for option in public(theirs):
        if not callable(default := getattr(theirs, option)):
            assert str(getattr(ours, option)) == str(default), option


def test_each_exception_is_a_glow_error():
    classes = (getattr(native, name) for name in public(native))
    names = [c.__name__ for c in classes if inspect.isclass(c) and issubclass(c, Exception)]
    assert "Fail" in names
    for name in names:
        assert issubclass(getattr(ort.capi._pybind_state, name), glowpy.GlowError)


def test_what_is_refused_names_a_cure():
    for name in filter(is_refused, public(native)):
        with pytest.raises(glowpy.GlowError, match=name) as refused:
            getattr(ort.capi._pybind_state, name)()
        assert refused.value.hint
    with pytest.raises(glowpy.GlowError, match="feed a dense array"):
        ort.SparseTensor.sparse_coo_from_numpy([2], None, None, None)


def test_the_element_types_have_onnxs_numbers():
    for name, number in onnx.TensorProto.DataType.items():
        if 0 < number <= onnx.TensorProto.INT2:
            assert element_types.type_name(number) == f"tensor({name.lower()})"
            dtype = onnx.helper.tensor_dtype_to_np_dtype(number)
            assert element_types.number_of(dtype) == number
