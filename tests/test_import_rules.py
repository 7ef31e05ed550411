"""Imports point one way. Those inside functions and for type checkers count too."""

import ast
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "glowpy", ROOT / "instrgen", ROOT / "backends" / "glowpy_backends"]
PRODUCT = [package.name for package in PACKAGES]
LOOPS_MAY_USE = [
    "glowpy.errors",
    "glowpy.types.dims",
    "glowpy.support.names",
    "glowpy.codegen.linker.ENTRY",
]

# By package, its parts. Each imports only those before it, so there is no cycle among them.
LAYERS = {
    "glowpy": "errors support types codegen runtime ir graph compiler importer saving formats "
    "options loading model api dynamo subject bundles ort quantization training tools testing "
    "ray cli __main__",
    "glowpy.importer": "float_values shape_values widening builder decompositions staging "
    "onnx tflite torch backend",
    "glowpy_backends": "loops strided interpreter cpu",
    "glowpy_backends.cpu": "target instructions halves layout shapes decompositions vector_math "
    "bodies schedules passes limits backend checking",
}
# A package's front page offers its public names. These offer some of later layers.
FRONT_PAGES = ["glowpy.runtime.__init__", "glowpy.importer.__init__", "glowpy.importer.backend"]

# Each rule: the importers, those exempt, what they must not import, and what they still may.
RULES = {
    "only the ONNX importer knows onnx": (
        PRODUCT,
        ["glowpy.importer.onnx", "glowpy.importer.backend"],
        ["onnx"],
        [],
    ),
    "only the PyTorch importer knows torch": (
        PRODUCT,
        ["glowpy.importer.torch", "glowpy.ort.transformers.io_binding_helper"],  # It names dtypes.
        ["torch"],
        [],
    ),
    "only the TFLite importer knows its schema": (
        PRODUCT,
        ["glowpy.importer.tflite.schema", "glowpy.tools.peers"],
        ["ai_edge_litert", "flatbuffers"],
        [],
    ),
    "glowpy knows no back end or generator": (["glowpy"], [], ["glowpy_backends", "instrgen"], []),
    "loops knows no neural networks": (
        ["glowpy_backends.loops"],
        [],
        PRODUCT,
        ["glowpy_backends.loops", *LOOPS_MAY_USE],
    ),
    "no peer computes a result": (
        PRODUCT,
        ["glowpy.tools.peers"],
        ["onnxruntime", "openvino", "onnx.reference", "ai_edge_litert.interpreter"],
        [],
    ),
}


def imported_names(source, package):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                origin = resolve_name("." * level + (module or ""), package)
                yield from (f"{origin}.{alias.name}" for alias in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ):
                yield name


@cache
def all_imports():
    """Pairs of a module and a name that it imports."""
    pairs = []
    for package in PACKAGES:
        for path in package.rglob("*.py"):
            module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            names = imported_names(path.read_bytes(), module.rpartition(".")[0])
            pairs += [(module, name) for name in names]
    return pairs


def within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize(("importers", "exempt", "banned", "allowed"), RULES.values(), ids=RULES)
def test_rule(importers, exempt, banned, allowed):
    held = [
        (m, name) for m, name in all_imports() if within(m, importers) and not within(m, exempt)
    ]
    assert held
    assert [
        (m, name) for m, name in held if within(name, banned) and not within(name, allowed)
    ] == []


@pytest.mark.parametrize("package", LAYERS)
def test_layers_import_only_those_before_them(package):
    def part(name):
        return name.removeprefix(f"{package}.").partition(".")[0] if within(name, [package]) else ""

    order = LAYERS[package].split()
    imports = [(m, name) for m, name in all_imports() if part(m) not in ("", "__init__")]
    assert {part(module) for module, _ in imports} == set(order)
    assert [
        (module, name)
        for module, name in imports
        if module not in FRONT_PAGES
        and part(name) in order
        and order.index(part(name)) > order.index(part(module))
    ] == []


def test_every_form_of_import_is_seen():
    source = """
import a.b as c
from onnx import reference
def later():
    from ..graph import Graph
    from . import dims
    importlib.import_module("torch")
"""
    expected = {"a.b", "onnx.reference", "glowpy.graph.Graph", "glowpy.ir.dims", "torch"}
    assert set(imported_names(source, "glowpy.ir")) == expected
