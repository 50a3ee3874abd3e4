"""The kernels of Circle's operators, against LiteRT, or NumPy for those that it lacks."""

from pathlib import Path

import numpy as np
import pytest
import tflite
from harness import ROOT, graphir, refusal
from tflite import Subgraph, ints, normal, table

X, Y, IMAGE = normal(2, 3, 4), normal(3, 1), normal(2, 7, 6, 4)
POSITIVE, FLAGS = np.abs(X) + 0.1, X > 0
WHOLE, DIVISORS = (9 * X).astype(np.int32), ints(3, -2, 5, -4)
INT32, INT64 = 2, 4


def case(name, *inputs, outputs=("float32",), kind=None, **options):
    """The first input is fed, and the others are constants."""
    kind = kind or name.title().replace("_", "")
    return pytest.param(
        name, inputs, outputs, table(kind + "Options", **options) if options else None, id=name
    )


def scalar(number):
    return np.array(number, np.float32 if isinstance(number, float) else np.int32)


def window(stride=2, **options):
    return {"strideH": stride, "strideW": 1, **options}


def strided(begin, end, strides, **masks):
    return case(
        "STRIDED_SLICE", X, ints(*begin), ints(*end), ints(*strides), **{"offset": False, **masks}
    )


UNARY = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG_SOFTMAX LOGISTIC NEG RELU RELU6 RELU_0_TO_1"
UNARY += " RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE GELU L2_NORMALIZATION"
BINARY = "ADD SUB MUL DIV MAXIMUM MINIMUM PRELU SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD"
COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
PADS = ints([0, 1], [2, 1], [1, 3])

