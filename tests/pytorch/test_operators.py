import inspect
from functools import cache

import pytest
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.functional_tensor import FunctionalTensorMode, dispatch_functionalize
from torch.fx.experimental.proxy_tensor import make_fx

import glowpy
from glowpy.importer.torch.builder import name_of
from glowpy.importer.torch.decomposing import decompositions, keeping_composites, overloads
from glowpy.importer.torch.partitioning import partition
from glowpy.importer.torch.registry import OPERATORS
from tests.pytorch.rows import ROWS, Random


def arguments_of(name):
    generator = torch.Generator().manual_seed(0)
    defaults = (each.default for each in inspect.signature(ROWS[name]).parameters.values())
    return [x.draw(generator) if isinstance(x, Random) else x for x in defaults]


def trace(function, arguments, mode="fake"):
    """As `torch.compile` would, but several times sooner."""
    functional = dispatch_functionalize(lambda *given: function(*given), FunctionalTensorMode())
    with torch.no_grad(), keeping_composites(), enable_python_dispatcher():
        module = make_fx(functional, decompositions(), mode)(*arguments)
    module.graph.eliminate_dead_code()
    return module


@cache
def traced(name):
    return trace(ROWS[name], arguments_of(name))


def prepare(graph, threads):
    model = glowpy.compile(graph, threads=1)
    return lambda feeds, into: model.run(feeds)


def check(module, function, arguments):
    compiled, failures = partition(module, (), prepare)
    assert [str(error) for error in failures.values()] == []
    torch.testing.assert_close(compiled(*arguments), function(*arguments), equal_nan=True)


@pytest.mark.filterwarnings("ignore:The reduce argument of torch.scatter")
@pytest.mark.parametrize("name", ROWS)
def test_row_matches_eager(name):
    check(traced(name), ROWS[name], arguments_of(name))


def test_every_operator_has_a_row():
    nodes = (node for name in ROWS for node in traced(name).graph.nodes)
    reached = {OPERATORS[name].name for name in map(name_of, nodes) if name in OPERATORS}
    # Those outside ATen need a capture, and random ones an exported program. Other tests have them.
    names = {each.name for each in OPERATORS.values() if "::" not in each.name}
    random = {"rand", "rand_like", "randn", "randn_like", "randperm", "native_dropout"}
    assert names - reached == random


def test_the_core_set_is_imported_or_decomposed():
    names = (name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names())
    every = overloads(f"aten.{n}{'' if '.' in n else '.default'}" for n in names if ":" not in n)
    core = (each for each in every if torch.Tag.core in each.tags)
    lacking = {
        each.overloadpacket.__name__
        for each in core
        if str(each) not in OPERATORS and each not in decompositions()
        if not each.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
        if not each._schema.is_mutable
    }
    depend_on_data = {"nonzero", "_local_scalar_dense"}
    assert {name for name in lacking if "backward" not in name} == depend_on_data
