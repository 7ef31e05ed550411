"""Rules that make arithmetic cheaper. They hold for NaN, infinities and signed zeros too."""

from __future__ import annotations

from glowpy.graph.constant_views import constant_data
from glowpy.graph.patterns import repeated_number, uniform
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir.generated import ConvertTo, ElementDiv, ElementMul, ElementPow, ElementSelect
from glowpy.ir.value import Value

RULES = Rules()


@RULES.on(ConvertTo)
def drop_identity_cast(g: Rewriter, node: ConvertTo) -> Value | None:
    return node.input if node.input.type == node.result.type else None


@RULES.on(ElementMul, ElementDiv, ElementPow)
def drop_unit_operand(g: Rewriter, node: ElementMul | ElementDiv | ElementPow) -> Value | None:
    return node.lhs if uniform(g.graph, node.rhs) == 1 else None


@RULES.on(ElementSelect)
def take_sole_branch(g: Rewriter, node: ElementSelect) -> Value | None:
    """A select on a uniform condition, which is how exporters write a mask that hides nothing."""
    if (condition := constant_data(node.cond)) is None or condition.any() != condition.all():
        return None
    branch = node.lhs if condition.all() else node.rhs
    return branch if branch.type == node.dest.type else None


@RULES.on(ElementPow)
def small_power_to_multiplications(g: Rewriter, node: ElementPow) -> Value | None:
    exponent = repeated_number(g.graph, node.rhs)
    if exponent not in (2, 3) or node.dest.type.kind.is_quantized:
        return None
    square = g.element_mul(node.lhs, node.lhs)
    return square if exponent == 2 else g.element_mul(square, node.lhs)
