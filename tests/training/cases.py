"""A row for each gradient rule: a function of a builder and float inputs, and those inputs' shapes.

An input is drawn from between -1 and 1, or is given as an array.
"""

import numpy as np

from glowpy.training import gradients


def ints(g, values, kind="int64"):
    return g.constant("indices", np.array(values, kind))


def like(x, *shape):
    return x.type.with_shape(shape)


def each(*methods, **members):
    """Several instructions side by side, which compiles faster than one by one."""
    return lambda g, *xs: [getattr(g, method)(*xs, **members) for method in methods]


def window(method, kernels, **members):
    return lambda g, *xs: getattr(g, method)(*xs, kernels=kernels, **members)


def convolution(src, filter, **members):
    kernels = filter[2:] if members.get("layout") == "NCHW" else filter[1:3]
    return window("convolution", kernels, **members), src, filter, filter[:1]


def second_derivative(g, x, w):
    y = g.tanh(g.relu(g.mat_mul(x, w)))
    return gradients(g.graph, g.batched_reduce_add(g.reshape(y, [y.type.size]), axis=0), [x])


POSITIVE = np.linspace(0.3, 2.5, 6)
REPEATED = [[1, 3], [1, -1]]
BAGGED = [2, 0, 2, 4, 1, 99]  # The last is in no bag.
HIDDEN = np.array([[[1, 0, 1, 1]], [[0, 0, 0, 0]]], bool)
IMAGES = (2, 5, 6, 3)

