"""Functions of tensors, which together reach every imported operator. Eager PyTorch is the oracle.

Each parameter's default describes its argument. Small rows share a function, and so a compilation.
"""
# ruff: noqa: B008

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F

aten = torch.ops.aten
NAN, INF = math.nan, math.inf


class Random(NamedTuple):
    shape: tuple
    dtype: torch.dtype = torch.float32
    span: tuple | None = None

    def draw(self, generator):
        if self.dtype.is_floating_point or self.dtype.is_complex:
            if self.span is None:
                return torch.randn(self.shape, dtype=self.dtype, generator=generator)
            return torch.empty(self.shape, dtype=self.dtype).uniform_(
                *self.span, generator=generator
            )
        return torch.randint(*self.span, self.shape, generator=generator).to(self.dtype)


def floats(*shape, within=None, dtype=torch.float32):
    return Random(shape, dtype, within)


def ints(*shape, within=(-9, 10), dtype=torch.int64):
    return Random(shape, dtype, within)


def bools(*shape):
    return Random(shape, torch.bool, (0, 2))


ROWS = {}
M, ROW, UNIT, POSITIVE = (
    floats(3, 5),
    floats(5),
    floats(3, 5, within=(-1, 1)),
    floats(3, 5, within=(1, 3)),
)
CUBE, IMAGE, VOLUME, LINE = (
    floats(3, 4, 5),
    floats(2, 4, 7, 9),
    floats(2, 4, 5, 6, 7),
    floats(2, 4, 9),
)
WHOLE, COUNTS, FLAGS = ints(3, 5), ints(3, 5, within=(1, 5)), bools(3, 5)
SPECIAL = torch.tensor([NAN, INF, -INF, 0.0, -0.0, 1.0, -2.5, 1e30])
TIES = torch.tensor([[1.0, 3.0, 3.0, 0.0, 0.0], [2.0, NAN, 5.0, NAN, -1.0], [-INF, 0, INF, 4, 4]])
C4, VAR4 = floats(4), floats(4, within=(0.5, 2))


def row(function):
    ROWS[function.__name__] = function
    return function


def each(names, *arguments, **keywords):
    return [getattr(torch, name)(*arguments, **keywords) for name in names.split()]


# Elementwise


@row
def functions(x=UNIT, y=POSITIVE, n=COUNTS):
    trigonometric = each("sin cos tan asin acos atan sinh cosh tanh asinh atanh", x)
    others = each("exp exp2 expm1 log1p erf sigmoid", x)
    positive = each("sqrt rsqrt reciprocal log log2 log10 acosh", y)
    return [torch.stack(trigonometric + others + positive), n.sqrt(), n / 2]


@row
def exact_logarithms(x=torch.tensor([1.0, 8.0, 1000.0, 2.0**29, 1e7, 0.125], dtype=torch.float64)):
    return x.log2().floor(), x.log10().floor()


@row
def special_functions(x=POSITIVE, y=POSITIVE):
    return x.digamma(), x.polygamma(2), torch.special.zeta(x + 1, y), x.nextafter(y) - x


@row
def rounding(x=floats(3, 5, within=(-40, 40)), n=WHOLE):
    whole = each("floor ceil round trunc sign neg abs relu", x)
    return torch.stack(whole), x.round(decimals=1), x.round(decimals=-1), n.abs() + n.sign()


@row
def special_values(x=SPECIAL):
    tests = each("isnan isinf signbit isfinite", x)
    y = x.flip(0)
    return *tests, x.sign(), x.relu(), x.nan_to_num(), x.maximum(y), x.clamp(-1, 1), x.pow(-0.5)


@row
def arithmetic(x=M, y=ROW, n=WHOLE):
    return (
        torch.add(x, y, alpha=2) - x * y / 3,
        1 - x,
        torch.sub(n, x, alpha=0.5),
        n * 2 + 0.5,
        n.true_divide(y),
    )


@row
def two_operands(x=M, y=POSITIVE):
    return each("atan2 hypot copysign fmod remainder minimum maximum fmax fmin", x, y - 2)


@row
def powers(x=POSITIVE, y=M, n=COUNTS):
    return x**y, x**2, x**0.5, x**-1, x**1.7, 2**y, n**2, n**n


@row
def divisions(
    n=WHOLE, d=COUNTS, x=torch.tensor([1.0, -1.0, 7.5, 0.0]), y=torch.tensor([0.1, 0.3, -2, 3])
):
    truncated = [torch.div(a, b, rounding_mode="trunc") for a, b in ((n, -d), (x, y))]
    by_number = aten.div.Scalar_mode(n, 4, rounding_mode="floor")
    return n // d, n % -d, 7 % d, n.fmod(d), x // y, x // 0, *truncated, by_number


