import cProfile
import itertools
import pstats
import random
import re

import numpy as np
import pytest

import glowpy
from glowpy import GlowError, ir
from glowpy.ir.generated import ElementNeg, Splat
from glowpy.types import dims

DECLARATIONS = """
%x = input f32<4>
%v = input f32<(n)>
%w = input f32<(m)>
%c = constant f32<4> [1, 2, 3, 4]
%s = state f32<4> [0, 0, 0, 0]
"""


def function(statements, declarations=DECLARATIONS):
    """Statements are set apart by `|`. `alloc %t 4` and `view %a %t 2 at 1` are for f32 vectors."""
    text = re.sub(r"alloc (%\w+) (\S+)", r"\1 = alloc_activation ty=f32<(\2)>", statements)
    view = r"\1 = tensor_view \2 ty=f32<(\3)> offsets=[\4]"
    text = re.sub(r"view (%\w+) (%\w+) (\S+) at (\S+)", view, text)
    text = text.replace("free ", "dealloc_activation ").replace("|", "\n")
    return ir.parse(f"function f {{\n{declarations}\n{text}\n}}")


def filled(size, *pieces):
    """An output %y, of which pieces given as `size at offset` are written."""
    writes = (f"view %p{i} %y {piece} | splat %p{i} value={i}" for i, piece in enumerate(pieces))
    return " | ".join([f"%y = output f32<({size})>", *writes])


REFUSED = [
    # The statements, the place that the error quotes, and the problem.
    ("alloc %t 4 | relu %s, %t", "relu out %s, %t", "%t is read before it is written"),
    ("alloc %t 4 | relu %t, %t", "relu out %t, %t", "read before"),
    ("alloc %t 4 | insert_tensor %t, %x offsets=[0]", "insert_tensor", "read before"),
    ("alloc %t n//2 | relu %t, %t", "relu", "read before"),
    (filled(4, "3 at 0") + " | relu %s, %y", "relu", "read before"),
    (filled(4, "1 at 0", "2 at 2") + " | relu %s, %y", "relu", "read before"),
    (filled("2*n", "n at 0") + " | relu %y, %y", "relu", "read before"),
    (filled(4), "function f", "the output %y is not written"),
    (filled(4, "3 at 1"), "function f", "not written"),
    (filled("n+m", "n at 0"), "function f", "not written"),
    (filled("3*n", "n at 0", "n at 2*n"), "function f", "not written"),
    ("alloc %t 4 | touch %t | free %t | relu %s, %t", "relu", "already been deallocated"),
    ("alloc %t 4 | view %a %t 4 at 0 | free %t | relu %a, %x", "relu", "%t has already been"),
    ("alloc %t 4 | free %t | view %a %t 4 at 0", "%a = tensor_view", "already been"),
    ("alloc %t 4 | free %t | free %t", "dealloc_activation out %t", "already been"),
    ("alloc %t 4", "%t = alloc_activation", "never deallocated"),
    ("alloc %t 4 | view %a %t 4 at 0 | free %a", "dealloc_activation", "not an allocation"),
    ("free %x", "dealloc_activation", "not an allocation"),
    ("relu %x, %c", "relu", "writes to the input %x"),
    ("touch %c", "touch", "writes to the constant %c"),
    ("insert_tensor %c, %x offsets=[0]", "insert_tensor", "writes to the constant"),
    ("view %a %c 2 at 1 | view %b %a 1 at 1 | touch %b", "touch", "writes to the constant %c"),
    ("view %a %x 5 at 0", "%a = tensor_view", "outside %x"),
    ("view %a %x 2 at 3", "%a = tensor_view", "outside %x"),
    ("view %a %x 2 at -1", "%a = tensor_view", "negative"),
    ("view %a %x 2 at 0 | view %b %a 2 at 1", "%b = tensor_view", "outside %a"),
    ("view %a %v n at 1", "%a = tensor_view", "outside %v"),
    ("view %a %x 2 at 0,0", "%a = tensor_view", "Offsets needs 1 entries"),
    ("%a = tensor_view %x ty=f64<4>", "%a = tensor_view", "element kind"),
    ("transpose %s, %s shuffle=[0]", "transpose", "Dest (%s) overlaps Src (%s)"),
    ("insert_tensor %s, %s offsets=[0]", "insert_tensor", "overlaps"),
    ("view %a %s 3 at 0 | view %b %s 3 at 1 | relu %a, %b", "relu", "overlaps"),
    (filled("n//2", "n//2 at 0") + " | transpose %y, %y shuffle=[0]", "transpose", "overlaps"),
    (filled("3*n", "2*n at 0", "2*n at n") + " | relu %p0, %p1", "relu", "overlaps"),
    ("alloc %t 3 | relu %t, %x", "relu", "its shape must be [4]"),
    ("%y = output i32<4> | relu %y, %x", "relu", "kinds must be the same"),
    ("alloc %t k", "%t = alloc_activation", "nothing determines the symbol 'k'"),
    ("splat %s value=k", "splat", "nothing determines"),
    ("require k <= 4", "function f", "nothing determines"),
    ("%z = input f32<(2*k)>", "input %z", "nothing determines"),
    ("alloc %t -n-1", "%t = alloc_activation", "negative dimension"),
    ("%z = constant f32<(n)> elided", "constant %z", "must not be symbolic"),
]


