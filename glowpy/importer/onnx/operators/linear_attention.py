"""Linear attention, and the short convolutions and gates that hybrid decoders put around it."""

from __future__ import annotations

import math
from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.arrays.slicing import repeated, take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.attention import unflatten_heads
from glowpy.importer.decompositions.checks import refuse, require_shape, shape_of_rank
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.normalization import rms_normalization
from glowpy.importer.onnx.operators.windows import conv
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.kinds import ElemKind

_UPDATE_RULES = ("linear", "gated", "delta", "gated_delta")
_ACTIVATIONS = ("none", "silu", "swish")


@imports("com.microsoft.LinearAttention")
def linear_attention(
    g: OnnxBuilder,
    query: Value,
    key: Value,
    value: Value,
    past_state: Value | None = None,
    decay: Value | None = None,
    beta: Value | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    chunk_size: int = 64,
    scale: float = 0.0,
    state_window: int = 0,
    update_rule: Annotated[str, _UPDATE_RULES] = "gated_delta",
) -> list[Value]:
    """Each head of the values has a state, and may share its keys and queries with others.

    `chunk_size` changes no result.
    """
    refuse({"state_window": state_window})
    if ("gated" in update_rule and not decay) or ("delta" in update_rule and not beta):
        raise GlowError(
            f"update_rule={update_rule!r} needs decay if it is gated, and beta if delta"
        )
    heads, kind = kv_num_heads, query.type.kind
    query, key, value = (g.cast(x, ElemKind.FLOAT32) for x in (query, key, value))
    query, value = unflatten_heads(g, query, q_num_heads), unflatten_heads(g, value, heads)
    (batch, steps, _, depth), width = query.type.shape, value.type.shape[3]
    key = unflatten_heads(g, key, shape_of_rank(key, 3)[2] // g.env.fix(depth))
    key, query = _for_heads(g, key, heads), _for_heads(g, query, max(heads, q_num_heads))
    g.require(Condition(query.type.shape[2] % heads, "==", 0), "the heads cannot be shared evenly")
    scaled = Term(g, query) * (scale or 1 / math.sqrt(g.env.fix(depth)))

    factors, rate = g.full_like(key, 1), None
    if decay and "gated" in update_rule:
        logarithms = unflatten_heads(g, g.cast(decay, ElemKind.FLOAT32), heads)
        factors = g.broadcast_to(g.element_exp(logarithms), key.type.shape)
    if beta and "delta" in update_rule:
        rate = g.broadcast_to(g.cast(beta, ElemKind.FLOAT32), (batch, steps, heads))
    start = past_state or g.splat(key.type.with_shape((batch, heads, depth, width)), value=0)
    grouped = scaled.reshape(batch, steps, heads, query.type.shape[2] // heads, depth).value
    y, state = g.linear_attention(
        g.cast(start, ElemKind.FLOAT32), grouped, key, value, factors, rate
    )
    y = g.reshape(y, (batch, steps, dims.product(y.type.shape[2:])))
    return [g.cast(y, kind), g.cast(state, past_state.type.kind if past_state else kind)]


def _for_heads(g: OnnxBuilder, x: Value, heads: int) -> Value:
    """`[batch, steps, heads, size]`, from as many heads or fewer."""
    own = g.env.fix(x.type.shape[2])
    if heads % own:
        raise GlowError(f"{heads} heads cannot share {own} evenly")
    return repeated(g, x, 2, heads // own)


@imports("com.microsoft.LinearAttentionGate")
def linear_attention_gate(
    g: OnnxBuilder, a: Value, dt_bias: Value, decay_scale: Value, b: Value | None = None
) -> list[Value]:
    dt_bias, decay_scale = (g.reshape(x, a.type.shape[-1:]) for x in (dt_bias, decay_scale))
    rate = g.soft_plus(g.add(g.cast(a, dt_bias.type.kind), dt_bias))
    decay = g.cast(g.multiply(rate, decay_scale), a.type.kind)
    return [decay, g.sigmoid(b)] if b else [decay]


@imports("CausalConvWithState", since=27)
def causal_convolution(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    past_state: Value | None = None,
    *,
    activation: Annotated[str, _ACTIVATIONS] = "none",
    dilation: int = 1,
) -> list[Value]:
    """The state is the inputs that the next call's first window reaches back to."""
    batch, channels, steps = shape_of_rank(x, 3)
    reach = (shape_of_rank(weight, 3)[2] - 1) * max(dilation, 1)
    past = past_state or g.splat(x.type.with_shape((batch, channels, reach)), value=0)
    require_shape(g, past, (batch, channels, reach))
    if g.holds(steps, "==", 0, likely=False):
        return [x, past]
    whole = g.concat(past, x, axis=2)
    y = conv(g, whole, weight, bias, dilations=(dilation,), group=g.env.fix(channels))
    y = y if activation == "none" else g.element_mul(y, g.sigmoid(y))
    return [y, take(g, whole, {2: (steps, reach, 1)})]


@imports("com.microsoft.CausalConvWithState")
def microsoft_causal_convolution(
    g: OnnxBuilder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    past_state: Value | None = None,
    *,
    activation: Annotated[str, _ACTIVATIONS] = "none",
    channels_last: bool = False,
    dilation: int = 1,
    ndim: int = 1,
    state_window: int = 0,
) -> list[Value]:
    """With `channels_last`, all the axes after the steps are channels."""
    refuse({f"ndim={ndim}": ndim != 1, "state_window": state_window})
    channels = x.type.shape[2:]

    def inward(y: Value) -> Value:
        if not channels_last:
            return y
        flat = g.reshape(y, (*y.type.shape[:2], dims.product(channels)))
        return g.transpose(flat, shuffle=(0, 2, 1))

    def outward(y: Value) -> Value:
        swapped = g.transpose(y, shuffle=(0, 2, 1))
        return g.reshape(swapped, (*swapped.type.shape[:2], *channels))

    past = past_state and inward(past_state)
    found = causal_convolution(
        g, inward(x), weight, bias, past, activation=activation, dilation=dilation
    )
    return list(map(outward, found)) if channels_last else found


@imports("com.microsoft.GatedRMSNorm")
def gated_rms_normalization(
    g: OnnxBuilder,
    x: Value,
    scale: Value,
    gate: Value,
    *,
    activation: Annotated[str, ("sigmoid", "silu", "swish")] = "silu",
    epsilon: float = 1e-5,
) -> Value:
    """Each run of as many elements as `scale` has is normalized on its own."""
    (size,), wide_gate = shape_of_rank(scale, 1), widened(g, gate)
    g.require(Condition(1, "<=", size), "the scale must not be empty")
    runs = g.reshape(x, (*x.type.shape[:-1], dims.product(x.type.shape[-1:]) // size, size))
    y = g.reshape(rms_normalization(g, runs, widened(g, scale), epsilon=epsilon), x.type.shape)
    y = g.element_mul(y, g.sigmoid(wide_gate))
    return g.cast(y if activation == "sigmoid" else g.element_mul(y, wide_gate), x.type.kind)


@imports("com.microsoft.GatedAdd")
def gated_add(
    g: OnnxBuilder, x: Value, y: Value, gate: Value, gate_weight: Value | None = None
) -> Value:
    refuse({"gate_weight": gate_weight})
    return g.element_add(x, g.element_mul(y, g.broadcast_to(gate, y.type.shape)))
