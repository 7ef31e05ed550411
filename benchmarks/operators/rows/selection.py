"""Ordering and selection."""

from benchmarks.operators.case import (
    TOKENS,
    Case,
    bools,
    boxes,
    constant,
    contrib,
    f32,
    i32,
    integers,
    ints,
    normal,
    op,
    uniform,
)


def suppression(count: int, classes: int, kept: int, *thresholds: float) -> Case:
    limits = ints(kept), *(constant([each]) for each in thresholds)
    return op("NonMaxSuppression", boxes(1, count), uniform(1, classes, count), *limits)


ROWS = {
    "TopK 50 of 50257": op("TopK", normal(8, 50257), ints(50), results=2),
    "TopK 1 of 1000": op("TopK", normal(256, 1000), ints(1), results=2),
    "TopK 2 of 8": op("TopK", normal(20_000, 8), ints(2), results=2),
    "TopK 1 of 10": op("TopK", normal(40_000, 10), ints(1), results=2),
    "TopK 1000 of 200000": op("TopK", normal(1, 200_000), ints(1000), results=2),
    "TopK all of 50257": op("TopK", normal(1, 50257), ints(50257), results=2),
    "TopK all of 100": op("TopK", normal(1000, 100), ints(100), results=2),
    "TopK first axis": op("TopK", normal(1000, 256), ints(5), axis=0, results=2),
    "TopK int64": op("TopK", integers(10**6, 8, 50257), ints(300), largest=0, results=2),
    "ArgMax last": op("ArgMax", normal(64, 50257), axis=-1),
    "ArgMax channels": op("ArgMax", normal(1, 21, 256, 256), axis=1),
    "ArgMax of 4": op("ArgMax", normal(100_000, 4), axis=1),
    "ArgMax int32": op("ArgMax", integers(50_000, 512, 2048, dtype=i32), axis=1),
    "ArgMin first": op("ArgMin", normal(2048, 512), axis=0),
    "Hardmax": op("Hardmax", normal(*TOKENS)),
    "NonZero": op("NonZero", bools(1024, 1024)),
    "NonZero sparse": op("NonZero", bools(1, 80, 128, 128, density=1e-4)),
    "NonZero float": op("NonZero", bools(500_000, density=0.05).then(f32)),
    "Compress": op("Compress", normal(20_000, 64), bools(20_000), axis=0),
    "Compress flat": op("Compress", normal(500_000), bools(500_000)),
    "Compress sparse": op("Compress", normal(500_000), bools(500_000, density=1e-3)),
    "Unique": op("Unique", integers(1000, 100_000), results=4),
    "Unique float": op("Unique", normal(50_000), results=4),
    "Unique unsorted": op("Unique", integers(30, 100_000), sorted=0, results=4),
    "Unique rows": op("Unique", integers(10, 10_000, 3), axis=0, results=4),
    "NonMaxSuppression 5000": suppression(5000, 1, 5000, 0.7),
    "NonMaxSuppression 80 classes": suppression(8400, 80, 100, 0.5, 0.99),
    "NonMaxSuppression unlimited": suppression(8400, 80, 2**40, 0.5, 0.995),
    "OneHot": op("OneHot", integers(1000, 1024), ints(1000), constant([0, 1])),
    "OneHot first axis": op("OneHot", integers(21, 256, 256), ints(21), constant([0, 1]), axis=0),
    "Trilu": op("Trilu", normal(1024, 1024)),
    "Trilu bool": op("Trilu", bools(1024, 1024), upper=0),
    "Trilu contrib": contrib("Trilu", normal(64, 128, 128)),
}