@pytest.mark.parametrize(("statements", "place", "problem"), REFUSED)
def test_an_unsound_function_is_refused(statements, place, problem):
    unsound = function(statements)
    with pytest.raises(GlowError) as caught:
        unsound.verify()
    assert caught.value.where.startswith(place)
    assert problem in caught.value.problem


def test_a_value_must_be_this_functions_own():
    b = ir.Builder(function(""))
    b.touch(function("").declared[-1])
    with pytest.raises(GlowError, match="touch out %s: %s is not defined here"):
        b.function.verify()


def test_an_allocation_comes_first_and_once():
    f = function("alloc %t 4 | touch %t | free %t")
    alloc, touch, free = f.instructions
    for f.instructions, problem in [([touch, alloc], "not defined"), ([alloc, free] * 2, "twice")]:
        with pytest.raises(GlowError, match=problem):
            f.verify()


SOUND = [
    "relu %s, %s",
    "element_add %s, %s, %s",
    "view %a %s 4 at 0 | relu %a, %s",
    "view %a %s 2 at 0 | view %b %s 2 at 2 | transpose %a, %b shuffle=[0]",
    "view %a %s 0 at 2 | concat %s, [%a, %x] axis=0",
    "alloc %t 4 | free %t",
    "alloc %t 0 | relu %t, %t | free %t",
    "alloc %t 8 | touch %t | insert_tensor %t, %x offsets=[2] | free %t",
    filled(0),
    filled(8, "5 at 3", "4 at 0"),
    filled("2*n", "n at 0", "n at n") + " | relu %p0, %p1",
    filled("n+m", "m at n", "n+m at 0"),
]


@pytest.mark.parametrize("statements", SOUND)
def test_a_sound_function_needs_nothing(statements):
    assert function(statements).verify() == {}


@pytest.mark.parametrize(
    ("size", "pieces"),
    [
        ("9", ["2 at 0", "3 at 2", "1 at 5", "3 at 6"]),
        ("2*n+m+1", ["n at 0", "1 at n", "m at n+1", "n at n+m+1"]),
        ("n", ["n//3 at 0", "n//2-n//3 at n//3", "n-n//2 at n//2"]),
        ("n+m", ["n-2*m at 0", "2*m at n-2*m", "m at n"]),
        ("n", ["min(n,m) at 0", "n-min(n,m) at min(n,m)"]),
    ],
)
def test_pieces_fill_a_buffer_in_any_order(size, pieces):
    for order in itertools.permutations(pieces):
        requirements = function(filled(size, *order)).verify()
        assert not any("written" in reason for reason in requirements.values())
        requirements.check({"n": 7, "m": 3})


