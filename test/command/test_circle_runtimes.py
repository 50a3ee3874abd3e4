"""What is written as Circle is right in onert, and has no form that onert-micro gets wrong.

onert-micro has no package, so for it the tests look at the operators, and run them in onert.
"""

from collections import Counter

import numpy as np
import pytest
import tflite
from circle_conversion import convert, single, weights
from harness import graphir, parse, random_feeds, refusal, run
from onert_judge import run_in_onert
from tflite import ints, normal, table

X, IMAGE, DEEP = normal(2, 3, 4), normal(2, 5, 4, 14), normal(2, 3, 1, 2, 3)
WHOLE = (9 * X).astype(np.int32)
WINDOW = {"strideH": 1, "strideW": 2}


class Fed:
    def __init__(self, array):
        self.array = array


def build(name, operands, kind=None, outputs=("float32",), **options):
    """One operator, and LiteRT's results, whose shapes the file then states."""
    model, main = tflite.start()
    inputs = [main.input(a.array) if isinstance(a, Fed) else main.constant(a) for a in operands]
    results = [main.tensor((), dtype) for dtype in outputs]
    main.op(name, inputs, results, kind and table(kind + "Options", **options))
    return model, main.returns(*results)


def to_circle(model, main, steps=0):
    """Returns the operators, once onert has given what LiteRT gives for the source."""
    expected = tflite.run_in_litert(tflite.save(model), main.feeds)
    for index, array in zip(main.table.outputs, expected, strict=True):
        main.table.tensors[index].shape = list(array.shape)
    graphir("opt", tflite.save(model), "-o", "out.circle", "--verify-each")
    for actual, wanted in zip(run_in_onert("out.circle", main.feeds), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, max(steps, 1e-4), strict=True)
    return Counter(tflite.names(tflite.load("out.circle")))


def split(sizes, axis):
    x = normal(2, 8, 3).swapaxes(1, axis).copy()
    operands = [Fed(x), ints(*sizes), np.int32(axis)]
    return build("SPLIT_V", operands, "SplitV", ["float32"] * len(sizes), numSplits=len(sizes))


def strided(begin, end, steps, **masks):
    lists = [ints(*begin), ints(*end), ints(*steps)]
    return build("STRIDED_SLICE", [Fed(X), *lists], "StridedSlice", **masks)


