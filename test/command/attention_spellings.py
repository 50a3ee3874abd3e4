"""Attention as exporters spell it. Each function returns a Net with the output `y`."""

import itertools
import math
from functools import partial

import numpy as np
from onnx import helper, numpy_helper

# All different, so that no mix-up of axes goes unseen.
BATCH, QUERIES, KEYS, PAST, HEADS, WIDTH = 3, 5, 7, 2, 4, 6
HIDDEN = HEADS * WIDTH
SIZES = {"batch": BATCH, "queries": QUERIES, "keys": KEYS, "past": PAST, "total": PAST + QUERIES}
SCALE = WIDTH**-0.5


class Net:
    """`net.Add(x, 1.0)` adds a node. Floats and arrays become constants, lists int64 ones."""

    def __init__(self, dtype=np.float32, opset=17):
        self.dtype, self.opset = np.dtype(dtype), opset
        self.nodes, self.constants, self.inputs, self.outputs = [], [], [], []
        self.feeds, self.numbers = {}, itertools.count()
        self.rng = np.random.default_rng(0)

    def __getattr__(self, op):
        def call(*inputs, outputs=1, **attributes):
            names = [f"v{next(self.numbers)}" for _ in range(outputs)]
            self.nodes.append(helper.make_node(op, map(self.name, inputs), names, **attributes))
            return names if outputs > 1 else names[0]

        return call

    def name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def random(self, *dims):
        return self.rng.uniform(-1, 1, [SIZES.get(d, d) for d in dims]).astype(self.dtype)

    def input(self, *dims, data=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.random(*dims) if data is None else data
        element = helper.np_dtype_to_tensor_dtype(self.feeds[name].dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, dims))
        return name

    def output(self, value, rank=3):
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.outputs.append(helper.make_tensor_value_info(value, element, [None] * rank))
        return self

    def model(self):
        graph = helper.make_graph(self.nodes, "g", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def split_heads(self, x, heads=HEADS, width=WIDTH, order=(0, 2, 1, 3)):
        return self.Transpose(self.Reshape(x, [0, 0, heads, width]), perm=order)

    def merge_heads(self, x):
        return self.Reshape(self.Transpose(x, perm=[0, 2, 1, 3]), [0, 0, -1])

    def by_head(self, length, heads=HEADS, width=WIDTH):
        return self.split_heads(self.input("batch", length, heads * width), heads, width)

    def scores(self, q, k):
        return self.Mul(self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2])), SCALE)

    def attend(self, scores, v):
        return self.merge_heads(self.MatMul(self.Softmax(scores, axis=3), v))

    def repeat(self, x, heads):
        repeated = self.Expand(self.Unsqueeze(x, [2]), [1, 1, HEADS // heads, 1, 1])
        return self.Reshape(repeated, [0, HEADS, -1, WIDTH])

    def visible(self, keys="keys"):
        """Padded on the left, padded on the right and empty, under a causal mask."""
        count = SIZES[keys]
        padding = np.stack([np.arange(count) >= 3, np.arange(count) < count - 2, np.zeros(count)])
        causal = np.tri(QUERIES, count, count - QUERIES)
        data = (padding[:, None, None] * causal).astype(bool)
        return self.input("batch", 1, "queries", keys, data=data)

    @property
    def lowest(self):
        return float(np.finfo(self.dtype).min)


def plain(adjust=lambda net, scores: scores, **options):
    net = Net(**options)
    q, k, v = net.by_head("queries"), net.by_head("keys"), net.by_head("keys")
    return net.output(net.attend(adjust(net, net.scores(q, k)), v))


def added_lowest(net, scores):
    return net.Add(scores, net.Where(net.visible(), 0.0, net.lowest))


def added_input(net, scores):
    net.visible()
    data = np.where(net.feeds["x3"], 0, net.lowest).astype(net.dtype)
    data[0, 0, :, -1] = -np.inf
    return net.Add(net.input("batch", 1, "queries", "keys", data=data), scores)


def key_padding(net, scores):
    data = np.float32([[0, 0, 1, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0, 0], [0] * KEYS])[:, None, None]
    mask = net.input("batch", 1, 1, "keys", data=data.astype(net.dtype))
    return net.Add(scores, net.Mul(net.Sub(1.0, mask), net.lowest))


def filled(fill):
    return lambda net, scores: net.Where(net.Not(net.visible()), fill or net.lowest, scores)


def keys_filled(fill):
    data = np.arange(KEYS) < np.array([KEYS, 3, 0])[:, None, None, None]
    return lambda net, scores: net.Where(net.input("batch", 1, 1, "keys", data=data), scores, fill)


def expanded_as_scores(net, scores):
    return net.Where(net.Expand(net.visible(), net.Shape(scores)), scores, net.lowest)


def several(net, scores):
    scores = net.Add(scores, net.input(HEADS, "queries", "keys"))
    scores = net.Where(net.visible(), net.Div(scores, 2.0), net.lowest)
    return net.Max(key_padding(net, scores), net.lowest)


MASKS = {
    "none": lambda net, scores: scores,
    "added lowest": added_lowest,
    "added input": added_input,
    "key padding": key_padding,
    "filled lowest": filled(None),
    "keys filled with -1e4": keys_filled(-1e4),
    "keys filled with -1": keys_filled(-1.0),
    "subtracted": lambda net, s: net.Sub(s, net.input("keys")),
    "query bias": lambda net, s: net.Add(s, net.input("queries", 1)),
    "unnamed sizes": lambda net, s: net.Add(s, net.input(*[None] * 3, data=net.random(1, 1, KEYS))),
    "expanded as scores": expanded_as_scores,
    "several": several,
}


def sdpa(**options):
    """PyTorch's export: the scale on both operands, keys transposed at rank 3, a NaN guard."""
    net = Net(**options)
    q, k, v = net.by_head("queries"), net.by_head("keys"), net.by_head("keys")
    flat = net.Reshape(k, net.Concat([-1], net.Shape(k, start=2), axis=0))
    shape = net.Concat(net.Shape(k, end=2), [WIDTH, -1], axis=0)
    k = net.Reshape(net.Transpose(flat, perm=[0, 2, 1]), shape)
    width = net.Cast(net.Shape(q, start=3), to=helper.np_dtype_to_tensor_dtype(net.dtype))
    root = net.Sqrt(net.Div(1.0, net.Sqrt(width)))
    scores = net.MatMul(net.Mul(q, root), net.Mul(k, root))
    weights = net.Softmax(net.Add(scores, net.Where(net.visible(), 0.0, -np.inf)))
    return net.output(net.merge_heads(net.MatMul(net.Where(net.IsNaN(weights), 0.0, weights), v)))


def einsum():
    net = Net()
    q, k, v = (
        net.Reshape(net.input("batch", length, HIDDEN), [0, 0, HEADS, WIDTH])
        for length in ("queries", "keys", "keys")
    )
    scores = net.Einsum(net.Div(k, 3.0), q, equation="...khd,...qhd->...khq")
    y = net.Einsum(v, net.Softmax(scores, axis=1), equation="bkhd,bkhq->bqhd")
    return net.output(net.Reshape(y, [0, 0, HIDDEN]))


def grouped(heads=2, **options):
    net = Net(**options)
    k, v = net.by_head("keys", heads), net.by_head("keys", heads)
    if heads > 1:
        k, v = net.repeat(k, heads), net.repeat(v, heads)
    return net.output(net.attend(added_lowest(net, net.scores(net.by_head("queries"), k)), v))


def cached(heads=HEADS, *, fills=False, **options):
    net = Net(**options)
    k, v = (
        net.Concat(net.input("batch", heads, "past", WIDTH), net.by_head("queries", heads), axis=2)
        for _ in "kv"
    )
    net.output(k, 4).output(v, 4)
    if heads < HEADS:
        k, v = net.repeat(k, heads), net.repeat(v, heads)
    scores = net.scores(net.by_head("queries"), k)
    if fills:
        return net.output(net.attend(net.Where(net.visible("total"), scores, net.lowest), v))
    mask = net.Where(net.visible("total"), 0.0, net.lowest)
    return net.output(net.attend(net.Add(scores, mask), v))


def folded():
    """BART's and CLIP's: heads in the batch, and out of it for the mask."""
    net = Net()
    sizes = {"queries": QUERIES, "keys": KEYS}
    q, k, v = (
        net.Reshape(net.split_heads(net.input("batch", sizes[n], HIDDEN)), [-1, sizes[n], WIDTH])
        for n in ("queries", "keys", "keys")
    )
    scores = net.MatMul(net.Mul(q, SCALE), net.Transpose(k, perm=[0, 2, 1]))
    masked = added_lowest(net, net.Reshape(scores, [-1, HEADS, QUERIES, KEYS]))
    y = net.MatMul(net.Softmax(net.Reshape(masked, [-1, QUERIES, KEYS])), v)
    return net.output(net.merge_heads(net.Reshape(y, [-1, HEADS, QUERIES, WIDTH])))


def positions_first(batch_first=False):
    """nn.MultiheadAttention's, with a mask for each head of each batch."""
    net = Net()
    swap = partial(net.Transpose, perm=[1, 0, 2])

    sources = [
        swap(net.input("batch", n, HIDDEN)) if batch_first else net.input(n, "batch", HIDDEN)
        for n in ("queries", "keys", "keys")
    ]
    q, k, v = (swap(net.Reshape(x, [0, -1, WIDTH])) for x in sources)
    mask = net.input("all", "queries", "keys", data=net.random(BATCH * HEADS, QUERIES, KEYS))
    weights = net.Softmax(net.Add(mask, net.MatMul(q, net.Transpose(k, perm=[0, 2, 1]))))
    y = net.Reshape(swap(net.MatMul(weights, v)), net.Shape(sources[0]))
    return net.output(swap(y) if batch_first else y)


def packed(order="thd"):
    """One projection, whose channels are a product of three parts, heads and width."""
    net = Net()
    sizes = [{"t": 3, "h": HEADS, "d": WIDTH}[axis] for axis in order]
    whole = net.Reshape(net.input("batch", "queries", 3 * HIDDEN), [0, 0, *sizes])
    whole = net.Transpose(whole, perm=[f"bs{order}".index(axis) for axis in "tbhsd"])
    q, k, v = (net.Gather(whole, i) for i in range(3))
    return net.output(net.attend(net.scores(q, k), v))


def windows(batch="batch", **options):
    """Swin's: the batch holds two windows of each image, each with a mask of its own."""
    net = Net(**options)
    x = net.Reshape(net.input(batch, 2 * KEYS, 3 * HIDDEN), [-1, KEYS, 3, HEADS, WIDTH])
    parts = net.Split(net.Transpose(x, perm=[2, 0, 3, 1, 4]), outputs=3)
    q, k, v = (net.Squeeze(part, [0]) for part in parts)
    scores = net.Add(net.scores(q, k), net.random(1, HEADS, KEYS, KEYS))
    scores = net.Add(net.Reshape(scores, [-1, 2, HEADS, KEYS, KEYS]), net.random(2, 1, KEYS, KEYS))
    return net.output(net.attend(net.Reshape(scores, [-1, HEADS, KEYS, KEYS]), v))


def bidirectional():
    """LightGlue's: one similarity serves both directions."""
    net = Net()
    a, b, va, vb = (net.by_head(n) for n in ("queries", "keys", "queries", "keys"))
    similarity = net.Einsum(net.Mul(a, 0.7), net.Mul(b, 0.7), equation="bhid,bhjd->bhij")
    ya = net.Einsum(net.Softmax(similarity), vb, equation="bhij,bhjd->bhid")
    back = net.Softmax(net.Transpose(similarity, perm=[0, 1, 3, 2]))
    yb = net.Einsum(net.Transpose(back, perm=[0, 1, 3, 2]), va, equation="bhji,bhjd->bhid")
    return net.output(net.merge_heads(ya)).output(net.merge_heads(yb))


def channels_first():
    """A convolutional network's: one head, and the weights as the second operand."""
    net = Net()
    q, k, v = (net.input("batch", WIDTH, n) for n in ("queries", "keys", "keys"))
    weights = net.Softmax(net.MatMul(net.Transpose(q, perm=[0, 2, 1]), k))
    return net.output(net.MatMul(v, net.Transpose(weights, perm=[0, 2, 1])))


def operands(q, k, v):
    """Inputs with these axes, as they are. A pair is a symbol and its size in the run."""
    net = Net()

    def declare(dims):
        pairs = [d if isinstance(d, tuple) else (d, d) for d in dims]
        return net.input(*[p[0] for p in pairs], data=net.random(*[p[1] for p in pairs]))

    y = net.MatMul(net.Softmax(net.MatMul(declare(q), declare(k))), declare(v))
    return net.output(y, max(map(len, (q, k, v))))


def softmax_in_float32():
    net = Net(np.float16)
    scores = added_lowest(net, net.scores(net.by_head("queries"), net.by_head("keys")))
    weights = net.Cast(net.Softmax(net.Cast(scores, to=1)), to=10)
    return net.output(net.merge_heads(net.MatMul(weights, net.by_head("keys"))))


def projected(biased="qkv", length="queries"):
    net = Net()
    x, memory = net.input("batch", length, HIDDEN), net.input("batch", "keys", HIDDEN)
    parts = {
        n: net.MatMul(x if n == "q" else memory, net.random(HIDDEN, HIDDEN) / 4) for n in "qkv"
    }
    for name in biased:
        parts[name] = net.Add(net.random(HIDDEN), parts[name])
    q, k, v = map(net.split_heads, parts.values())
    return net.output(net.attend(net.scores(q, k), v))


def shuffled(seed, biased="whgqk"):
    """Every tensor has a random order and grouping of its factors, but the ends are batch-first."""
    net = Net()
    net.rng = np.random.default_rng(seed)
    sizes = {"b": -1, "w": 2, "h": 3, "g": 2, "q": QUERIES, "k": KEYS, "c": 4, "v": WIDTH}

    def grouping(factors):
        order = "".join(net.rng.permutation(list(factors)))
        return "".join(f + " " * net.rng.integers(2) for f in order).split()

    def shape(axes):
        return [max(-1, math.prod(sizes[f] for f in axis)) for axis in axes]

    def move(x, source, target):
        given, wanted = "".join(source), "".join(target)
        x = net.Transpose(net.Reshape(x, shape(given)), perm=[given.index(f) for f in wanted])
        return net.Reshape(x, shape(target))

    def operand(target):
        source = grouping("".join(target).replace("b", ""))
        return move(net.input("batch", *shape(source)), ["b", *source], target)

    outer = grouping("bwhg")
    scores = net.MatMul(operand([*outer, "q", "c"]), operand([*outer, "c", "k"]))
    apart = list(net.rng.permutation(list("bwhgqk")))
    bias = net.random(*(sizes[f] if f in biased and net.rng.integers(2) else 1 for f in apart))
    scores = net.Add(move(scores, [*outer, "q", "k"], apart), bias)
    outer = grouping("bwhg")
    weights = net.Softmax(move(scores, apart, [*outer, "q", "k"]))
    result = ["b", *grouping("whgqv")]
    y = move(net.MatMul(weights, operand([*outer, "k", "v"])), [*outer, "q", "v"], result)
    return net.output(y, len(result))
