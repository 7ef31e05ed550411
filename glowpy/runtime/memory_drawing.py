"""A memory plan as a picture, for notebooks."""

from __future__ import annotations

import html

from glowpy.runtime.memory_plan import MemoryPlan

_WIDTH, _HEIGHT = 720, 240
_COLOURS = ("#3b82c4", "#5aa9a2", "#7c8fd6", "#4f9fd1")


def draw(plan: MemoryPlan) -> str:
    """Offset against time, with a dashed line at the lower bound."""
    across = _WIDTH / (1 + max((p.last for p in plan.placements), default=0))
    up = _HEIGHT / (1.05 * plan.size or 1)
    shapes = []
    for number, p in enumerate(plan.placements):
        label = " -> ".join(f"{buffer}: {buffer.type}" for buffer in p.buffers)
        shapes.append(
            f'<rect x="{p.first * across:.2f}" y="{_HEIGHT - (p.offset + p.size) * up:.2f}" '
            f'width="{(p.last + 1 - p.first) * across:.2f}" height="{p.size * up:.2f}" '
            f'fill="{_COLOURS[number % len(_COLOURS)]}">'
            f"<title>{html.escape(label)} ({p.size:,} bytes)</title></rect>"
        )
    bound = _HEIGHT - plan.lower_bound * up
    shapes.append(f'<path d="M0 {bound:.2f} H{_WIDTH}" stroke="#d1495b" stroke-dasharray="6 4"/>')
    return (
        f'<figure><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" style="max-width: {_WIDTH}px">'
        f"{''.join(shapes)}</svg><figcaption>Offset against time. The arena is {plan.size:,} "
        f"bytes, and the lower bound {plan.lower_bound:,}.</figcaption></figure>"
    )
