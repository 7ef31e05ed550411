"""IR text. What parses must print back stably, and what verifies must stay inside its buffers."""

import re
from collections import defaultdict
from functools import cache

import numpy as np

import glowpy
from glowpy import ir
from glowpy.support.files import read_text
from glowpy.testing.harness import Sample, all_cases
from tests.formats.test_function_v1 import SAMPLE
from tests.fuzzing import damage, originals
from tests.fuzzing.damage import REALS, integer
from tests.instructions import cpu_cases

_NUMBER = re.compile(r"(?<![\w.%])-?\d+(?![\d.])|(?<=\dx)\d+")
_KIND = re.compile(r"\b[a-z]\w*(?:\[[^\]]*\])?(?=<)")
_SHAPE = re.compile(r"(?<=<)[^<>=]*(?=>)")
_VALUE = re.compile(r"%[\w.]+")
_MEMBER = re.compile(r"(?<=\w=)(?:\[[^\]]*\]|[-\w.+]+(?![\w<\[]))")


@cache
def rows():
    groups = defaultdict(list)
    for case in (*all_cases(), *cpu_cases.CASES):
        groups[case.op].append(case)
    return list(groups.values())


@cache
def _row(group, number):
    case = rows()[group][number]
    sample = Sample(case, case.kinds[0])
    return str(sample.function()), sample.feeds


def _original(random):
    choice = random.random()
    if choice < 0.03:
        return SAMPLE.read_text(encoding="utf-8"), {}
    if choice < 0.13:
        # As the cpu back end lowers it, with allocations, views, symbols and fused instructions.
        model, feeds = originals.draw(random)
        return str(glowpy.compile(model, "cpu", threads=1).ir), feeds
    group = random.randrange(len(rows()))
    number = random.randrange(len(rows()[group]))
    return _row(group, number)


def listing(trial):
    text, feeds = _original(trial.random)
    attempt(trial, ir.parse, "function.ir", text, feeds)


def attempt(trial, parse, name, text, feeds):
    function = parse(read_text(trial.write(name, damaged(trial.random, text))))
    printed = str(function)
    try:
        assert str(parse(printed)) == printed, "it parses back as another function"
    except glowpy.GlowError as error:
        raise AssertionError(f"what it prints does not parse: {error}") from None
    trial.run(function, {name: _with_odd_element(trial.random, x) for name, x in feeds.items()})


def damaged(random, text):
    if random.random() < 0.08:
        return damage.in_bytes(random, text.encode())
    for _ in damage.several(random):
        text = random.choices(list(_WEIGHTS), _WEIGHTS.values())[0](random, text)
    return text


def _with_odd_element(random, fed):
    """Indices, lengths and coordinates are what the verifier leaves to the kernels."""
    if not isinstance(fed, np.ndarray) or not fed.size or random.random() < 0.6:
        return fed
    fed = fed.copy()
    is_whole = fed.dtype.kind in "iu"
    odd = np.uint64(integer(random) % 2**64) if is_whole else np.float64(random.choice(REALS))
    with np.errstate(all="ignore"):
        fed.flat[random.randrange(fed.size)] = odd.astype(fed.dtype)
    return fed


def _replacing(pattern, fresh, everywhere):
    """`everywhere` is how often all that are alike change too, so that they still agree."""

    def mutation(random, text):
        if not (found := list(pattern.finditer(text, text.find("{") + 1))):
            return text
        old = random.choice(found)
        new = str(fresh(random, old[0], [match[0] for match in found]))
        alike = [m for m in found if m[0] == old[0]] if random.random() < everywhere else [old]
        for match in reversed(alike):
            text = text[: match.start()] + new + text[match.end() :]
        return text

    return mutation


def _size(random, old, others):
    return random.choice((0, 0, 1, "(n)", integer(random, int(old[:30])), integer(random)))


def _kind(random, old, others):
    kind = random.choice(list(ir.ElemKind))
    mapping = f"[{random.choice(REALS[2:9])}, {integer(random)}]" if kind.is_quantized else ""
    return random.choice((kind.text + mapping, random.choice(others)))


def _shape(random, old, others):
    sizes = old.split("x") if old else []
    damage.in_list(random, sizes, lambda: random.choice("012"))
    return "x".join(sizes)


def _member(random, old, others):
    if not old.startswith("["):
        return random.choice((integer(random), integer(random), random.choice(REALS)))
    items = old[1:-1].split(", ")
    if random.random() < 0.7:
        items[random.randrange(len(items))] = str(integer(random, 1))
    else:
        damage.in_list(random, items, lambda: str(integer(random)))
    return f"[{', '.join(items)}]"


def _new_member(random, text):
    lines = text.split("\n")
    mnemonics = {op.mnemonic: op for op in ir.INSTRUCTIONS.values()}
    absent = [
        (place, member)
        for place, line in enumerate(lines)
        if (op := mnemonics.get(line.strip().partition(" ")[0]))
        for member in op.member_fields
        if f" {member.attribute}=" not in line
    ]
    if absent:
        place, member = random.choice(absent)
        usual = str(list(member.default)) if isinstance(member.default, tuple) else ""
        value = random.choice("01") if member.type.name == "bool" else _member(random, usual, ())
        line, at, name = lines[place].partition(" @")
        lines[place] = f"{line} {member.attribute}={value}{at}{name}"
    return "\n".join(lines)


_WEIGHTS = {
    _replacing(_NUMBER, _size, everywhere=0.7): 10,
    _replacing(_KIND, _kind, everywhere=0.5): 2,
    _replacing(_SHAPE, _shape, everywhere=0.6): 3,
    _replacing(_VALUE, lambda random, old, others: random.choice(others), everywhere=0): 2,
    _replacing(_MEMBER, _member, everywhere=0): 6,
    _new_member: 5,
    damage.in_text: 3,
}
