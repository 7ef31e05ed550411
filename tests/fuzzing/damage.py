"""Damage that knows no format: to numbers, bytes, text, and trees such as JSON's and YAML's."""

import copy
import math
import re

# A size between these would be legitimate work that only takes long.
SMALL = (-3, -2, -1, -1, 0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 33, 100)
HUGE = (2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**40, 2**62, 2**63 - 1, -(2**31), -(2**62), -(2**63))
REALS = (0.0, -0.0, 0.3, 0.5, 1.0, -1.0, 2.5, 1e-45, 1e30, -1e30, math.inf, -math.inf, math.nan)
STRINGS = ("", " ", "x", "0", "-1", "None", "a b", "é", "\0", "\n", '"', "\\", "../x", "x" * 300)
TOKEN = re.compile(r'"[^"\n]*"|%?[A-Za-z_][\w.]*|[\d.]+(?:e[-+]?\d+)?|\S')


def integer(random, near=0):
    nearby = (near + 1, near - 1, -near, 2 * near)
    return random.choice(random.choices((nearby, SMALL, HUGE), (3, 5, 2))[0])


def several(random):
    """One slip gets furthest, and some faults take two or three."""
    return range(random.choices((1, 2, 3, 5), (12, 5, 2, 1))[0])


def in_list(random, items, fresh):
    """Drops, repeats, adds or reorders, in a list or a repeated field."""
    place = random.randrange(len(items)) if items else None
    match random.randrange(6) if items else 0:
        case 0:
            items.append(fresh())
        case 1:
            del items[:]
        case 2:
            items.insert(random.randrange(len(items) + 1), copy.deepcopy(items[place]))
        case 3:
            items.reverse()
        case 4:
            del items[-1]
        case 5:
            del items[place]


def in_bytes(random, data):
    data = bytearray(data)
    for _ in several(random):
        start = random.randrange(len(data) or 1)
        span = slice(start, start + random.choice((1, 1, 2, 4, 16)))
        match random.choices(range(6), (6, 4, 2, 1, 1, 1))[0]:
            case 0:
                data[span] = [byte ^ 1 << random.randrange(8) for byte in data[span]]
            case 1:
                data[start : start + 1] = [random.choice((0, 1, 2, 0x7F, 0x80, 0xFF))]
            case 2:
                data[span] = random.randbytes(len(data[span]))
            case 3:
                del data[span]
            case 4:
                data[span] *= random.choice((2, 2, 3000))
            case 5:
                del data[start:]
    return bytes(data)


def in_text(random, text):
    """Works on whole lines and tokens, so that much of what it gives still parses."""
    tokens = list(TOKEN.finditer(text))
    if not tokens or random.random() < 0.25:
        lines = text.splitlines(keepends=True)
        in_list(random, lines, lambda: random.choice(lines or [""]))
        return "".join(lines)
    token = random.choice(tokens)
    replacements = (
        random.choice(tokens)[0],
        random.choice(STRINGS),
        str(random.choice((integer(random), random.choice(REALS), "9" * 5000))),
        token[0] * random.choice((0, 2, 3000)),
        random.choice("([{-") * 100_000,
    )
    new = random.choices(replacements, (20, 5, 10, 5, 1))[0]
    return text[: token.start()] + new + text[token.end() :]


def in_tree(random, tree):
    """Changes a list or a dict somewhere in the tree."""
    nodes = list(_nodes(tree))
    parent = random.choice([node for node in nodes if isinstance(node, list | dict)])

    def fresh():
        oddities = (None, True, [], {}, [[]], 10**400, *REALS[-4:], *STRINGS)
        return copy.deepcopy(
            random.choice(random.choice((nodes[1:] or [0], oddities, SMALL, HUGE)))
        )

    keys = list(parent if isinstance(parent, dict) else range(len(parent)))
    if keys and random.random() < 0.7:
        key = random.choice(keys)
        is_number = isinstance(parent[key], int) and random.random() < 0.6
        parent[key] = integer(random, parent[key]) if is_number else fresh()
    elif isinstance(parent, list):
        in_list(random, parent, fresh)
    else:
        value = parent.pop(random.choice(keys)) if keys else fresh()
        if random.random() < 0.5 and not isinstance(key := fresh(), list | dict):
            parent[key] = value


def _nodes(tree):
    yield tree
    if isinstance(tree, list | dict):
        for key, child in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from [key] if isinstance(key, str) else ()
            yield from _nodes(child)