@row
def bits(n=WHOLE, d=COUNTS, u=ints(3, 5, within=(0, 256), dtype=torch.uint8)):
    shifts = each("bitwise_left_shift bitwise_right_shift", n, d)
    by_number = each("bitwise_left_shift bitwise_right_shift", u, 3)
    return (n & d) + (n | 6) + (n ^ d) + ~n, *shifts, *by_number, n << 2, n >> 1, u - 200


@row
def logic(a=FLAGS, b=FLAGS, n=WHOLE):
    logical = each("logical_and logical_or logical_xor", a, n)
    return *logical, n.logical_not(), a + b, a * b, ~a & b, a.maximum(b), a > b


@row
def comparisons(x=M, n=WHOLE, u=ints(5, within=(0, 100), dtype=torch.uint8)):
    return *each("eq ne lt le gt ge", n, 2), n > 0.5, x <= n, u < 200, u > -200, u == n


@row
def selections(x=M, y=ROW, a=FLAGS, n=WHOLE):
    clamps = x.clamp(min=y), x.clamp(1, -1), n.clamp(max=3), n.clamp(-0.5, 2.5), F.relu6(x * 9)
    return a.where(a, ~a), torch.where(a, x, n), x.masked_fill(a, -INF), *clamps


@row
def conversions(x=floats(3, 5, within=(-200, 200)), n=WHOLE):
    copied = torch.empty(2, 3, 5).copy_(n)
    return (
        x.long(),
        x.to(torch.int8),
        n.bool(),
        x.half().float(),
        x.double(),
        copied,
        x.view(torch.int32),
    )


@row
def activations(x=floats(3, 5, within=(-5, 5)), slopes=ROW):
    plain = [f(x) for f in (F.gelu, F.silu, F.hardswish, F.hardsigmoid, F.mish, F.selu, F.celu)]
    tuned = F.gelu(x, approximate="tanh"), F.leaky_relu(x, 0.2), F.elu(x, 0.7), F.softplus(x, 2, 6)
    return torch.stack([*plain, *tuned, F.prelu(x, slopes), F.logsigmoid(x)])


# Complex numbers


@row
def complex_numbers(x=floats(3, 5, 2), r=POSITIVE, y=M):
    z = torch.view_as_complex(x + 1) * torch.polar(r, y) + torch.complex(y, r) * 2j
    return (
        z,
        torch.cat([z.t()[1:], z.t() * r.t()]),
        torch.view_as_real(z) * 2,
        z.abs(),
        z.angle(),
        y.angle(),
    )


@row
def fourier(x=floats(3, 12)):
    spectrum = torch.fft.rfft2(x, norm="ortho")
    return spectrum, torch.fft.irfft(spectrum), torch.fft.ifft(spectrum, norm="forward")


# Creation and movement


@row
def creation(x=M):
    n = x.shape[0]
    zeros = torch.zeros(n), torch.zeros_like(x), x.new_zeros(2)
    ones = torch.ones(n, dtype=torch.bool), torch.ones_like(x), x.new_ones(2)
    full = torch.full((n,), 3), torch.full_like(x, 2.7, dtype=torch.int32), x.new_full((2,), n)
    ranges = torch.arange(n), torch.arange(2, n + 4), torch.arange(1, -1, -0.3), torch.eye(3)
    return *zeros, *ones, *full, *ranges, aten.fill.Scalar(x, 4), torch.scalar_tensor(2)


@row
def empty_tensors(x=M):
    strided = torch.empty_strided((3, 5), (1, 3)), x.new_empty_strided((3, 5), (5, 1))
    plain = torch.empty(3, 5), torch.empty_like(x), x.new_empty(3, 5)
    return [y.copy_(x) for y in (*strided, *plain, torch.empty_permuted((3, 5), (1, 0)))]


@row
def views(x=CUBE):
    y = x.permute(2, 0, 1).unsqueeze(1).transpose(0, 2).squeeze(1).reshape(-1, 4)
    ones = x[:1, :, :1]
    squeezed = ones.squeeze() + ones.squeeze((0, 1)).t()
    return y * 2, squeezed, ones.expand(2, -1, 3) + 1, aten.alias(x).detach().clone()


@row
def literal_tensors(x=M):
    return x + torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0])


