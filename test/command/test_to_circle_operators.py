"""Each ONNX operator, converted alone and with no check to refuse a mistake."""

import numpy as np
import pytest
from circle_conversion import assert_agrees, convert, fed, single, weights

IMAGE = (2, 4, 7, 6)
LINE = (2, 4, 9)
VOLUME = (1, 4, 4, 5, 6)
UNIT = fed([-1, -0.6, -1e-3, 0, 0.3, 0.99], "f")
WIDE = fed([-1e30, -200, -20, -4.5, -1.3, -1e-4, 0, 0.2, 2.5, 3.9, 95, 1e30], "f")
LONG = fed([-(2**62) - 3, -7, -6, 0, 7, 2**40 + 1, 2**62 + 5, 2**53 + 1])
DIVISORS = fed([3, 2, -4, 5, -2, 7, 2**33 + 1, 1])
FLAGS = fed([[True, False, True], [False, False, True]])
BYTES = fed([[200, 3, 100], [7, 255, 0]], np.uint8)
TIES = [[3, 9, 9, 1], [2, 2, 2, 5]]


def layer(op, gates, *more, directions=1, batch=2, **attributes):
    x = (batch, 4, 3) if attributes.get("layout") else (4, batch, 3)
    w, r = weights(directions, gates * 5, 3), weights(directions, gates * 5, 5)
    b = weights(directions, gates * 10)
    outputs = 3 if op == "LSTM" else 2
    return single(op, x, w, r, b, *more, outputs=outputs, hidden_size=5, **attributes)


def resize(mode, transform, scales=None, sizes=None, shape=IMAGE, **attributes):
    attributes |= {"mode": mode, "coordinate_transformation_mode": transform}
    return single("Resize", shape, None, scales and np.float32(scales), sizes, **attributes)


ELEMENTWISE = [
    *(single(op, WIDE) for op in ("Erf", "Softplus", "Softsign", "Mish", "Asinh", "Atan")),
    *(single(op, UNIT) for op in ("Asin", "Acos", "Tan", "Sinh", "Cosh")),
    *(single(op, (3, 5), alpha=1.5) for op in ("Elu", "Celu", "Selu", "ThresholdedRelu")),
    single("Atanh", fed([-0.9, 0, 0.4], "f")),
    single("Acosh", fed([1, 1.5, 1e30], "f")),
    single("HardSigmoid", (3, 5), alpha=0.3, beta=0.4),
    single("Shrink", (3, 5), bias=0.2, lambd=1.0),
    single("Swish", (3, 5), alpha=0.7, opset=24),
    single("QuickGelu", (3, 5), domain="com.microsoft"),
    single("FastGelu", (3, 5), weights(5), domain="com.microsoft"),
    single("PRelu", IMAGE, weights(4, 1, 1)),
    single("PRelu", (1,), (4,)),
    single("Round", fed([-2.5, -0.5, 0.5, 1.5, 2.4], "f")),
    single("Clip", (3, 5), None, ()),
    single("Clip", LONG, -6, 7),
    single("IsNaN", fed([np.nan, 1, np.inf], "f")),
    single("IsInf", fed([np.nan, 1, np.inf, -np.inf], "f"), detect_positive=0),
    single("Div", LONG, DIVISORS),
    single("Div", fed([-7, 7, -7], "i"), fed([2, -2, -2], "i")),
    single("Mod", LONG, DIVISORS),
    single("Mod", (4, 5), (5,), fmod=1),
    single("Abs", LONG),
    single("Sign", LONG),
    single("Pow", fed([-3, 4]), 3),
    single("Pow", (3, 5), 3),
    single("Mean", (3, 5), (5,), (3, 1)),
    single("Xor", FLAGS, fed([True, True, False])),
    single("Add", BYTES, BYTES),
    single("Less", BYTES, np.uint8(100)),
    single("Cast", fed([-1.7, 0, 0.2, 2.9], "f"), to=7),
    single("Cast", fed([-1.7, 0, 0.2], "f"), to=9),
    single("Cast", fed([-3, 4], np.int8), to=1),
    # Ranks above the kernels' limits.
    single("Greater", (2, 3, 2, 2, 3), (2, 1, 1, 2, 3)),
    single("Sub", (2, 1, 2, 1, 2, 1, 2), (1, 3, 1, 3, 1, 3, 2)),
    single("Where", FLAGS, (2, 2, 1, 2, 1, 3), (3, 1, 2, 1)),
]

