import copy
import gc
import math
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from glowpy import GlowError, ir
from glowpy.ir import ElemKind, TensorType, symbol
from glowpy.ir.scalars import to_element
from glowpy.support.names import Names
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.kinds import KIND_SETS
from glowpy.types.ports import AnyRank, OptionalOf, SequenceOf

n = symbol("n")


def test_sizes_follow_from_the_shape():
    type = TensorType("float16", ["n", np.int64(3), 2])
    assert (type.shape, type.rank, type.is_static) == ((n, 3, 2), 3, False)
    assert (type.size, type.nbytes, type.strides) == (6 * n, 12 * n, (6, 2, 1))
    assert type.shape_at({"n": 5}) == (5, 3, 2)
    assert (TensorType("bool", ()).size, TensorType("bool", (n, 0)).size) == (1, 0)


def test_types_are_values():
    assert len({TensorType("f32", ["n"]), TensorType(np.float32, (n,))}) == 1
    assert TensorType("i8q", (), 0.1) == TensorType("i8q", (), np.float32(0.1))
    assert TensorType("i8q", (), 0.1) != TensorType("i8q", (), 0.1, 1)


def test_quantization_stays_with_the_kind():
    type = TensorType("int8q", (2,), 0.5, -3)
    assert str(type.with_shape((1, n))) == "i8q[0.5, -3]<1x(n)>"
    assert str(type.with_kind("float32")) == "f32<2>"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("flaot32", ()), "did you mean 'float32'"),
        ((object, ()), "unknown element kind"),
        (("f32", 3), "a shape is a sequence"),
        (("f32", "nm"), "a shape is a sequence"),
        (("f32", (2, -1)), "negative dimension"),
        (("f32", (2.0,)), "not a dimension"),
        (("f32", (None,)), "not a dimension"),
        (("f32", (True,)), "not a dimension"),
        (("f32", (), 0.5), "not quantized"),
        (("i8q", ()), "scale"),
        *((("i8q", (), scale), "scale") for scale in (0, -1, math.nan, 1e39, 1e-50, "1")),
        *((("i8q", (), 1, offset), "offset") for offset in (0.5, 2**31)),
    ],
)
def test_a_bad_type_is_refused(arguments, message):
    with pytest.raises(GlowError, match=message):
        TensorType(*arguments)


@pytest.mark.parametrize("kind", ElemKind, ids=str)
def test_a_kind_is_found_by_each_of_its_names(kind):
    for name in filter(None, (str(kind), kind.text, kind.glow_name)):
        assert ElemKind.of(name) is kind
        assert KIND_SETS[name] == {kind}
    assert kind in KIND_SETS[kind.group]
    assert (ElemKind.of(kind.dtype) is kind) == (not kind.is_quantized and not kind.is_fused)


@pytest.mark.parametrize(
    ("number", "type", "element"),
    [
        (-2.9, ("int8",), -2),
        (128, ("int8",), None),
        (math.nan, ("int32",), None),
        (2**64 - 1, ("uint64",), 2**64 - 1),
        (0.25, ("bool",), True),
        (1e6, ("float16",), math.inf),
        (1.25, ("int8q", 0.5, 1), 3),
        (-math.inf, ("int8q", 0.5, 1), -128),
        (math.nan, ("int8q", 0.5, 1), 1),
        (0, ("u8fused",), None),
    ],
)
def test_a_number_as_an_element(number, type, element):
    kind, *quantization = type
    assert to_element(number, TensorType(kind, (), *quantization)) == element


def test_fresh_names_avoid_all_earlier_ones():
    names = Names()
    wanted = ["t", "t.1", "t", "t", "t.1"]
    assert [names.fresh(name) for name in wanted] == ["t", "t.1", "t.2", "t.3", "t.1.1"]


def immutables():
    size = dims.minimum(n, 8) * symbol('a "b"') + n // 3
    tensor = TensorType("i8q", (size, 2), 0.5, 3)
    ports = [AnyRank(ElemKind.BOOL), SequenceOf(tensor), OptionalOf(tensor)]
    return [size, tensor, Condition(size, "<=", 9), *ports]


def test_equal_types_are_equal_however_they_were_made():
    made = immutables()
    assert len(set(made)) == len(made)
    assert made == immutables() == copy.deepcopy(made)
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert pickle.loads(pickle.dumps(made, protocol)) == made


@pytest.mark.parametrize("item", immutables(), ids=lambda item: type(item).__name__)
def test_types_do_not_change(item):
    field = item.__match_args__[0]
    with pytest.raises(AttributeError):
        setattr(item, field, None)
    with pytest.raises(AttributeError):
        delattr(item, field)


def test_a_pickle_holds_only_the_fields_and_loads_without_slow_imports():
    type = SequenceOf(TensorType("f32", (n // 2 + symbol("x.count"), 3)))
    fresh = pickle.dumps(type)
    assert repr(type) == 'SequenceOf(element=f32<("x.count" + (n // 2))x3>)'
    assert pickle.dumps(type) == fresh
    script = """if True:
        import pickle, sys, numpy
        before = set(sys.modules)
        print(pickle.load(sys.stdin.buffer))
        assert not {"dataclasses", "json", "numpy.typing", "difflib"} & (set(sys.modules) - before)
    """
    done = subprocess.run([sys.executable, "-c", script], input=fresh, capture_output=True)
    assert (done.stdout.decode().strip(), done.returncode) == (str(type), 0)


@pytest.mark.parametrize("size", [True, 1.0])
def test_what_merely_equals_a_known_shape_is_still_refused(size):
    known = TensorType("f32", (1,))
    with pytest.raises(GlowError, match="is not a dimension"):
        known.with_shape((size,))


def test_an_unused_type_is_freed_in_time_and_one_in_use_stays_equal():
    kept, dropped = TensorType("f32", (123457, 2)), weakref.ref(TensorType("f32", (123457, 3)))
    for size in range(20_000):
        TensorType("f32", (size,))
    gc.collect()
    assert dropped() is None
    assert TensorType("f32", (123457, 2)) == kept


def test_threads_agree_on_their_types():
    def make(_):
        return [TensorType("f32", (n + size, size)) for size in range(3000)]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(make, range(4))
    assert others == [first] * 3


def test_arithmetic_in_a_name_is_a_symbol_with_a_warning(recwarn):
    TensorType("float32", ("batch-size", "x.0", ir.symbol("n+1")))
    assert not recwarn
    with pytest.warns(UserWarning, match=r'write 2\*ir.symbol\("n"\)\+1') as caught:
        assert TensorType("float32", ("2*n+1",)).shape == (ir.symbol("2*n+1"),)
    assert caught[0].filename == __file__