@row
def slices(x=CUBE):
    parts = x[1:, ::2, -3:], x[-1], x[:, 9:], x[:, -9:2], *x.split(2, 2), *x.split([1, 3], 1)
    return [part + 1 for part in (*parts, *x.unbind(0))]


@row
def writes_to_slices(x=CUBE, y=M):
    x = x.clone()
    x[:, 1] = y
    x[1:, ::2] += 1
    x[..., -2:] = 0
    x.diagonal(1, 2, 1).mul_(3)
    return x


@row
def joins(x=M, n=WHOLE):
    joined = torch.cat([x, torch.empty(0), n], -1), torch.stack([x, x * 2], 1)
    return (
        *joined,
        x.repeat(2, 1, 2),
        x.flip(0, 1),
        x.roll(2, 1),
        x.tril(1),
        x.repeat_interleave(2, 0),
    )


@row
def pads(x=IMAGE, line=LINE, volume=VOLUME):
    given = (line, (2, -1)), (x, (1, 2, 3, 0)), (volume, (1, 0, 0, 1, 2, 1))
    continued = [F.pad(y, sizes, mode) for y, sizes in given for mode in ("reflect", "replicate")]
    return F.pad(x, (1, -2, 0, 3), value=1.5), F.pad(line, (1, 2), "circular"), *continued


@row
def strided_views(x=CUBE):
    y = (x * 2).transpose(0, 1)
    written = torch.as_strided_scatter(x, x[0, :2, :2], (2, 2), (7, 2), 3)
    return (
        x.unfold(1, 2, 2) + 1,
        x.diagonal(-1, 2, 0) + 1,
        y[1:].as_strided((2, 3), (4, 1)) + 1,
        written,
    )


@row
def pixels(x=floats(2, 4, 4, 6)):
    columns = F.unfold(x, 3, padding=1, stride=2)
    return F.pixel_shuffle(x, 2), columns, F.fold(columns, (4, 6), 3, padding=1, stride=2)


# Indexing


@row
def lookups(x=CUBE, i=ints(2, 3, within=(0, 3))):
    picked = x.index_select(2, i[0]), x.gather(1, i[None].expand(2, 2, 3)), F.embedding(i, x[0])
    return *picked, x[:, i - 2], x[i, :, i[0]], x[:, i, i], aten._unsafe_index(x, [i])


@row
def writes_by_index(x=CUBE, i=torch.tensor([2, 0]), y=floats(2, 4)):
    apart, inner = x.clone(), x.index_copy(1, i, x[:, :2] * 2)
    apart[i, :, i] = y
    summed = x.index_put([torch.cat([i, i])], y[0, :, None], accumulate=True)
    return apart, inner, summed, x.index_fill(2, i, 7), aten._unsafe_index_put(x, [i], y[0, 0])


@row
def writes_by_mask(x=CUBE, a=bools(3, 4), y=floats(60)):
    filled, rows = x.clone(), x.clone()
    filled[x > 0] = 2.0
    rows[a] = y[:5]
    return filled, rows, x.masked_scatter(a[..., None], y)


@row
def scatters(x=M, i=ints(2, 4, within=(0, 3)), y=M):
    distinct = torch.tensor([[2, 0, 1]])
    plain = x.scatter(1, distinct, y), x.scatter(0, i, 2.0), x.scatter_add(0, i, y)
    older = x.scatter(0, i, y, reduce="multiply"), x.scatter(0, i, 2, reduce="add")
    forms = ("amax", True), ("amin", False), ("mean", True), ("mean", False), ("prod", False)
    return *plain, *older, *(x.scatter_reduce(0, i, y, r, include_self=s) for r, s in forms)


@row
def embedding_bags(table=M, i=ints(7, within=(0, 3)), at=torch.tensor([0, 2, 2, 5]), w=floats(7)):
    weighted = F.embedding_bag(i, table, at, mode="sum", per_sample_weights=w)
    padded = [F.embedding_bag(i, table, at, mode=mode, padding_idx=1) for mode in ("mean", "max")]
    return weighted, *padded, aten._embedding_bag(table, i, at)[0]


# Ordering and reductions


@row
def sorting(x=M, ties=TIES):
    stable = *ties.sort(stable=True, descending=True), *ties.sort(stable=True)
    return *x.topk(2), *x.topk(2, 0, largest=False), *x.sort(0), *stable


