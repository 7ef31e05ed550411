from tests.importer.models import noise
from tests.importer.rows import Row

X = noise(2, 3, 4, 5)

ROWS = [
    Row("glowpy.Align", X, noise(3, 4), opset=1, axis=1, oracle=lambda x, b: b[..., None]),
    Row("glowpy.Align", X, noise(3), opset=1, oracle=lambda x, b: b[:, None, None]),
]
REFUSED = [(Row("glowpy.Align", X, noise(3, 4), opset=1, axis=3), "does not fit")]
