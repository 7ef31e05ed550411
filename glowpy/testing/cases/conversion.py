import math

import numpy as np

from glowpy import ir
from glowpy.testing.harness import FLOATS, Case, Draw, Tensor, stored
from glowpy.testing.ragged import FUSED, fused

INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
PLAIN = (*FLOATS, *INTEGERS, "bool")
NARROW_FLOATS = tuple(str(kind) for kind in ir.ElemKind if kind.is_narrow_float)
NARROW = (*NARROW_FLOATS, "int4", "uint4", "int2", "uint2")
LIMITS = [sign * 2**bits for sign in (1, -1) for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64)]
WHOLE = [limit + step for limit in LIMITS for step in (-1, 0, 1)] + [257, 259, 2049, 2051, 65520]
FRACTIONS = [math.nan, math.inf, -math.inf, -0.0, 0.1, -0.9, 2.5, -3.7, 1e-7, 1e-42, 1e30, 1e300]


def awkward(kind):
    if kind in FLOATS:
        return Draw(kind=kind, values=np.array(WHOLE + FRACTIONS, float))
    if kind == "bool":
        return np.array([False, True])
    return np.array([x for x in WHOLE if np.iinfo(kind).min <= x <= np.iinfo(kind).max], kind)


def as_integer(x, kind):
    low, high = np.iinfo(kind).min, np.iinfo(kind).max
    if isinstance(x, float):
        return 0 if math.isnan(x) else int(min(max(x, low), high))
    return (x - low) % (high - low + 1) + low


def cast(source, target):
    def oracle(x):
        type = ir.TensorType(target, x.shape)
        if target in INTEGERS:
            return Tensor(type, np.array([as_integer(item, target) for item in x.tolist()], target))
        return Tensor(type, stored(x, type))

    return Case("ConvertTo", {"input": awkward(source)}, oracle, {}, (target,), label=source)


def repack(source, target):
    codes = np.random.default_rng(0).integers(2 ** FUSED[source][0], size=(3, 6))
    scales, offsets = np.array([[0.1, 1e-6, 3], [-2.7, 2049, 0]], FUSED[source][1][-1])
    return Case(
        "ConvertTo",
        {"input": fused(source, codes, scales, offsets)},
        lambda _: fused(target, codes, scales, offsets),
        kinds=(target,),
        label=source,
    )


def every_value(kind):
    kind = ir.ElemKind.of(kind)
    return np.arange(2**kind.bits, dtype=np.uint8).view(kind.dtype)


def exactly(array):

    return Tensor(ir.TensorType(array.dtype, array.shape), array)


def narrow_cast(x, target):
    """Held to the casts of ml_dtypes, on inputs that float32 holds exactly."""
    dtype = ir.ElemKind.of(target).dtype
    is_whole = ir.ElemKind.of(x.dtype).group.endswith("integer")

    def oracle(x):
        return exactly(x.astype(np.int64 if is_whole else np.float64).astype(dtype))

    return Case("ConvertTo", {"input": x}, oracle, kinds=(target,), label=f"narrow {x.dtype}")


def around_ties(kind):
    values = every_value(kind).astype(np.float32)
    ladder = np.unique(values[np.isfinite(values) & (abs(values) > 1e-38)])
    ties = ladder[:-1] / 2 + ladder[1:] / 2
    beyond = [0, -0.0, -1, 3e38, -3e38, math.inf, -math.inf, math.nan]
    near = [np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)]
    return np.concatenate([ladder, *near, beyond], dtype=np.float32)


def bit_cast(source, target):
    old, new = ir.ElemKind.of(source), ir.ElemKind.of(target)
    bits = np.random.default_rng(0).integers(2 ** min(old.bits, 8), size=(2, 48), dtype=np.uint8)
    return Case(
        "BitCast",
        {"src": bits.view(old.dtype)},
        lambda _: exactly(bits.view(new.dtype)),
        kinds=(target,),
        free_kinds=("src", "dest") if old.bits == 64 else (),
        label=source,
    )


QUARTERS = np.float32([*np.arange(-10, 18, 0.25), math.inf, math.nan])
BIT_CASTS = {"float16": "int16", "uint32": "float32", "complex64": "int64", "int4": "float4e2m1"}

CASES = [
    *(
        narrow_cast(every_value(source), target)
        for source in NARROW
        for target in ("float32", "float16")
    ),
    *(narrow_cast(around_ties(target), target) for target in NARROW_FLOATS),
    *(narrow_cast(QUARTERS, target) for target in NARROW if target not in NARROW_FLOATS),
    *(narrow_cast(np.arange(-20, 20, dtype=np.int32), target) for target in NARROW),
    *(narrow_cast(every_value("int4"), target) for target in ("uint64", "bool", "uint2")),
    *(narrow_cast(every_value("f6e3m2"), target) for target in ("int8", "int4", "float4e2m1")),
    *(bit_cast(source, target) for source, target in BIT_CASTS.items()),
    *(cast(source, target) for source in PLAIN for target in PLAIN),
    *(repack(old, new) for old in FUSED for new in FUSED if FUSED[old][0] <= FUSED[new][0]),
]
