import numpy as np

from tests.importer.models import noise
from tests.importer.rows import Row


def einsum(equation, *shapes, dtype=np.float32, by_numpy=False):
    inputs = [noise(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]
    oracle = (lambda *xs: np.asarray(np.einsum(equation, *xs))) if by_numpy else None
    return Row("Einsum", *inputs, equation=equation, oracle=oracle)


ROWS = [
    Row("Det", noise(4, 4), opset=11),
    Row("Det", noise(2, 3, 5, 5), opset=22),
    Row("Det", noise(2, 0, 0), oracle=np.linalg.det),
    einsum("ij,jk", (2, 3), (3, 4)),
    einsum("bhqd, bhkd -> bhqk", (2, 3, 4, 5), (2, 3, 6, 5)),
    einsum("aB", (2, 3), by_numpy=True),
    einsum("ijk->j", (2, 3, 4)),
    einsum("ii", (4, 4)),
    einsum("ijii->ji", (3, 2, 3, 3), by_numpy=True),
    einsum("i,j->ji", (2,), (3,), dtype=np.int64),
    einsum("ij,ij->ij", (2, 3), (2, 3)),
    einsum(",i", (), (3,), by_numpy=True),
    einsum("...ij,...jk", (2, 1, 3, 4), (5, 4, 2), by_numpy=True),
    einsum("i...j,j->...i", (2, 3, 4, 5), (5,), dtype=np.float64),
    einsum("ij,ij->i", (2, 1), (2, 3), by_numpy=True),
    einsum("ab,cd,bc,be->ad", (2, 3), (4, 5), (3, 4), (3, 2)),
    einsum("i,i,i->", (3,), (3,), (3,), dtype=np.int32),
    einsum("ij,jk", (2, 0), (0, 3), by_numpy=True),
    einsum("ij,jk", (2, 3), (3, 2), dtype=np.float16, by_numpy=True),
    Row(
        "com.microsoft.Inverse", noise(2, 3, 4, 4) + 3 * np.eye(4, dtype=np.float32)[::-1], opset=1
    ),
    Row("com.microsoft.Inverse", np.float64([[0, 2], [4, 0]]), opset=1),
]

REFUSED = [
    (Row("com.microsoft.Inverse", noise(2, 3), opset=1), "its shape must be"),
    (Row("Det", noise(2, 3)), "not square"),
    (einsum("ij,jk", (2, 3)), "2 terms for 1 inputs"),
    (einsum("ijk", (2, 3)), "does not fit an input of rank 2"),
    (einsum("i1", (2, 3)), "must be letters"),
    (einsum("...i...", (2, 3)), "at most one ellipsis"),
    (einsum("ij->ii", (2, 2)), "repeats a letter"),
    (einsum("ij->k", (2, 2)), "one that no input has"),
    (einsum("ii", (2, 3)), "differ in size"),
    (einsum("ij,jk", (2, 3), (4, 5)), "cannot broadcast"),
    (Row("Einsum", noise(2), noise(2, dtype=np.float16), equation="i,i"), "of one kind"),
]
