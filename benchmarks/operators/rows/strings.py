"""Operators on strings."""

import numpy as np

from benchmarks.operators.case import (
    ML,
    contrib,
    integers,
    op,
)

NAMES = [f"Word{i}" for i in range(100)]
WORDS = integers(100, 2000).then(np.array(NAMES, object).take)
SENTENCES = integers(100, 200, 10).then(
    lambda rows: np.array([" ".join(NAMES[i] for i in row) for row in rows], object)
)

ROWS = {
    "StringConcat": op("StringConcat", WORDS, WORDS),
    "StringSplit": op("StringSplit", SENTENCES, results=2),
    "StringNormalizer": op("StringNormalizer", WORDS, case_change_action="LOWER", locale="C"),
    "RegexFullMatch": op("RegexFullMatch", WORDS, pattern="Word1.*"),
    "Tokenizer": contrib(
        "Tokenizer", SENTENCES, mark=0, mincharnum=1, pad_value="", separators=[" "]
    ),
    "CategoryMapper": op(f"{ML}.CategoryMapper", WORDS, cats_strings=NAMES, cats_int64s=range(100)),
}
