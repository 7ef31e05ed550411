import numpy as np

from tests.importer.models import noise
from tests.importer.operators.fused import fused
from tests.importer.operators.quantization import codes, scales
from tests.importer.rows import Fixed, Row

EXPERTS, WIDTH, UNITS = 4, 32, 48
X, LOGITS = noise(2, 3, WIDTH), noise(6, EXPERTS)
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "activation_alpha": 1.7}
SWIGLU |= {"activation_beta": 1.0, "swiglu_limit": 1.5}


def layer(outputs, inputs, seed=0):
    return Fixed(noise(EXPERTS, outputs, inputs, seed=seed) / 6), Fixed(noise(EXPERTS, outputs))


def mixture(x=X, logits=LOGITS, third=(), **attributes):
    first = layer(UNITS * (2 if attributes.get("swiglu_fusion") else 1), WIDTH)
    return fused("MoE", x, logits, *first, *layer(WIDTH, UNITS), *third, **attributes)


def gated(*third, **attributes):
    """ONNX Runtime has these gates only on a GPU. All experts take part, as in `dense`."""
    row = mixture(third=third, k=EXPERTS, **attributes)
    (w1, b1, w2, b2, *rest) = (x.data for _, x in row.inputs[2:])

    def dense(x, logits):
        first = np.einsum("tw,euw->teu", x.reshape(6, -1), w1) + b1
        if rest:
            gate, linear = first, np.einsum("tw,euw->teu", x.reshape(6, -1), rest[0]) + rest[1]
        else:
            gate, linear = np.split(first, 2, axis=2)
        results = np.einsum("teu,ewu->tew", gate / (1 + np.exp(-gate)) * linear, w2) + b2
        shares = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
        return np.einsum("te,tew->tw", shares, results).reshape(x.shape)

    row.oracle = dense
    return row


def quantized(
    bits=4, block=0, has_zeros=False, router_weights=None, dtype=np.float32, **attributes
):
    layers, zeros = [], []
    for outputs, inputs in (
        (UNITS * (2 if "swiglu_fusion" in attributes else 1), WIDTH),
        (WIDTH, UNITS),
    ):
        *leading, last = shape = (EXPERTS, outputs, *([inputs // block] if block else []))
        scale, bias = scales(*shape, size=2.0**-bits / 4), noise(EXPERTS, outputs)
        layers += (
            codes(EXPERTS, outputs, inputs * bits // 8),
            scale.astype(dtype),
            bias.astype(dtype),
        )
        zeros.append(Fixed(codes(*leading, -(-last * bits // 8))) if has_zeros else None)
    inputs = *map(Fixed, layers), None, None, None, *zeros, None, router_weights
    attributes |= {"expert_weight_bits": bits, "k": 2} | ({"block_size": block} if block else {})
    return fused("QMoE", X.astype(dtype), LOGITS.astype(dtype), *inputs, **attributes)


def grouped(dtype, **attributes):
    weights, bias = (noise(EXPERTS, *shape, dtype=dtype) for shape in ((5, 5), (5,)))
    matrices = weights.swapaxes(1, 2) if attributes else weights
    return Row(
        "GroupedMatMul",
        *(
            noise(3, 5, dtype=dtype),
            Fixed(weights),
            np.array([[0, 3], [1, 1], [3, 2]]),
            Fixed(bias),
        ),
        opset=29,
        oracle=lambda x, groups: np.einsum("mk,mskn->msn", x, matrices[groups]) + bias[groups],
        **attributes,
    )


ROWS = [
    grouped(np.float32),
    grouped(np.float32, transB=1),
    grouped(np.float64),
    mixture(),
    mixture(X[0], 0 * LOGITS[:3], k=2, activation_type="identity"),
    mixture(k=2, activation_type="gelu", normalize_routing_weights=1),
    mixture(k=3, activation_type="silu"),
    mixture(k=2, **SWIGLU),
    gated(*layer(UNITS, WIDTH, seed=1), activation_type="silu"),
    gated(activation_type="swiglu", swiglu_fusion=2),
    quantized(**SWIGLU),
    quantized(8, has_zeros=True, **SWIGLU),
    quantized(block=16, has_zeros=True, normalize_routing_weights=1, **SWIGLU),
    quantized(2, block=16, **SWIGLU),
    quantized(has_zeros=True, activation_type="silu"),
    quantized(router_weights=abs(noise(6, EXPERTS, seed=1)), **SWIGLU),
    quantized(router_weights=abs(LOGITS), normalize_routing_weights=1, **SWIGLU),
    quantized(block=16, dtype=np.float16, **SWIGLU),
]

REFUSED = [
    (mixture(use_sparse_mixer=1), "use_sparse_mixer is not supported"),
    (mixture(activation_type="geglu"), "unknown activation_type"),
    (mixture(logits=LOGITS[:5]), "an entry for each token and expert"),
    (mixture(swiglu_fusion=1), "swiglu_fusion=1 must be 0"),
    (quantized(quant_type="fp4", weights_prepacked=1), "'fp4' and weights_prepacked=1 are not"),
    (quantized(block=16, fc2_expert_weight_bits=3), "unknown number of bits"),
]
