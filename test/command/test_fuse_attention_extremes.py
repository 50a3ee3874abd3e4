"""fuse-attention on inputs at the edge: huge numbers, NaN, and sizes of 0 and 1."""

import attention_spellings as spell
import numpy as np
import pytest
from attention_spellings import HEADS, KEYS, QUERIES, WIDTH, Net
from harness import assert_same_results, operators, optimise
from test_fuse_attention import FLAGS, MULTI_HEAD, TOLERANCE, each_operator, fuse

LOWEST = float(np.finfo(np.float32).min)


def operands(net, queries="queries", keys="keys", values="keys"):
    """The inputs x0, x1 and x2, by head. Each length is a symbol, or a symbol and its size."""

    def declare(length):
        symbol, size = length if isinstance(length, tuple) else (length, length)
        data = net.random("batch", HEADS, size, WIDTH)
        return net.input("batch", HEADS, symbol, WIDTH, data=data)

    return map(declare, (queries, keys, values))


def guarded(net, scores, v):
    weights = net.Softmax(scores)
    return net.merge_heads(net.MatMul(net.Where(net.IsNaN(weights), 0.0, weights), v))


@each_operator
@pytest.mark.parametrize("garbage", [1e33, 3e38, np.nan])
@pytest.mark.parametrize(
    ("fill", "rows"), [(-np.inf, QUERIES), (LOWEST, QUERIES), (-1e9, 1), (-1e4, 1)]
)
def test_garbage_in_a_key_that_no_query_sees(fill, rows, garbage, op):
    net = Net(opset=13)
    q, k, v = operands(net)
    net.feeds[k][:, :, -1] = garbage
    visible = np.tri(rows, KEYS, 1, dtype=bool) & (np.arange(3) > 0)[:, None, None, None]
    mask = net.input("batch", 1, "queries" if rows > 1 else 1, "keys", data=visible)
    scores = net.Where(mask, net.scores(q, k), fill)
    fuse(net.output(guarded(net, scores, v) if fill == -np.inf else net.attend(scores, v)), op)


@each_operator
def test_garbage_in_a_cache_stays_in_the_present(op):
    net = spell.cached(fills=True)
    net.feeds["x0"][0, :, 0] = 3e38
    fuse(net, op)


@each_operator
def test_a_fill_keeps_its_weight_among_scores_as_low(op):
    net = spell.plain(spell.keys_filled(-1e4))
    net.feeds["x0"][:] = 1e4
    net.feeds["x1"][:] = -1
    fuse(net, op)


@pytest.mark.parametrize("heads", [HEADS, 2])
@pytest.mark.parametrize("past", [False, True])
def test_the_guard_leaves_nan_that_comes_from_the_values(past, heads):
    net = Net()
    q, k, v = (net.by_head("queries", n) for n in (HEADS, heads, heads))
    net.feeds["x2"][:, 1, WIDTH + 2] = np.nan
    if past:
        k, v = (net.Concat(net.input("batch", heads, "past", WIDTH), x, axis=2) for x in (k, v))
    if heads < HEADS:
        k, v = net.repeat(k, heads), net.repeat(v, heads)
    mask = net.Where(net.visible("total" if past else "queries"), 0.0, -np.inf)
    net.output(guarded(net, net.Add(net.scores(q, k), mask), v))
    for op in FLAGS if heads == HEADS else ["Attention"]:
        fuse(net, op)


@each_operator
def test_the_guard_still_catches_scores_that_overflow(op):
    net = Net()
    q, k, v = operands(net)
    net.feeds[q][0, 0, 0] = net.feeds[k][0, 0, 0] = 1e30
    fuse(net.output(guarded(net, net.scores(q, k), v)), op)


@each_operator
@pytest.mark.parametrize("past", [False, True])
def test_float16_scores_are_not_rounded(past, op):
    net = spell.cached(dtype=np.float16) if past else spell.plain(dtype=np.float16)
    for name in ("x0", "x1", "x4") if past else ("x0", "x1"):
        net.feeds[name] = net.feeds[name] / 16 + 20
    fuse(net, op)


@each_operator
def test_one_query_under_a_mask_of_several_rows(op):
    net = Net()
    q, k, v = operands(net, queries=("n", 1))
    fuse(net.output(net.attend(net.Add(net.scores(q, k), net.input("queries", "keys")), v)), op)


@each_operator
def test_one_key_under_a_mask_of_several_columns(op):
    net = Net()
    q, k, v = operands(net, keys=("n", 1))
    fuse(net.output(net.attend(net.Add(net.scores(q, k), net.input("queries", "keys")), v)), op)


def summed_by_einsum(keys, values):
    net = Net()
    q, k, v = operands(net, keys=keys, values=values)
    y = net.Einsum(net.Softmax(net.scores(q, k)), v, equation="bhqk,bhkd->bhqd")
    return net.output(y, 4)


@each_operator
def test_one_value_that_an_einsum_broadcasts(op):
    net = summed_by_einsum(KEYS, ("n", 1))
    after = optimise(net.model(), *FLAGS[op], "--check", "off")
    assert operators(after)[op] == 1
    assert_same_results(net.model(), after, TOLERANCE["float32"], **net.feeds)


def test_one_weight_that_an_einsum_may_broadcast_stays():
    model = summed_by_einsum(("n", 1), "keys").model()
    assert operators(optimise(model, "--opset", 23, "--check", "off"))["Softmax"] == 1


def test_channels_that_an_einsum_may_broadcast_stay():
    net = Net()
    q, k, v = (net.input(2, 3, width, data=net.random(2, 3, 1)) for width in ("c", "d", 1))
    y = net.MatMul(net.Softmax(net.Einsum(q, k, equation="bqc,bkc->bqk")), v)
    assert operators(optimise(net.output(y).model(), "--opset", 23))["Softmax"] == 1


@pytest.mark.parametrize("empty", ["batch", "queries", "keys"])
@pytest.mark.parametrize("outer", [(), ("past",)])
def test_the_runtimes_operator_takes_empty_tensors(outer, empty):
    net = Net()
    shapes = [("batch", *outer, HEADS, n, WIDTH) for n in ("queries", "keys", "keys")]
    q, k, v = (net.input(*shape) for shape in shapes)
    rank = len(shapes[0])
    scores = net.MatMul(q, net.Transpose(k, perm=[*range(rank - 2), rank - 1, rank - 2]))
    before = net.output(net.MatMul(net.Softmax(scores), v), rank).model()
    after = optimise(before, *FLAGS[MULTI_HEAD])
    assert operators(after)[MULTI_HEAD] == 1
    feeds = {
        name: net.random(*(0 if axis == empty else axis for axis in shape))
        for name, shape in zip((q, k, v), shapes, strict=True)
    }
    assert_same_results(before, after, TOLERANCE["float32"], **feeds)
