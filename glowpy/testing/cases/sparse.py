import numpy as np

from glowpy.testing.harness import FLOATS, INDICES, STORAGE, Case, Draw
from glowpy.testing.ragged import i32, i64, segment_ids

LENGTHS = i32(3, 0, 1, 2)
MASK = (2**40, -5, 7, 0)


def ranges(lengths):
    return np.stack([np.cumsum(lengths) - lengths, lengths], axis=1)


def range_fill(capacity):
    def oracle(lengths):
        counts = [count for length in lengths for count in range(length)]
        return np.pad(counts, (0, capacity - len(counts)))

    return Case(
        "LengthsRangeFill", {"lengths": LENGTHS}, oracle, {}, ("int32",), label=f"{capacity}"
    )


def last_values(lengths, indices, values):
    return dict(zip(zip(segment_ids(lengths), indices, strict=True), values, strict=True))


def to_dense(lengths, indices, values):
    found = last_values(lengths, indices, values)
    return np.array([[found.get((s, i), -1.5) for i in range(5)] for s in range(len(lengths))])


def masked(label, lengths, row, mask, kinds=("float32",)):
    def oracle(indices, values, default, lengths):
        found = last_values(lengths, indices, values)
        picked = [[found.get((s, id), default) for id in mask] for s in range(lengths.size)]
        return np.reshape(picked, (*lengths.shape, len(mask), *row))

    inputs = {
        "indices": i64(7, 2**40, 7, 3, -5, 2**41),
        "values": (6, *row),
        "default_value": row,
        "lengths": lengths,
    }
    members = {"mask": mask}
    return Case("SparseToDenseMask", inputs, oracle, members, kinds, same_scale=True, label=label)


def fill_examples(data, indicator):
    filled = np.zeros((len(indicator), *data.shape[1:]), data.dtype)
    filled[indicator != 0] = data
    return filled


def one_hot(data, lengths, values):
    return (np.repeat(data, lengths, axis=1) == values).astype(float)


def label_split(lengths, labels, values):
    order = np.argsort(labels, kind="stable")
    columns = np.argsort(order) % (len(labels) // 3)
    return values[order].reshape(3, -1), segment_ids(lengths)[order].reshape(3, -1), columns


CASES = [
    Case("LengthsToRanges", {"lengths": LENGTHS}, ranges, kinds=("int32",)),
    Case("LengthsToRanges", {"lengths": i32()}, ranges, kinds=("int32",), label="empty"),
    range_fill(6),
    range_fill(9),
    *(
        Case(
            "BatchSparseToDense",
            {"lengths": LENGTHS.astype(lengths), "indices": indices, "values": (6,)},
            to_dense,
            {"default_value": -1.5, "dense_last_dim": 5},
            kinds,
            label=lengths,
        )
        for lengths, indices, kinds in [
            ("int32", i64(4, 1, 4, 0, 3, 2), FLOATS),
            ("int64", i32(0, 0, 0, 4, 4, 1), FLOATS[:1]),
        ]
    ),
    masked("rows", LENGTHS, (2, 3), MASK, STORAGE),
    masked("scalars", np.array(6, np.int32), (), MASK),
    masked("empty", LENGTHS, (2,), ()),
    Case(
        "FillExamplesWithIndicator",
        {"data": (3, 2, 2), "indicator": i32(0, 1, -2, 0, 0, 5)},
        fill_examples,
        kinds=STORAGE,
        same_scale=True,
    ),
    Case(
        "FillExamplesWithIndicator",
        {"data": (2,), "indicator": np.array([True, False, True])},
        fill_examples,
        label="bool",
    ),
    Case(
        "FillExamplesWithIndicator",
        {"data": (0, 3), "indicator": i64(0, 0)},
        fill_examples,
        label="empty",
    ),
    Case(
        "BatchOneHot",
        {
            "data": Draw(values=[[1, 4, 3, 0], [2, 0, 1, 4], [4, 4, 3, 3]]),
            "lengths": LENGTHS,
            "values": Draw(values=[1, 2, 1, 3, 4, 0]),
        },
        one_hot,
        kinds=(*FLOATS, *INDICES, "int8q"),
        same_scale=True,
    ),
    Case(
        "BatchOneHot",
        {
            "data": Draw(values=[[np.nan], [-0.0], [np.inf]]),
            "lengths": i32(3),
            "values": Draw(values=[np.nan, 0.0, np.inf]),
        },
        one_hot,
        label="edges",
    ),
    Case(
        "SparseLabelSplit",
        {"lengths": LENGTHS, "indices": i64(2, 0, 2, 1, 1, 0), "values": (6,)},
        label_split,
        {"num_labels": 3},
        FLOATS,
        {"example_ids": "int32", "gradient_offset_map": "int32"},
    ),
]