def test_random_accesses_are_allowed_exactly_when_a_walk_over_the_elements_allows_them():
    rng = random.Random(0)
    n, m = ir.symbol("n"), ir.symbol("m")
    allowed = 0
    for _ in range(300):
        is_static = rng.random() < 0.5
        marks = range(7) if is_static else [0, 1, 2, n, m, n + 1, n + m, 2 * n, n // 2]
        b = ir.Builder(function(""))
        buffer = b.alloc_activation(ir.TensorType("float32", (2 * n + 2 * m + 12,)))
        accesses = [(rng.choice(marks), rng.choice([0, *marks])) for _ in range(5)]
        views = [b.tensor_view(buffer, buffer.type.with_shape([k]), [at]) for k, at in accesses]
        for view in views[:-1]:
            b.touch(view)
        b.relu(views[-1], views[-1])
        b.dealloc_activation(buffer)
        points = [{"n": n, "m": m} for n, m in itertools.product((0, 1, 2, 5), repeat=2)]
        try:
            requirements = b.function.verify()
        except GlowError:
            requirements = None
        for sizes in points:
            spans = [[dims.evaluate(dim, sizes) for dim in access] for access in accesses]
            *written, read = (set(range(at, at + k)) for k, at in spans)
            is_sound = read <= set().union(*written)
            is_allowed = requirements is not None and all(c.holds(sizes) for c in requirements)
            assert is_allowed == is_sound or (is_sound and not is_static), (b.function, sizes)
            allowed += is_allowed
    assert allowed > 1000


@pytest.mark.parametrize(
    ("statements", "fine", "broken", "message"),
    [
        ("view %a %x n at 0", (4, 0), (5, 0), "outside %x: this needs n <= 4, but n = 5"),
        ("alloc %t n | element_add %t, %v, %w | free %t", (3, 3), (3, 2), "m = 2, n = 3"),
        ("alloc %t n-m | free %t", (3, 3), (2, 3), "negative dimension"),
        ('require n != m else "they must differ"', (1, 2), (2, 2), "they must differ"),
        (filled("n", "m at 0"), (3, 3), (3, 2), "%y is not written"),
        (filled("n+m", "n at 0", "n at m"), (3, 2), (2, 3), "%y is not written"),
        (filled("n+m", "n at 0", "n at m") + " | relu %p0, %p1", (2, 2), (3, 2), "overlaps"),
    ],
)
def test_what_depends_on_a_symbol_is_checked_at_each_call(
    backend, statements, fine, broken, message
):
    model = glowpy.compile(function(statements), backend)

    def run(n, m):
        return model.run({"x": [0.0] * 4, "v": np.ones(n, "f4"), "w": np.ones(m, "f4")})

    before = run(*fine)
    with pytest.raises(GlowError, match=re.escape(message)):
        run(*broken)
    np.testing.assert_equal(run(*fine), before)


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_views_alias_their_buffer_at_run_time(backend, rows):
    statements = """
        %t = alloc_activation ty=f32<(n + 2)x3>
        %middle = tensor_view %t ty=f32<(n)x3> offsets=[1, 0]
        %flat = tensor_view %t ty=f32<(3*n + 6)>
        view %first %flat 3 at 0 | view %last %flat 3 at 3*n+3 | view %corner %last 1 at 2
        splat %last value=n | relu %middle, %x | splat %first value=-1 | splat %corner value=9
        copy %y, %flat | free %t"""
    f = function(statements, "%x = input f32<(n)x3>\n%y = output f32<(3*n + 6)>")
    x = np.arange(3 * rows, dtype=np.float32).reshape(rows, 3) - 1
    expected = [-1, -1, -1, *np.maximum(x, 0).flat, rows, rows, 9]
    assert glowpy.compile(f, backend).run({"x": x})["y"].tolist() == expected


def test_touch_keeps_what_is_inserted_after_it(backend):
    statements = """
        alloc %t 8 | touch %t
        insert_tensor %t, %x offsets=[4] | insert_tensor %t, %c offsets=[0]
        alloc %u 8 | element_add %u, %t, %t | free %t | copy %y, %u | free %u"""
    f = function(statements, DECLARATIONS + "%y = output f32<8>")
    feeds = {"x": [5.0, 6.0, 7.0, 8.0], "v": [0.0], "w": [0.0]}
    assert glowpy.compile(f, backend).run(feeds)["y"].tolist() == [2, 4, 6, 8, 10, 12, 14, 16]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("(%0: f32<2x2>); %1: f32<> = transpose %0 shuffle=[]", "not data-parallel"),
        ("(%0: f32<2x2>); %1: f32<2x2> = relu %0", "its rank must be 0"),
        ("(%0: f32<2x2>); %1: i32<> = relu %0", "kinds must be the same"),
        ("(%0: f32<4x1>)", "its shape must be [2, 1]"),
        ("()", "the formula is empty"),
    ],
)
def test_a_formula_is_verified_with_its_instruction(body, problem):
    f = function(f"cpu_elementwise %s, [%x] body={{over [2, 2] {body}}}")
    with pytest.raises(GlowError, match=re.escape(problem)):
        f.verify()


