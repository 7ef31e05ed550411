"""The model that most tests of the tools look into."""

from tests.importer.models import noise, parse

FEEDS = {"x": noise(5, 16)}
OPERATIONS = 2 * (2 * 5 * 16 * 16)


def layers():
    """Each product has an epilogue, and the last three nodes are one loop."""
    graph = """(float[5,16] x) => (float[5,16] y) {
        [first] a = MatMul(x, w)
        [gate] b = Sigmoid(a)
        [second] c = MatMul(b, v)
        [shift] d = Add(c, bias)
        [squash] e = Tanh(d)
        [normalise] f = Softmax(e)
        [negate] g = Neg(f)
        [again] h = Tanh(g)
        [last] y = Exp(h)
    }"""
    return parse(graph, w=noise(16, 16), v=noise(16, 16, seed=1) / 4, bias=noise(16))


def light():
    """For any number of rows, and quick to compile."""
    graph = "(float[N,16] x) => (y) { [scale] a = Mul(x, w) \n [normalise] y = Softmax(a) }"
    return parse(graph, w=noise(16))


def staged():
    graph = """(float[6] x, int64[2] n) => (y) {
        shape = CumSum(n, axis)
        matrix = Reshape(x, shape)
        y = Softmax(matrix)
    }"""
    return parse(graph, axis=0), {"x": noise(6), "n": [3, -1]}
