import ast
import re
from importlib import import_module

import pytest

from tests.instrgen.users import SAMPLE, module_text
from tests.surface import listing, live
from tests.test_manual import PAGES


def test_every_promise_is_kept():
    broken, _ = listing.differences(listing.read(), live.surface())
    assert not broken, "\n".join(["Users' code relies on these, so put them back:", *broken])


def test_nothing_is_public_by_accident():
    _, added = listing.differences(listing.read(), live.surface())
    advice = (
        "To promise these for good, run `python -m tests.surface`. "
        "Otherwise make them private, or list them in tests/surface/unpromised.py:"
    )
    assert not added, "\n".join([advice, *added])


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("f(a, *, b=1)", "f(a, c=0, *, d=2, b=1)", "extended"),
        ("f(a)", "f(a, *, b=1) | (a)", "extended"),
        ("C: a, b", "C: a, c, b", "extended"),
        ("f(a)", "g(a)", "removed"),
        ("C: a, b", "C: a", "changed"),
        ("f(a, b=1)", "f(a, c=0, b=1)", "changed"),
        ("f(a, b=1)", "f(a, *, b=1)", "changed"),
        ("f(a, b=1)", "f(a, b=2)", "changed"),
        ("f(a, *, b=1)", "f(a, *, b=1, c)", "changed"),
        ("f(a, *, b, c)", "f(a, *, c, b)", "changed"),
        ("f(out a, b)", "f(inout a, b)", "changed"),
        ("f(a) | (a)", "f(a)", "changed"),
    ],
)
def test_a_change_is_told_from_an_addition(old, new, verdict):
    broken, added = listing.differences(*({"m": dict([listing.entry(s)])} for s in (old, new)))
    assert (broken or added)[0].startswith(verdict)
    assert bool(broken) == (verdict != "extended")


def names_used(source, aliases):
    """The dotted names of glowpy that the source imports, or reaches from what it has imported."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                aliases |= {each.asname: each.name for each in names}
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names):
                found = {each.asname or each.name: f"{module}.{each.name}" for each in names}
                aliases |= found
                yield from found.values()
            case ast.Attribute() if re.fullmatch(r"[\w.]+", text := ast.unparse(node)):
                first, _, rest = text.partition(".")
                yield f"{aliases.get(first, first)}.{rest}"


def is_private(name):
    """Whether it leads into one of the product's modules, and there to what `__all__` lacks."""
    modules = {each.removesuffix(".__init__") for each in live.sources()}
    inside = [each for each in modules if f"{name}.".startswith(f"{each}.")]
    if not inside or name == "glowpy_backends":
        return False
    module = max(inside, key=len)
    member = name.removeprefix(module)[1:].partition(".")[0]
    if module not in live.public_modules():
        return True
    return bool(member) and member not in import_module(module).__all__


def what_users_copy():
    yield "a generated module", [module_text(SAMPLE.read_text())]
    for page in PAGES:
        yield page.name, re.findall(r"^```py\w*\n(.*?)^```", page.read_text(), re.S | re.M)
    for path in sorted((live.ROOT / "examples").rglob("*.py")):
        yield path.name, [path.read_text()]


def test_the_docs_and_examples_use_only_public_names():
    used = set()
    for place, sources in what_users_copy():
        aliases = {}
        used |= {(name, place) for source in sources for name in names_used(source, aliases)}
    assert ("glowpy.training.Trainer", "training.md") in used
    assert is_private("glowpy.types.dims.product") and is_private("glowpy.tools.open_model")
    private = {name for name in {name for name, _ in used} if is_private(name)}
    assert sorted(each for each in used if each[0] in private) == []