def chain(count, size):
    steps = (f"alloc %t{i + 1} {size} | relu %t{i + 1}, %t{i} | free %t{i}" for i in range(count))
    return f"alloc %t0 {size} | touch %t0 | {' | '.join(steps)} | free %t{count}"


def scattered(count, size):
    """Every other piece first, so that many written spans lie apart."""
    order = [*range(0, count, 2), *range(1, count, 2)]
    steps = (f"view %p{i} %y {size} at {i}*{size} | touch %p{i} | relu %p{i}, %p{i}" for i in order)
    return f"%y = output f32<({count}*{size})> | {' | '.join(steps)}"


@pytest.mark.parametrize("size", ["4", "n"])
@pytest.mark.parametrize("program", [chain, scattered])
def test_the_work_grows_linearly(program, size):
    def calls(count):
        f = function(program(count, size))
        with cProfile.Profile() as profile:
            f.verify()
        return pstats.Stats(profile).total_calls

    # The short one first, or all its questions would have been answered and remembered.
    few = calls(40)
    assert calls(400) <= 13 * few


def test_a_piece_that_is_written_again_hides_no_other():
    function = ir.parse(
        """function f {
            %x = input f32<(n)>
            %y = output f32<(n + 1)x(n // 2)>
            %head = tensor_view %y ty=f32<(n)x(n // 2)>
            %again = tensor_view %y ty=f32<(n - n // 2)x(n // 2)> offsets=[(n // 2), 0]
            %tail = tensor_view %y ty=f32<1x(n // 2)> offsets=[(n), 0]
            splat %head value=1
            splat %again value=2
            splat %tail value=3
        }"""
    )
    assert all(condition.holds({"n": 5}) for condition in function.verify())


def test_a_verdict_is_reused_only_for_the_same_members_and_types():
    def splat(value, kind):
        return Splat(ir.Value("y", ir.TensorType(kind, (2,))), value=value)

    assert splat(300, "int16").verify() == {}
    assert splat(100, "int8").verify() == {}
    for _ in range(2):
        with pytest.raises(GlowError, match="int8 cannot hold 300"):
            splat(300, "int8").verify()


def test_a_requirement_quotes_its_own_instruction_however_many_like_it_came_before():
    for name in ("first", "second"):
        dest, src = (ir.Value(name + size, ir.TensorType("f32", (size,))) for size in "nm")
        ((condition, reason),) = ElementNeg(dest, src).verify().items()
        assert condition.symbols == {"n", "m"}
        assert f"%{name}n" in reason


def test_no_type_is_mistaken_for_that_of_a_result_without_one():
    dest = ir.Value("y", ir.TensorType("bool", ("pending",)))
    with pytest.raises(GlowError, match="kind"):
        ElementNeg(dest, ir.Value("x", ir.TensorType("f32", (2,)))).verify()