MOVEMENT = [
    single("Transpose", (2, 3, 2, 3, 2, 3, 2), perm=[5, 3, 1, 6, 4, 2, 0]),
    single("Transpose", (2, 3, 1, 4, 2, 3), perm=[0, 1, 4, 2, 3, 5]),
    single("Slice", IMAGE, [-100, 5], [-200, 0], [1, 2], [-1, -2]),
    single("Slice", (2, 3, 2, 4, 2, 3), [1, -1], [3, -9], [1, 3], [1, -2]),
    single("Split", FLAGS, [1, 2], axis=1, outputs=2),
    single("Concat", (2, 0, 3), (2, 2, 3), axis=1),
    single("Reshape", (1, 1), np.zeros(0, np.int64)),
    single("Expand", FLAGS, [2, 1, 3, 1, 1]),
    single("Range", 0.5, 40000.0, 0.5),
    single("HannWindow", 12),
    single("Tile", fed(TIES), [2, 3]),
    single("Pad", IMAGE, [0, 1, -2, 1, 0, 0, 3, -1], 2.5),
    single("Pad", (2, 2, 3, 2, 2, 3), [1, 2, 0, 1], None, [1, -1]),
    single("Pad", FLAGS, [0, 1, 1, 0]),
    *(single("Pad", LINE, [0, 1, 3, 0, 0, 4], mode=m) for m in ("reflect", "edge", "wrap")),
    single("Trilu", (2, 4, 5), fed(-1), upper=0),
    single("OneHot", fed([[0, -1], [3, 9]]), 4, [0.5, 2.0], axis=1),
    single("ReverseSequence", (4, 2, 3), fed([3, 1])),
    single("Gather", IMAGE, fed([[-1, 2], [0, -7]]), axis=2),
    single("Gather", FLAGS, -1, axis=1),
    single("GatherElements", (3, 4, 2), fed([[[-1], [0]], [[2], [-4]]]), axis=1),
    single("GatherND", IMAGE, fed([[1, -1], [-2, 2]])),
    single("GatherND", IMAGE, fed([[[-1, 3]], [[2, -7]]]), batch_dims=1),
    single("ScatterND", (4, 3), fed([[2], [-1], [2]]), (3, 3)),
    single("ScatterND", (4, 3), fed([[2, 1], [0, -1], [2, 1]]), (3,), reduction="add"),
    single("ScatterElements", (3, 4), fed([[1, 1], [-1, 0]]), (2, 2), axis=1, reduction="max"),
    single("GridSample", IMAGE, (2, 3, 5, 2)),
    single("GridSample", IMAGE, fed(weights(2, 3, 5, 2)), padding_mode="border", align_corners=1),
    single("GridSample", IMAGE, fed(weights(2, 3, 5, 2)), mode="nearest"),
]