# Each with the operators that it must become, by their numbers.
FORMS = {
    "equal parts": (split([4, 4], -1), {"SPLIT": 1, "SPLIT_V": 0}),
    "unequal parts": (split([1, -1, 2], 1), {"STRIDED_SLICE": 3}),
    "many parts": (split([1] * 8, 0), {"STRIDED_SLICE": 8}),
    "scalar": (build("RESHAPE", [Fed(normal(1, 1)), ints()]), {"GATHER": 1}),
    "flag": (
        build("RESHAPE", [Fed(np.array([True])), ints()], outputs=["bool"]),
        {"SQUEEZE": 1},
    ),
    "groups": (
        build("CONV_2D", [Fed(IMAGE), normal(7, 2, 3, 2), normal(7)], "Conv2D", **WINDOW),
        {"CONV_2D": 7, "CONCATENATION": 2},
    ),
    "batch axes": (
        build("GATHER", [Fed(X), Fed(ints([3, 0], [1, 1]))], "Gather", axis=2, batchDims=1),
        {"GATHER": 1},
    ),
    "rows": (
        build("SELECT", [Fed(X[0, 0, :3] > 0), Fed(normal(3, 3)), -normal(3, 3)]),
        {"SELECT_V2": 1},
    ),
    "deep slice": (
        build("SLICE", [Fed(DEEP), ints(1, 1, 0, 0, 1), ints(1, -1, 1, 2, 1)]),
        {"SLICE": 0},
    ),
    "short lists": (strided([1], [2], [1]), {}),
    "new axis": (strided([0, 0, 1], [0, 0, 3], [1, 1, 1], newAxisMask=1, ellipsisMask=2), {}),
    "wide list": (build("TILE", [Fed(X), np.int64([2, 1, 3])]), {}),
    "deep maximum": (build("MAXIMUM", [Fed(DEEP), Fed(-DEEP)]), {"RESHAPE": 3}),
    "deep comparison": (build("LESS", [Fed(DEEP), normal(2, 3)], outputs=["bool"]), {}),
    "broadcast choice": (
        build("SELECT_V2", [Fed(X > 0), Fed(X), np.float32(7)]),
        {"GATHER": 3},
    ),
    "crossed comparison": (
        build("LESS", [Fed(normal(3, 1)), Fed(normal(1, 3))], outputs=["bool"]),
        {"GATHER": 1},
    ),
    "adjoint": (
        build("BATCH_MATMUL", [Fed(X), Fed(X)], "BatchMatMul", adjY=True),
        {"TRANSPOSE": 1},
    ),
    "one matrix": (
        build("BATCH_MATMUL", [Fed(X), Fed(normal(4, 5))], "BatchMatMul"),
        {"RESHAPE": 2},
    ),
    "broadcast batch": (
        build("BATCH_MATMUL", [Fed(normal(5, 3)), Fed(X)], "BatchMatMul"),
        {"GATHER": 1},
    ),
    "mean of images": (build("MEAN", [Fed(IMAGE), ints(2, 1)], "Reducer"), {"RESHAPE": 1}),
    "wide stack": (
        build("PACK", [Fed(X + i) for i in range(8)], "Pack", valuesCount=8, axis=-1),
        {"PACK": 2, "CONCATENATION": 1},
    ),
    "wide unpack": (
        build("UNPACK", [Fed(normal(2, 6))], "Unpack", ["float32"] * 6, num=6, axis=1),
        {"STRIDED_SLICE": 6},
    ),
    "no form for onert-micro": (
        build("MINIMUM", [Fed(WHOLE), np.int32(2)], outputs=["int32"]),
        {"SQUEEZE": 1},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_faulty_form_is_rewritten(form):
    source, wanted = FORMS[form]
    counts = to_circle(*source)
    assert {name: counts[name] for name in wanted} == wanted
    graphir("opt", "out.circle", "-o", "again.circle", "--passes", "dce")
    assert Counter(tflite.names(tflite.load("again.circle"))) == counts
    # Folding may remove what repeats a constant.
    graphir("opt", "out.circle", "-o", "again.circle")
    assert Counter(tflite.names(tflite.load("again.circle"))) <= counts


def test_axes_count_from_the_front_and_ascend():
    to_circle(*build("SUM", [Fed(X), ints(-1, 0)], "Reducer"))
    assert "{0, 2}" in graphir("print", "out.circle").stdout


def test_no_small_operand_is_overwritten():
    model, main = build("SUB", [Fed(normal(2, 1)), Fed(normal(2, 3))], "Sub")
    (difference,) = main.table.outputs
    main.table.tensors[difference].shape = [2, 3]
    main.returns(main.op("NEG", [difference]))
    assert to_circle(model, main)["GATHER"] == 1


def test_parts_of_a_dynamic_axis_are_found():
    model, main = split([1, -1, 2], 1)
    main.table.tensors[0].shapeSignature = [2, -1, 3]
    for index, size in zip(main.table.outputs, [1, -1, 2], strict=True):
        main.table.tensors[index].shapeSignature = [2, size, 3]
    assert to_circle(model, main) == {"STRIDED_SLICE": 3}


def test_weights_keep_a_scale_for_each_channel():
    model, main = tflite.start()
    scales = table("QuantizationParameters", scale=[0.5, 0.125], zeroPoint=[0, 0])
    matrix = main.constant(np.int8([[127, -3, 0, 5], [8, 127, -64, 1]]), quantization=scales)
    # Both runtimes quantise the input, which these numbers survive.
    inputs = [main.input(np.float32([[127, 1, -2, 3]])), matrix, main.constant(normal(2))]
    options = table("FullyConnectedOptions", fusedActivationFunction=1)
    main.returns(main.op("FULLY_CONNECTED", inputs, [main.tensor()], options))
    assert to_circle(model, main)["FULLY_CONNECTED"] == 1
    assert "i8[2, 4]" in graphir("print", "out.circle").stdout


def test_int8_is_resized_as_uint8():
    model, main = tflite.start()
    x = np.int8([-120, 40, 0, 100]).reshape(1, 2, 2, 1)
    inputs = [main.input(x, quantization=tflite.quantisation(0.1)), main.constant(ints(4, 4))]
    y = main.tensor((), "int8", quantization=tflite.quantisation(0.1))
    options = table("ResizeBilinearOptions", halfPixelCenters=True)
    main.returns(main.op("RESIZE_BILINEAR", inputs, [y], options, version=3))
    # The kernels round differently.
    assert to_circle(model, main, steps=1)["QUANTIZE"] == 2


def test_what_has_no_right_form_in_onert_is_refused():
    model, _ = strided([1, 0, 1], [1, 2, 2], [1, 1, 1], offset=True)
    message = refusal("opt", tflite.save(model), "-o", "out.circle")
    assert "onert computes a STRIDED_SLICE with an offset wrongly" in message


@pytest.mark.parametrize("arguments", [("out.tflite",), ("out.circle", "--passes", "none")])
def test_tflite_and_a_round_trip_keep_the_operator(arguments):
    graphir("opt", tflite.save(split([4, 4], 1)[0]), "-o", *arguments)
    assert tflite.names(tflite.load(arguments[0])) == ["SPLIT_V"]


@pytest.mark.parametrize(
    "case",
    [
        single("Split", (2, 7), [3, 4], outputs=2, axis=1),
        single("Conv", (1, 4, 5, 5), weights(6, 2, 3, 3), group=2),
        single("LSTM", (7, 2, 3), weights(1, 20, 3), weights(1, 20, 5), hidden_size=5),
        single("Max", (2, 1, 3, 2, 2), (2, 2)),
    ],
    ids=lambda case: case[0].graph.name,
)
@pytest.mark.parametrize("arguments", [(), ("--target", "tflite", "--passes", "none")])
def test_a_converted_model_is_right_in_onert(case, arguments):
    model, given = case
    feeds = random_feeds(model, **given)
    path = convert(model, *arguments, output="out.circle")
    tflite.assert_close(run_in_onert(path, feeds.values()), run(model, feeds).values())


def test_a_converted_loop_runs_in_onert():
    model = parse("""g (float[3] x, int64 n) => (float[3] y) {
      y = Loop(n, , x) <body = twice (int64 trip, bool go, float[3] a) => (bool on, float[3] b) {
        on = Identity(go)  b = Add(a, a) }> }""")
    x = normal(3)
    path = convert(model, output="out.circle")
    tflite.assert_close(run_in_onert(path, [x, np.int64(3)]), [8 * x])
