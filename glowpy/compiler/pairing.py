"""Which output `carry=` feeds back to which input."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping

from glowpy.errors import GlowError

# "Input" and "output" are too common to pair by, unless the rest of the name speaks of a state.
_STATE = r"(?!.*hidden_state)(?=.*(?:state|cache|mem|past)|[hc](?:_?\d+)?$|[hc]_|hidden)"
_CONVENTIONS = {
    r"(.*?)presents?(?:_key_values?)?(.*)": (
        r"\1past\2",
        r"\1past_key_values\2",
        r"\1past_key_value\2",
    ),
    r"(?:new|next|updated)[_.](.+)": (r"\1", r"prev_\1", r"old_\1"),
    r"(.+?)[_.](?:new|next|updated)(_.+|)": (r"\1\2",),
    r"(state|[hc])_?[nN]": (r"\1", r"\g<1>0", r"\1_0"),
    rf"out(put)?([_.]){_STATE}(.+)": (r"\3", r"in\1\2\3"),
    rf"{_STATE}(.+)([_.])out(put)?(_?\d+|)": (r"\1\4", r"\1\2in\3\4"),
}
"""Exporters' names for an output, each with those that its input may have."""
_HINT = 'name the pairs, as in carry={"present.0.key": "past.0.key"}'


def pairs_for(
    carry: str | Mapping[str, str], inputs: Collection[str], outputs: Collection[str]
) -> dict[str, str]:
    """The input that each carried output is fed back to."""
    if not isinstance(carry, str):
        return dict(carry)
    pairs = {}
    for output in outputs:
        match sorted(_names_for(output).intersection(inputs)):
            case [only]:
                pairs[output] = only
            case [first, second, *_]:
                raise _ambiguous(f"the output {output!r} may go to {first!r} or to {second!r}")
    if not pairs:
        raise GlowError('carry="auto" finds no output that is named after an input', hint=_HINT)
    ((input, count),) = Counter(pairs.values()).most_common(1)
    if count > 1:
        first, second, *_ = (output for output in pairs if pairs[output] == input)
        raise _ambiguous(f"the input {input!r} may come from {first!r} or from {second!r}")
    return pairs


def _names_for(output: str) -> set[str]:
    return {
        found.expand(template)
        for pattern, templates in _CONVENTIONS.items()
        if (found := re.fullmatch(pattern, output))
        for template in templates
    }


def _ambiguous(problem: str) -> GlowError:
    return GlowError(f'carry="auto" is ambiguous: {problem}', hint=_HINT)
