"""The default passes see through the operators of a model that is already compressed."""

import numpy as np
import pytest
from attention_spellings import HEADS, Net
from harness import assert_same_results, graphir, operators, optimise_checked

WIDTH, KV_HEADS = 16, 2
HIDDEN = HEADS * WIDTH
OWN = "com.microsoft"
TARGETS = {"standard": ("--opset", 23), "runtime": ("--target", "onnxruntime")}
# Results are below 10, after sums of 64 roundings of 6e-8.
TOLERANCE = 1e-4


def four_bits(net, x, columns=HIDDEN):
    weights = net.rng.integers(0, 256, (columns, HIDDEN // 32, 16), np.uint8)
    scales = net.rng.uniform(0.01, 0.03, (columns, HIDDEN // 32))
    sizes = {"K": HIDDEN, "N": columns, "bits": 4, "block_size": 32}
    return net.MatMulNBits(x, weights, scales, domain=OWN, **sizes)


def eight_bits(net, x):
    weights = net.rng.integers(-64, 64, (HIDDEN, HIDDEN), np.int8)
    return net.DynamicQuantizeMatMul(x, weights, 0.003, domain=OWN)


def heads_by_shape(net, x):
    """As exporters write it, so that only inference can tell the number of heads."""
    sizes = net.Concat(net.Shape(x, end=2), [-1, WIDTH], axis=0)
    return net.Transpose(net.Reshape(x, sizes), perm=[0, 2, 1, 3])


def optimised(net, flags):
    """The operators that are left, once ONNX Runtime and `verify` have both agreed."""
    model = net.model()
    model.opset_import.add(domain=OWN, version=1)
    after = optimise_checked(model, *flags)
    assert_same_results(model, after, TOLERANCE, **net.feeds)
    np.savez("in.npz", **net.feeds)
    graphir("verify", "in.onnx", "out.onnx", "--inputs", "in.npz")
    return operators(after)


@pytest.mark.parametrize("dense", [four_bits, eight_bits])
@pytest.mark.parametrize(
    ("target", "fused"), [("standard", "Attention"), ("runtime", f"{OWN}.MultiHeadAttention")]
)
def test_attention_fuses_behind_quantised_projections(dense, target, fused):
    net = Net()
    x = net.input("batch", "queries", HIDDEN)
    q, k, v = (heads_by_shape(net, dense(net, x)) for _ in "qkv")
    left = optimised(net.output(net.attend(net.scores(q, k), v)), TARGETS[target])
    assert (left[fused], left.total()) == (1, 4)


@pytest.mark.parametrize(
    ("target", "fused"),
    [("standard", "RMSNormalization"), ("runtime", f"{OWN}.SkipSimplifiedLayerNormalization")],
)
def test_a_norm_fuses_behind_group_query_attention(target, fused):
    net = Net()
    x = net.input(1, "queries", HIDDEN)
    k, v = (four_bits(net, x, KV_HEADS * WIDTH) for _ in "kv")
    past = [net.input(1, KV_HEADS, "past", WIDTH) for _ in "kv"]
    last, total = net.input(1, data=np.int32([6])), net.input(data=np.array(7, np.int32))
    mixed, *presents = net.GroupQueryAttention(
        four_bits(net, x), k, v, *past, last, total,
        outputs=3, domain=OWN, num_heads=HEADS, kv_num_heads=KV_HEADS,
    )  # fmt: skip
    h = net.Reshape(mixed, net.Shape(x))
    mean = net.ReduceMean(net.Pow(h, 2.0), axes=[2])
    normal = net.Mul(h, net.Reciprocal(net.Sqrt(net.Add(mean, 1e-5))))
    net.output(net.Mul(normal, net.random(HIDDEN)))
    for present in presents:
        net.output(present, 4)
    left = optimised(net, TARGETS[target])
    assert (left[fused], left[f"{OWN}.GroupQueryAttention"], left.total()) == (1, 1, 5)