CASES = {
    "anywhere": (
        each(
            *("copy", "element_neg", "element_abs", "element_exp", "element_expm1", "element_erf"),
            *("element_sin", "element_cos", "element_tan", "element_atan", "element_sinh"),
            *("element_cosh", "element_asinh", "tanh", "sigmoid", "soft_plus", "relu", "gelu"),
            *("element_asin", "element_acos", "element_atanh", "element_log1p"),
        ),
        np.linspace(-0.9, 0.8, 7),
    ),
    "positive": (
        each("element_sqrt", "element_rsqrt", "element_reciprocal", "element_log"),
        POSITIVE,
    ),
    "acosh": (each("element_acosh"), POSITIVE + 1),
    "steps": (
        each("element_sign", "element_floor", "element_ceil", "element_truncate", "element_round"),
        POSITIVE + 0.01,
    ),
    "activations": (
        lambda g, x: [
            g.leaky_relu(x, alpha=0.2),
            g.clip(x, min=-0.4, max=0.5),
            g.gelu(x, approximate=True),
        ],
        (9,),
    ),
    "broadcasting": (
        each("add", "subtract", "multiply", "divide", "max", "min", "atan2", "remainder"),
        (2, 1, 3),
        np.array([[0.45], [-0.7]]),
    ),
    "power": (each("power"), POSITIVE, (6,)),
    "used twice": (lambda g, x: g.element_sub(g.element_mul(x, x), g.element_max(x, x)), (4,)),
    "select": (lambda g, a, b: g.element_select(g.element_cmp_lt(a, b), a, g.tanh(b)), (6,), (6,)),
    "quantization": (
        lambda g, x, scale: g.dequantize_linear(
            g.quantize_linear(x, g.full_like(scale, 0.125), dest_type=x.type.with_kind("int8")),
            scale,
        ),
        (3, 4),
        (3, 1),
    ),
    "convert": (
        lambda g, x: g.convert_to(g.convert_to(x, x.type.with_kind("float64")), x.type),
        (3,),
    ),
    "batched add": (each("batched_add"), (3, 2, 2), (2, 2)),
    "second derivative": (second_derivative, (3, 4), (4, 2)),
    "shapes": (
        lambda g, x: [
            g.transpose(x, shuffle=(2, 0, 1)),
            g.flip(x, axis=1),
            g.tensor_view(x, like(x, 5), (0, 1, 2)),
            g.concat(x, g.tanh(x), x, axis=1),
            g.extract_tensor(x, like(x, 1, 2, 3), offsets=(1, 1, 0)),
            g.slice(x, like(x, 2, 2, 2), starts=(0, 1, 1), steps=(1, 1, 1)),
            g.slice(x, like(x, 2, 3, 2), starts=(1, 0, 3), steps=(-1, 0, -2)),
        ],
        (2, 3, 4),
    ),
    "insert": (
        lambda g, x, y: [g.insert_tensor(x, y, offsets=(1, 0), count=n, axis=1) for n in (1, 2)],
        (3, 5),
        (2, 2),
    ),
    "resample": (
        lambda g, x: [g.space_to_depth(x, block_size=2), g.resize_nearest(x, scale=(1, 2, 1.5, 1))],
        (1, 2, 4, 2),
    ),
    "gather": (
        lambda g, x: [g.gather(x, ints(g, REPEATED), batch_dims=axis) for axis in (0, 1, 2)],
        (4, 5, 4),
    ),
    "gather elements": (lambda g, x: g.gather_elements(x, ints(g, [[1, 1, -1]]), dim=1), (2, 3)),
    "gather nd": (
        lambda g, x: g.gather_nd(x, ints(g, [[[1], [1]], [[-1], [0]]]), batch_dims=1),
        (2, 3, 2),
    ),
    "weighted gather": (
        lambda g, x, w: g.weighted_gather(x, ints(g, REPEATED), w, axis=1),
        (2, 4, 3),
        (2, 2),
    ),
    "scatter": (
        lambda g, x, y: [
            g.scatter_data(x, ints(g, [[1], [-1], [1]]), y, cumulative=adds)
            for adds in (False, True)
        ],
        (4, 2),
        (3, 2),
    ),
    "scatter elements": (
        lambda g, x, y: [
            g.scatter_elements(x, ints(g, [[1, 1], [0, -1]]), y, dim=1, reduction=reduction)
            for reduction in ("NONE", "ADD")
        ],
        (2, 3),
        (2, 2),
    ),
    "top k": (lambda g, x: g.top_k(x, k=2)[0], (3, 5)),
    "embedding": (
        lambda g, table: [
            g.embedding(table, ints(g, [[1, 3], [1, pad]], "int32"), pad_idx=pad) for pad in (-1, 2)
        ],
        (4, 3),
    ),
    "bags": (
        lambda g, table, weights: [
            g.lengths_sum(table, ints(g, [2, 0, 3], "int32")),
            g.sparse_lengths_sum(table, ints(g, BAGGED, "int32"), ints(g, [3, 0, 2], "int32")),
            g.sparse_lengths_weighted_sum(
                table, weights, ints(g, BAGGED, "int32"), ints(g, [3, 0, 2], "int32")
            ),
        ],
        (5, 2),
        (6,),
    ),
    "embedding bag": (
        lambda g, table, weights: [
            g.embedding_bag(
                table,
                weights,
                ints(g, indices, "int32"),
                ints(g, offsets, "int32"),
                has_end_offset=end,
            )
            for indices, offsets, end in (
                ([99, 0, 2, 2, 1, 0], [1, 3, 3], False),
                (BAGGED, [0, 3, 5], True),
                (BAGGED, [0, 3, 5, 0, 2], True),
            )
        ],
        (5, 2),
        (6,),
    ),
    "sums and products": (
        each("batched_reduce_add", "batched_reduce_prod", axis=1),
        np.array([[0.5, 0, 2], [1, -2, 3]]),
    ),
    "extremes": (each("batched_reduce_max", "batched_reduce_min", axes=(0, 2)), (2, 3, 4)),
    "running sums": (
        lambda g, x: [g.cum_sum(x, dim=-1), g.cum_sum(x, exclusive=True, reverse=True)],
        (3, 4),
    ),
    "products": (
        lambda g, x, w, b: [
            g.fully_connected(x, w, b),
            g.mat_mul(w, g.transpose(w, shuffle=(1, 0))),
        ],
        (3, 4),
        (4, 2),
        (2,),
    ),
    "batch product": (each("batch_mat_mul"), (2, 3, 4), (2, 4, 2)),
    "pairwise": (
        lambda g, a, b: g.batched_pairwise_dot_product(a, b, a, num_inputs=3, vector_size=3),
        (2, 3),
        (2, 3),
    ),
    "convolution": convolution(IMAGES, (4, 3, 2, 3), pads=(1, 0, 1, 2)),
    "strided convolution": convolution(
        (1, 4, 8, 7),
        (6, 2, 3, 2),
        strides=(2, 3),
        dilation=(1, 2),
        group=2,
        pads=(3, 0, 1, 1),
        layout="NCHW",
    ),
    "depthwise": convolution(IMAGES, (3, 3, 3, 1), strides=(2, 2), pads=(1, 1, 1, 1), group=3),
    "fused activation": convolution(
        IMAGES, (2, 1, 1, 3), fused_activation="CLIP", fused_activation_args=(-0.5, 0.5)
    ),
    "convolution 3d": (window("convolution_3d", (2, 1, 2)), (1, 3, 2, 3, 2), (2, 2, 1, 2, 2), (2,)),
    "transposed convolution": (
        lambda g, x, w, b: [
            g.conv_transpose(
                x, w, b, kernels=(3, 2), strides=(2, 2), pads=(1, 0, 1, 0), group=2, dest_type=type
            )
            for type in (None, like(x, 1, 8, 5, 4))
        ],
        (1, 3, 2, 4),
        (2, 3, 2, 4),
        (4,),
    ),
    "max pool": (window("max_pool", (3, 2), strides=(2, 1), pads=(1, 2, 0, 0)), IMAGES),
    "max pool with argmax": (
        lambda g, x: g.max_pool_with_argmax(x, kernels=(2, 2), layout="NCHW")[0],
        (1, 2, 3, 3),
    ),
    "sliding max": (lambda g, x: g.sliding_max(x, axis=1, kernel=2, pads=(2, 1))[0], (2, 4)),
    "box max": (
        lambda g, x: g.box_max(
            x, g.constant("boxes", np.array([[0, 0, 0, 2, 3], [1, 1, -1, 9, 2], [1, 2, 2, 2, 3]]))
        )[0],
        (2, 3, 3, 2),
    ),
    "average pools": (
        lambda g, x: [
            g.adaptive_avg_pool(x, like(x, 2, 2, 4, 3)),
            *(
                g.avg_pool(
                    x, kernels=(3, 2), strides=(2, 1), pads=(1, 2, 0, 0), count_include_pads=counts
                )
                for counts in (False, True)
            ),
        ],
        IMAGES,
    ),
    "batch normalization": (
        each("batch_normalization", channel_idx=1),
        (2, 6, 2),
        (6,),
        (6,),
        (6,),
        POSITIVE,
    ),
    "layer normalization": (each("layer_normalization"), (2, 2, 3, 2), (3, 2), (3, 2)),
    "local response": (
        lambda g, x: g.local_response_normalization(x, half_window_size=1, alpha=0.5)[0],
        (2, 5),
    ),
    "soft max": (each("soft_max", "log_soft_max"), (2, 2, 5)),
    "cross entropy": (lambda g, x: g.cross_entropy_loss(g.soft_max(x), ints(g, [2, 0, 2])), (3, 4)),
    "self attention": (lambda g, x: g.attention(x, x, x, scale=0.7), (2, 4, 3)),
    "banded attention": (
        lambda g, x, keys, bias: g.attention(
            x, keys, keys, bias, ints(g, [[[0]], [[1]]]), causal=True, window=2, banded=[0]
        ),
        (2, 3, 2),
        (2, 4, 2),
        (1, 1, 4),
    ),
    "masked attention": (
        lambda g, query, key, values, bias: g.attention(
            query,
            key,
            values,
            bias,
            g.constant("hidden", HIDDEN),
            zero_undefined=True,
            key_shuffle=(1, 0, 2),
        ),
        (2, 3, 2),
        (4, 2, 2),
        (2, 4, 5),
        (1, 3, 4),
    ),
}