@row
def searching(x=floats(3, 5, within=(-1, 7)), keys=torch.tensor([0.0, 1, 1, 4, 6])):
    x = x.round()
    rows = torch.searchsorted(keys.expand(3, 5).contiguous(), x, right=True, out_int32=True)
    repeated = x.repeat_interleave(torch.tensor([2, 0, 3]), 0, output_size=5)
    return repeated, torch.bucketize(x, keys), rows, x.histc(4, 0, 3)


@row
def sums(x=CUBE, n=ints(3, 5, dtype=torch.int8)):
    whole = each("sum mean prod max min", x)
    some = (
        x.sum((0, -1)),
        x.mean(1, keepdim=True),
        x.prod(2),
        x.amax((0, 1)),
        x.amin(),
        x.logsumexp(1),
    )
    return *whole, *some, n.sum(1), (n > 0).sum(), x[0, 0, 0].sum(0)


@row
def any_and_all(n=ints(3, 5, within=(0, 2))):
    return n.any(), n.any(1), n.any((0, 1), keepdim=True), n.all(0), (n > 0).amax(0)


@row
def positions_of_extremes(x=TIES):
    return x.argmax(), x.argmin(1), *x.max(1), *x.min(0, keepdim=True)


@row
def statistics(x=CUBE):
    norms = [torch.linalg.vector_norm(x, order, 1) for order in (2, 1, 0, 3, INF)]
    return x.var(1), x.std(correction=0), *torch.var_mean(x, (0, 2), keepdim=True), *norms


@row
def running(x=M, a=FLAGS):
    return x.cumsum(1), a.cumsum(-1), x.cumprod(0), x.logcumsumexp(1)


# Matrices


@row
def products(x=CUBE, w=floats(6, 5), b=floats(6), v=ROW):
    y = x.transpose(1, 2)
    plain = x @ w.T, x[0].mm(y[0]), x.bmm(y), w.mv(v), v.dot(v), F.linear(x, w, b), F.linear(v, w)
    summed = torch.addmm(b, x[0], w.T), torch.baddbmm(x[..., :1], x, y, beta=2, alpha=0.5)
    others = torch.einsum("bij,kj,j->kb", x, w, v), F.bilinear(w[:, :4], w, x, b[:3])
    return *plain, *summed, torch.addmv(b, w, v), *others


@row
def experts(x=floats(6, 8, dtype=torch.bfloat16), w=floats(3, 8, 8, dtype=torch.bfloat16)):
    return F.grouped_mm(x, w.transpose(1, 2), offs=torch.tensor([2, 2, 6], dtype=torch.int32))


@row
def attention(q=floats(2, 4, 5, 8), k=floats(2, 2, 7, 8), bias=floats(5, 7), a=bools(2, 1, 5, 7)):
    attend, blind = F.scaled_dot_product_attention, a & (torch.arange(5) > 0)[:, None]
    flash = aten._scaled_dot_product_flash_attention_for_cpu(q, q, q, is_causal=True)[0]
    grouped = attend(q, k, k * 2, blind, enable_gqa=True), attend(q[:, :2], k, k, is_causal=True)
    return flash, *grouped, attend(q[0, 0], k[0], k[1], bias, scale=0.3)


@row
def fused_layers(x=floats(2, 3, 4), w=floats(12, 4), b=floats(12)):
    hidden = torch.arange(3) >= torch.tensor([[3], [2]])
    heads, norm, square = (4, 2, w, b, w[:4], b[:4]), (b[4:8], b[8:]), (w[4:8], b[:4])
    layer = aten._transformer_encoder_layer_fwd(
        x, *heads, True, True, 1e-5, *norm, *norm, *square, *square
    )
    return *aten._native_multi_head_attention(x, x, x, *heads, hidden, True, True, 1), layer


@row
def linear_algebra(x=CUBE, y=M):
    return torch.cdist(x, y[None]), torch.cdist(y, y, 1), F.pdist(y), torch.linalg.det(x[..., :4])


# Normalization


@row
def layer_norms(x=CUBE, w=ROW, b=ROW):
    native = aten.native_layer_norm(x, (4, 5), None, None, 1e-3)
    return F.layer_norm(x, (5,), w, b), *native, F.rms_norm(x, (5,), w), F.layer_norm(w, (5,))


@row
def channel_norms(x=IMAGE, w=C4, b=C4, mean=C4, var=VAR4):
    groups = aten.native_group_norm(x, w, None, 2, 4, 63, 2, 1e-5)
    return F.batch_norm(x, mean, var, w, b), F.instance_norm(x, weight=w, bias=b), *groups