REDUCTIONS = [
    *(single(f"Reduce{kind}", IMAGE, [1, -1]) for kind in ("Mean", "L1", "L2", "SumSquare")),
    single("ReduceLogSumExp", fed([[200, 199], [-300, -301]], "f"), [1], keepdims=0),
    single("ReduceProd", fed(TIES), keepdims=0),
    single("ReduceMax", FLAGS, [0]),
    single("ReduceSum", IMAGE, noop_with_empty_axes=1),
    single("ArgMax", fed(TIES, "f"), axis=1, select_last_index=1),
    single("ArgMin", fed(TIES), axis=1, keepdims=0),
    single("Hardmax", LINE, axis=1),
    single("TopK", fed(TIES), [2], outputs=2, largest=0),
    single("TopK", IMAGE, [3], outputs=2, axis=1),
    single("CumSum", fed(TIES), -1, exclusive=1, reverse=1),
    single("Softmax", IMAGE, axis=1),
    single("Softmax", IMAGE, axis=2, opset=11),
    single("LogSoftmax", LINE, axis=0),
    single("LayerNormalization", IMAGE, weights(7, 6), weights(6), axis=2, outputs=3),
    single("RMSNormalization", LINE, weights(9), opset=23),
    single("GroupNormalization", IMAGE, weights(4), weights(4), num_groups=2),
    single("InstanceNormalization", LINE, weights(4), weights(4)),
    single("BatchNormalization", IMAGE, (4,), (4,), (4,), [0.5, 1.0, 2.0, 3.0], epsilon=0.1),
    single("LpNormalization", fed([[0, 0], [3, 4]], "f")),
    single("MeanVarianceNormalization", IMAGE),
    single("LRN", IMAGE, size=3, alpha=0.3),
]

PRODUCTS = [
    single("MatMul", (5,), (2, 5, 3)),
    single("MatMul", LINE, weights(9)),
    single("MatMul", IMAGE, weights(6, 3)),
    single("MatMul", (2, 1, 2, 3, 2, 4), (3, 1, 3, 4, 5)),
    single("Gemm", (4, 3), (4, 5), (3, 1), transA=1, alpha=0.5, beta=2.0),
    single("Einsum", (2, 3, 4, 5), (2, 3, 6, 5), equation="bhid,bhjd->bhij"),
    single("Einsum", (2, 1, 3, 4), (1, 5, 4, 2), equation="...ij,...ja"),
    single("Einsum", (2, 3), (4,), (3, 5), equation="ab, c, bd -> ca"),
    single("Attention", (2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 8), (3, 5), opset=23),
    single("Attention", (2, 2, 3, 8), (2, 2, 3, 8), (2, 2, 3, 8), is_causal=1, opset=23),
    single(
        "Attention",
        (2, 3, 8),
        (2, 3, 4),
        (2, 3, 4),
        fed(np.tri(3, k=-1), bool),
        opset=23,
        q_num_heads=2,
        kv_num_heads=1,
        softcap=2.0,
    ),
    single(
        "Attention",
        (2, 1, 2, 4),
        (2, 1, 5, 4),
        (2, 1, 5, 4),
        None,
        None,
        None,
        fed([3, 5]),
        is_causal=1,
        opset=24,
    ),
    single("RotaryEmbedding", (1, 2, 3, 8), (5, 4), (5, 4), fed([[4, 0, 2]]), opset=23),
    single("DFT", (2, 6, 3, 2), 8, 1, inverse=1),
    single("STFT", (2, 30, 1), 4, weights(10)),
    layer("GRU", 3, linear_before_reset=1, direction="reverse"),
    layer("GRU", 3, fed([4, 2], "i"), (2, 2, 5), directions=2, direction="bidirectional"),
    layer("LSTM", 4, None, (1, 2, 5), (1, 2, 5), weights(1, 15)),
    layer("RNN", 1, activations=["LeakyRelu"], activation_alpha=[0.2], clip=1.0),
]