CASES = [
    *(case(name, 4 * X) for name in UNARY.split()),
    *(case(name, POSITIVE) for name in ("LOG", "SQRT", "RSQRT")),
    *(case(name, X, Y) for name in BINARY.split()),
    *(
        case(name, WHOLE, DIVISORS, outputs=["int32"])
        for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR")
    ),
    *(case(name, WHOLE % 4, DIVISORS, outputs=["bool"]) for name in COMPARISONS.split()),
    *(case(name, FLAGS, Y > 0, outputs=["bool"]) for name in ("LOGICAL_AND", "LOGICAL_OR")),
    *(case("ADD", 5 * X, Y, fusedActivationFunction=code) for code in (1, 2, 3)),
    case("LOGICAL_NOT", FLAGS, outputs=["bool"]),
    case("POW", POSITIVE, Y),
    case("ADD_N", X, POSITIVE, X),
    case("GELU", X, approximate=True),
    case("LEAKY_RELU", X, alpha=0.3),
    case("CAST", 9 * X, outputs=["int32"]),
    case("CAST", FLAGS),
    case("DEQUANTIZE", X.astype(np.float16)),
    case("SELECT", np.array([True, False]), X, POSITIVE),
    case("SELECT_V2", FLAGS, X, Y),
    case("SOFTMAX", X, beta=0.7),
    case("FULLY_CONNECTED", X, normal(5, 12), normal(5), fusedActivationFunction=1),
    case("FULLY_CONNECTED", X, normal(5, 4), None, keepNumDims=True),
    case("BATCH_MATMUL", X, normal(5, 3), kind="BatchMatMul", adjX=True, adjY=True),
    case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, radius=1, bias=2.0, alpha=0.4, beta=0.6),
    *(
        entry
        for padding in (0, 1)
        for entry in (
            case(
                "CONV_2D",
                IMAGE,
                normal(5, 2, 3, 4),
                normal(5),
                **window(padding=padding, dilationWFactor=2),
            ),
            case(
                "CONV_2D",
                IMAGE,
                normal(6, 3, 2, 2),
                normal(6),
                **window(3, padding=padding, fusedActivationFunction=3),
            ),
            case(
                "CONV_3D",
                IMAGE[None],
                normal(2, 3, 2, 4, 5),
                normal(5),
                **window(padding=padding, strideD=1),
            ),
            case(
                "DEPTHWISE_CONV_2D",
                IMAGE,
                normal(1, 2, 3, 8),
                normal(8),
                **window(padding=padding, depthMultiplier=2, dilationHFactor=2),
            ),
            *(
                case(
                    name,
                    IMAGE,
                    kind="Pool2D",
                    **window(padding=padding, filterHeight=2, filterWidth=3),
                )
                for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
            ),
        )
    ),
    *(
        case(
            "TRANSPOSE_CONV",
            ints(2, height, width, 3),
            normal(3, taps, 3, 4),
            IMAGE,
            normal(3),
            **window(padding=padding),
        )
        for padding, taps, height, width in [
            (0, 3, 14, 6),
            (0, 4, 13, 6),
            (0, 1, 14, 6),
            (1, 3, 15, 8),
            (1, 3, 16, 8),
        ]
    ),
    *(
        case(name, IMAGE, ints(*size), alignCorners=corners, halfPixelCenters=centres)
        for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for size in [(13, 4), (1, 9)]
        for corners, centres in [(False, False), (True, False), (False, True)]
    ),
    *(
        case(name, X, ints(*axes), kind="Reducer", keepDims=keep)
        for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
        for axes, keep in [((0, -1, 2), False), ((1,), True)]
    ),
    case("SUM", X, ints(), kind="Reducer", keepDims=False),
    *(
        case(name, X > -1, ints(1), outputs=["bool"], kind="Reducer", keepDims=False)
        for name in ("REDUCE_ALL", "REDUCE_ANY")
    ),
    case("ARG_MAX", WHOLE % 3, scalar(-1), outputs=["int64"], outputType=INT64),
    case("ARG_MIN", X, ints(1), outputs=["int32"], outputType=INT32),
    case("CUMSUM", X, scalar(1), exclusive=True, reverse=True),
    case("TOPK_V2", X, scalar(2), outputs=["float32", "int32"]),
    case("RESHAPE", X, ints(4, -1)),
    case("RESHAPE", X, newShape=[-1, 2]),
    case("SQUEEZE", X[:1, :1], squeezeDims=[-2]),
    case("SQUEEZE", X[:1, :1], squeezeDims=[]),
    case("EXPAND_DIMS", X, scalar(-1)),
    case("TRANSPOSE", X, ints(2, 0, 1)),
    case("CONCATENATION", X, X[:, :2], axis=-2),
    case("PACK", X, POSITIVE, valuesCount=2, axis=-1),
    case("UNPACK", X, outputs=["float32"] * 3, num=3, axis=1),
    case("SPLIT", scalar(-1), X, outputs=["float32"] * 2, numSplits=2),
    case("SPLIT_V", X, ints(1, -1, 1), scalar(2), outputs=["float32"] * 3, numSplits=3),
    case("SLICE", X, ints(1, 0, 1), ints(1, -1, 2)),
    strided((0, -1, 9), (2, 0, -9), (1, -1, -2)),
    strided((1, 1, 0), (0, 9, 0), (1, 1, -1), beginMask=4, endMask=5),
    strided((-1, 1), (0, 3), (1, 1), shrinkAxisMask=1),
    strided((0, 0, 1), (0, 0, 3), (1, 1, 1), newAxisMask=1, ellipsisMask=2),
    strided((1, -2, 1), (1, 1, 2), (1, 1, 1), offset=True),
    case("FLOOR_DIV", ints(-(2**31), 2**31 - 1), ints(3, -3), outputs=["int32"]),
    case("RIGHT_SHIFT", WHOLE, ints(-1, 32, 33, 99), outputs=["int32"]),
    case("RIGHT_SHIFT", WHOLE, ints(0, 1, 3, 31), outputs=["int32"]),
    case("GATHER", X, ints([2, 0], [1, 1]), axis=-2),
    case("GATHER", X, ints([2, 0], [3, 1]), axis=2, batchDims=1),
    case("GATHER_ND", X, ints([1, 2], [0, 0])),
    case("EMBEDDING_LOOKUP", ints(2, 0), X[0]),
    case("SCATTER_ND", ints([1], [3], [1]), X[0], ints(5, 4)),
    case("DYNAMIC_UPDATE_SLICE", X, normal(1, 2, 2), ints(1, 5, -1)),
    case("ONE_HOT", ints([0, -1], [2, 7]), scalar(3), scalar(5.0), scalar(-1.0), axis=1),
    case("WHERE", FLAGS, outputs=["int64"]),
    case("REVERSE_V2", X, ints(1)),
    case("TILE", X, ints(2, 1, 3)),
    case("PAD", X, PADS),
    case("PADV2", X, PADS, scalar(7.0)),
    *(case("MIRROR_PAD", X, PADS, mode=mode) for mode in (0, 1)),
    case("BROADCAST_TO", Y, ints(2, 3, 4)),
    case("BROADCAST_ARGS", ints(3, 1), ints(2, 1, 4), outputs=["int32"]),
    case("FILL", ints(2, 3), scalar(1.5)),
    case("RANGE", scalar(9), scalar(1), scalar(-3), outputs=["int32"]),
    # In float64 these would have one step more, and in float32 a quotient more.
    case("RANGE", scalar(0.0), scalar(1.0), scalar(0.01)),
    case("FLOOR_DIV", np.float32([1, 6]), np.float32([0.1, 0.2])),
    case("SHAPE", X, outputs=["int32"], outType=INT32),
    case("RANK", X, outputs=["int32"]),
    case("DEPTH_TO_SPACE", normal(1, 2, 3, 8), blockSize=2),
    case("SPACE_TO_DEPTH", normal(1, 4, 6, 3), blockSize=2),
    case("SPACE_TO_BATCH_ND", IMAGE, ints(2, 3), ints([1, 0], [1, 2])),
    case("SPACE_TO_BATCH_ND", X, ints(2), ints([0, 1])),
    case("BATCH_TO_SPACE_ND", normal(12, 2, 3, 2), ints(2, 3), ints([1, 0], [1, 2])),
    case("BATCH_TO_SPACE_ND", X, ints(2), ints([0, 1])),
    case("ATAN2", X, X[::-1]),
    case("BUCKETIZE", X.round(), outputs=["int32"], boundaries=[-1, 0, 0.5]),
    case("FAKE_QUANT", X, min=-0.8, max=1.3, numBits=4),
    case("MATRIX_DIAG", X),
    case("MATRIX_SET_DIAG", X, normal(2, 3)),
    case("MATRIX_SET_DIAG", normal(4, 2), normal(2)),
    case("REVERSE_SEQUENCE", X, ints(4, 0, 3), seqDim=2, batchDim=1),
    case("SEGMENT_SUM", normal(4, 3), ints(0, 0, 1, 2)),
    *(
        case(f"UNSORTED_SEGMENT_{name}", X, ints([2, 0, -1], [2, 2, 0]), scalar(4))
        for name in ("SUM", "PROD", "MAX", "MIN")
    ),
    case(
        "SPARSE_TO_DENSE",
        ints([0, 1], [2, 0]),
        ints(3, 2),
        normal(2),
        scalar(7.0),
        validateIndices=True,
    ),
    case("SPARSE_TO_DENSE", ints(0, 2), ints(4), scalar(1.0), scalar(7.0), validateIndices=False),
    case("UNIQUE", X.round().ravel() + 0, outputs=["float32", "int32"], idxOutType=INT32),
    *(
        case(
            "CONV_3D_TRANSPOSE",
            ints(1, *sizes, 5),
            normal(2, 3, 2, 5, 4),
            IMAGE[None],
            normal(5),
            kind="Conv3D",
            **window(padding=padding, strideD=1),
        )
        for padding, sizes in [(0, (2, 14, 6)), (1, (3, 15, 7))]
    ),
]