@row
def batch_norm_in_training(x=IMAGE, w=C4, mean=C4, var=VAR4):
    mean, var = mean.clone(), var.clone()
    own = F.batch_norm(x, None, None, training=True)
    return F.batch_norm(x, mean, var, w, None, training=True, momentum=0.3), mean, var, own


@row
def softmax(x=CUBE):
    return x.softmax(-1), x.log_softmax(1), F.normalize(x, dim=2)


# Windows


@row
def convolutions(x=IMAGE, w=floats(6, 2, 3, 2), b=floats(6), line=LINE):
    plane = F.conv2d(x, w, b, stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2)
    return plane, F.conv1d(line, w[..., 0], padding="same", groups=2)


@row
def other_convolutions(x=IMAGE, w=floats(4, 3, 3, 3), volume=VOLUME, v=floats(3, 4, 2, 2, 2)):
    return F.conv_transpose2d(x, w, stride=2, padding=1, output_padding=1), F.conv3d(volume, v)


@row
def max_pools(x=IMAGE, volume=VOLUME, line=LINE):
    indexed = F.max_pool2d(x, 3, 2, 1, dilation=(1, 2), return_indices=True)
    plain = F.max_pool2d(x[0], 2, ceil_mode=True), F.max_pool1d(line, 2), F.max_pool3d(volume, 2)
    return *indexed, *plain


@row
def average_pools(x=IMAGE, volume=VOLUME):
    padded = F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), F.avg_pool2d(x, 4, 3, 1, True)
    return *padded, F.avg_pool2d(x, 2, divisor_override=3), F.avg_pool3d(volume, 2)


@row
def adaptive_pools(x=IMAGE, volume=VOLUME):
    means = F.adaptive_avg_pool2d(x, (3, 11)), F.adaptive_avg_pool3d(volume, (1, 3, 7))
    return *means, F.adaptive_max_pool2d(x, (2, 4)), F.adaptive_max_pool3d(volume, 2)


@row
def nearest_pixels(line=LINE, x=IMAGE, volume=VOLUME):
    given = (line, {"size": 14}), (x, {"scale_factor": 1.7}), (volume, {"size": (5, 3, 9)})
    return [
        F.interpolate(y, mode=m, **how) for y, how in given for m in ("nearest", "nearest-exact")
    ]


@row
def factors_that_keep_or_double_a_size(x=IMAGE):
    modes = "nearest", "nearest-exact", "bilinear", "bicubic"
    return [F.interpolate(x, scale_factor=(1.12, 2.1), mode=mode) for mode in modes]


@row
def interpolation(line=LINE, x=IMAGE, volume=VOLUME):
    return (
        F.interpolate(line, scale_factor=1.3, mode="linear"),
        F.interpolate(x, (10, 4), mode="bilinear", align_corners=True),
        F.interpolate(volume, (5, 6, 3), mode="trilinear"),
        F.interpolate(x, scale_factor=2.0, mode="bicubic"),
        *(F.interpolate(x, (3, 12), mode=m, antialias=True) for m in ("bilinear", "bicubic")),
    )


@row
def grids(x=IMAGE, grid=floats(2, 3, 4, 2), volume=VOLUME, points=floats(2, 2, 2, 3, 3)):
    forms = (
        ("bilinear", "zeros", False),
        ("nearest", "border", True),
        ("bicubic", "reflection", False),
    )
    planar = [F.grid_sample(x, grid, *form) for form in forms]
    return *planar, F.grid_sample(volume, points, align_corners=True)


# Recurrent layers


def _layer_weights(w, b, gates, inputs):
    return [w[: 4 * gates, :inputs], w[: 4 * gates, -4:], b[: 4 * gates], b[-4 * gates :]]


@row
def lstm(x=floats(2, 3, 5), h=floats(4, 2, 4), w=floats(16, 8), b=floats(16)):
    weights = [
        y * (n + 1) / 4 for n in range(4) for y in _layer_weights(w, b, 4, 5 if n < 2 else 8)
    ]
    return torch.lstm(x, (h, h * 2), weights, True, 2, 0.0, False, True, True)


@row
def gru_and_rnn(x=floats(3, 2, 5), h=floats(1, 2, 4), w=floats(12, 8), b=floats(12)):
    rest, plain = (1, 0.0, False, False, False), _layer_weights(w, b, 1, 5)
    gated = torch.gru(x, h, _layer_weights(w, b, 3, 5), True, *rest)
    return (
        *gated,
        *torch.rnn_tanh(x, h, plain, True, *rest),
        *torch.rnn_relu(x, h, plain[:2], False, *rest),
    )