WINDOWS = [
    single("Conv", IMAGE, weights(3, 4, 3, 3), weights(3), pads=[1, 1, 1, 1], strides=[2, 2]),
    single("Conv", IMAGE, weights(3, 4, 2, 3), auto_pad="SAME_LOWER"),
    single("Conv", IMAGE, weights(6, 2, 3, 2), weights(6), group=2, dilations=[2, 1]),
    single("Conv", IMAGE, weights(8, 1, 3, 3), group=4, dilations=[2, 2], pads=[2, 0, 1, 3]),
    single("Conv", IMAGE, weights(3, 4, 2, 3), auto_pad="VALID", dilations=[3, 2]),
    single("Conv", LINE, (3, 4, 3), (3,), pads=[4, 0], strides=[2]),
    single("Conv", VOLUME, weights(2, 2, 2, 3, 2), group=2, pads=[1, 0, 1, 0, 2, 1]),
    single("ConvTranspose", IMAGE, weights(4, 3, 4, 4), weights(3), strides=[2, 2], pads=[1] * 4),
    single("ConvTranspose", IMAGE, weights(4, 1, 3, 2), group=2, dilations=[2, 3]),
    single("ConvTranspose", IMAGE, weights(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    single("ConvTranspose", IMAGE, weights(4, 2, 3, 3), strides=[2, 2], output_shape=[12, 12]),
    single("ConvTranspose", LINE, weights(4, 2, 1), strides=[3], auto_pad="SAME_UPPER"),
    single("ConvTranspose", LINE, weights(4, 2, 1), weights(2), strides=[3], output_shape=[27]),
    single("ConvTranspose", LINE, weights(4, 2, 2), weights(2), strides=[3], output_padding=[2]),
    single("ConvTranspose", VOLUME, weights(4, 2, 2, 3, 2), weights(2), strides=[2, 1, 2]),
    single("MaxPool", IMAGE, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
    single("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    single("MaxPool", LINE, kernel_shape=[3], dilations=[2], pads=[1, 2]),
    single("MaxPool", VOLUME, kernel_shape=[2, 2, 3], strides=[2, 1, 2]),
    *(
        single("AveragePool", IMAGE, kernel_shape=[3, 3], count_include_pad=counts, **window)
        for counts in (0, 1)
        for window in ({"pads": [1] * 4}, {"pads": [1] * 4, "strides": [2, 2], "ceil_mode": 1})
    ),
    single("AveragePool", VOLUME, kernel_shape=[2, 3, 2], pads=[1, 1, 0, 0, 1, 1]),
    single("GlobalMaxPool", LINE),
    *(single("DepthToSpace", (1, 8, 2, 3), blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
    single("SpaceToDepth", (1, 3, 4, 6), blocksize=2),
    resize("nearest", "asymmetric", [1, 1, 2, 3], nearest_mode="floor"),
    resize("nearest", "half_pixel", [1, 1, 1.5, 0.6]),
    *(
        resize("linear", transform, sizes=[2, 4, 10, 4])
        for transform in ("half_pixel", "align_corners", "asymmetric")
    ),
    resize("linear", "pytorch_half_pixel", [1, 1, 1.3, 0.2]),
    resize("linear", "half_pixel", [1, 1, 0.5, 0.5], antialias=1),
    resize("linear", "half_pixel", [1, 1, 1.1, 1.1]),
    resize("linear", "half_pixel", [1, 1, 2], shape=LINE),
    resize("linear", "half_pixel", [1, 1, 2, 2, 2], shape=VOLUME),
    resize("linear", "asymmetric", [0.7], shape=(1, 2, 3, 10), axes=[-1]),
    resize(
        "linear", "half_pixel", sizes=[9, 9], axes=[2, 3], keep_aspect_ratio_policy="not_larger"
    ),
    resize("cubic", "half_pixel", sizes=[2, 4, 9, 11], exclude_outside=1),
]

DEEP = (2, 1, 2, 3, 2, 1, 2, 2, 2)
HIGH_RANKS = [
    single("Softmax", DEEP, axis=2),
    single("LogSoftmax", DEEP),
    single("ReduceMean", DEEP, [0, 3, -2]),
    single("ReduceMax", DEEP[:7], [2], keepdims=0),
    single("ArgMax", DEEP, axis=3, select_last_index=1),
    single("Concat", DEEP, DEEP, axis=3),
    single("Split", DEEP, outputs=3, axis=3, num_outputs=3),
    single("Split", DEEP, [1, 2], outputs=2, axis=3),
    single("MatMul", DEEP, weights(2, 3)),
]


@pytest.mark.parametrize(
    "case",
    ELEMENTWISE + MOVEMENT + REDUCTIONS + PRODUCTS + WINDOWS + HIGH_RANKS,
    ids=lambda case: case[0].graph.name,
)
def test_operator_agrees(case):
    model, feeds = case
    convert(model, "--check", "off", "--passes", "none")
    assert_agrees(model, **feeds)
    convert(model)  # Nor does the check refuse it.