def one_operator(name, inputs, outputs=("float32",), options=None):
    model, main = tflite.start()
    operands = [main.input(inputs[0]), *(-1 if a is None else main.constant(a) for a in inputs[1:])]
    results = [main.tensor((), dtype) for dtype in outputs]
    main.op(name, operands, results, options, version=2 if name == "BROADCAST_TO" else 1)
    return model, main.returns(*results)


def assert_agrees(model, main):
    path = tflite.save(model)
    tflite.assert_close(tflite.run_in_graphir(path, main), tflite.run_in_litert(path, main.feeds))


@pytest.mark.parametrize(("name", "inputs", "outputs", "options"), CASES)
def test_an_operator_agrees_with_litert(name, inputs, outputs, options):
    assert_agrees(*one_operator(name, inputs, outputs, options))


@pytest.mark.parametrize("flag", [False, True])
def test_control_flow_agrees_with_litert(flag):
    model, main = tflite.start()
    looping, negating = Subgraph(model, "then"), Subgraph(model, "else")
    looping.returns(tflite.counting_loop(model, looping, looping.input(X)))
    negating.returns(negating.op("NEG", [negating.input(X)]))
    options = table("IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=2)
    main.returns(
        main.op("IF", [main.input(np.array([flag])), main.input(X)], [main.like(1)], options)
    )
    assert_agrees(model, main)


def test_a_composite_runs_its_decomposition():
    model, main = tflite.start()
    body = Subgraph(model, "body")
    body.returns(body.op("NEG", [body.input(X)]))
    options = table(
        "StableHLOCompositeOptions",
        name="acme.neg",
        decompositionSubgraphIndex=1,
        compositeAttributes=[0],
    )
    main.returns(main.op("STABLEHLO_COMPOSITE", [main.input(X)], options=options))
    assert_agrees(model, main)


def run_text(node, **feeds):
    inputs = ", ".join(f"%{name}: f32{list(array.shape)}" for name, array in feeds.items())
    Path("in.gir").write_text(f"graph main({inputs}) {{ %y: f32[*] = circle.{node} return %y }}")
    graphir("opt", "in.gir", "-o", "in.circle", "--passes", "none")
    np.savez("in.npz", **feeds)
    return "run", "in.circle", "--inputs", "in.npz", "-o", "out.npz"


def assert_gives(expected, node, **feeds):
    graphir(*run_text(node, **feeds))
    tflite.assert_close([np.load("out.npz")["y"]], [expected])


GRU = {
    "x": normal(4, 1, 3),
    "w": normal(6, 3),
    "bw": normal(6),
    "u": normal(6, 2),
    "bu": normal(7)[1:],
    "h": normal(1, 2),
}


def test_gru_follows_its_recurrence():
    x, w, bw, u, bu, h = GRU.values()
    for step in x:
        (az, ar, an), (cz, cr, cn) = np.split(step @ w.T + bw, 3, 1), np.split(h @ u.T + bu, 3, 1)
        z, r = 1 / (1 + np.exp(-az - cz)), 1 / (1 + np.exp(-ar - cr))
        h = z * h + (1 - z) * np.tanh(an + r * cn)
    assert_gives(h[None], "GRU(%x, %w, %bw, %u, %bu, %h)", **GRU)


SAMPLES = ROOT.parent / "shared/models/circle"
needs_samples = pytest.mark.skipif(
    not SAMPLES.is_dir(), reason="ONE's files are not a part of this project"
)


@needs_samples
def test_gru_gives_the_result_of_luci_interpreter():
    vector = dict(np.load(SAMPLES / "luci_gru_vector.npz"))
    assert_gives(vector.pop("out"), "GRU(%x, %W, _, %U, _, %state)", **vector)


@needs_samples
def test_gru_gives_the_result_of_onert_micro():
    source = SAMPLES / "micro_gru.circle"
    x, expected = np.load(SAMPLES / "micro_gru.npz").values()
    graph = tflite.load(source).subgraphs[0]
    np.savez("in.npz", **{graph.tensors[graph.inputs[0]].name.decode(): x})
    graphir("run", source, "--inputs", "in.npz", "-o", "out.npz")
    tflite.assert_close(np.load("out.npz").values(), [expected])


def test_gru_refuses_what_ones_kernels_get_wrong():
    node = "GRU(%x, %w, _, %u, _, %h)"
    assert "return_sequences" in refusal(*run_text(node + "{return_sequences = 1}", **GRU))
    assert "a batch of 2" in refusal(*run_text(node, **{**GRU, "x": normal(4, 2, 3)}))


def test_circles_normalisations():
    g, b = normal(4), normal(5)[1:]
    rms = X / np.sqrt((X * X).mean(-1, keepdims=True) + np.float32(0.25)) * g
    assert_gives(rms, "RMS_NORM(%x, %g) {epsilon = 0.25}", x=X, g=g)
    mean, variance = IMAGE.mean((1, 2), keepdims=True), IMAGE.var((1, 2), keepdims=True)
    normalised = (IMAGE - mean) / np.sqrt(variance + np.float32(0.25)) * g + b
    assert_gives(normalised, "INSTANCE_NORM(%x, %g, %b) {epsilon = 0.25}", x=IMAGE, g=g, b=b)


def test_quantised_elements_are_moved():
    model, main = one_operator("TRANSPOSE", [WHOLE.astype(np.int8), ints(1, 2, 0)], ["int8"])
    main.table.tensors[0].quantization = main.table.tensors[2].quantization = tflite.quantisation()
    assert_agrees(model, main)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("ADD", table("AddOptions", fusedActivationFunction=4), "the fused activation TANH"),
        (
            "ADD",
            table("MulOptions", fusedActivationFunction=1),
            "MulOptions.fused_activation_function",
        ),
        ("Acme", None, "circle.custom.Acme is not supported"),
    ],
)
def test_what_is_not_known_is_refused(name, options, cause):
    model, main = one_operator(name, [X, X], options=options)
    assert cause in refusal("run", tflite.save(model), *tflite.save_feeds(main))
