"""Conversion to ONNX: ONNX Runtime on the result against LiteRT on the source."""

from pathlib import Path

import harness
import numpy as np
import onnx
import pytest
import tflite
from harness import graphir, read_report, refusal
from test_circle_run import (
    CASES,
    FLAGS,
    GRU,
    IMAGE,
    PADS,
    SAMPLES,
    WHOLE,
    X,
    case,
    needs_samples,
    scalar,
    strided,
    window,
)
from tflite import Subgraph, ints, normal, table

SAME, VALID = 0, 1
RELU = 1


def convert(source, *arguments):
    path = source if isinstance(source, str | Path) else tflite.save(source)
    graphir("opt", path, "-o", "out.onnx", "--verify-each", "--report", "report.json", *arguments)
    result = onnx.load("out.onnx")
    onnx.checker.check_model(result, full_check=True)
    assert not result.functions
    assert all("circle" not in entry.domain for entry in result.opset_import)
    return result


def run(model, feeds):
    names = [value.name for value in model.graph.input]
    return list(harness.run(model, dict(zip(names, feeds, strict=True))).values())


def assert_converts(model, feeds, *arguments):
    result = convert(model, *arguments)
    tflite.assert_close(run(result, feeds), tflite.run_in_litert("in.tflite", feeds))
    return result


def dynamic(graph, array, axes=None):
    """An input whose sizes on `axes` are open, and 1 in the example that the file gives."""
    axes = range(array.ndim) if axes is None else axes
    signature = [-1 if axis in axes else size for axis, size in enumerate(array.shape)]
    index = graph.input(array, shapeSignature=signature)
    graph.table.tensors[index].shape = [abs(size) for size in signature]
    return index


def result_of(graph, dtype="float32"):
    """A tensor whose stated shape is wrong, as runtimes allow."""
    return graph.tensor((), dtype)


def layer(graph, name, inputs, kind=None, **options):
    operands = [graph.constant(a) if isinstance(a, np.ndarray) else a for a in inputs]
    kind = (kind or name.title().replace("_", "")) + "Options"
    return graph.op(name, operands, [result_of(graph)], table(kind, **options) if options else None)


def conv(graph, x, channels, depth, stride=1, **options):
    weights = normal(channels, 3, 3, depth) / depth
    return layer(
        graph, "CONV_2D", [x, weights, normal(channels)], strideH=stride, strideW=stride, **options
    )


MORE_CASES = [
    *(
        case("CONV_2D", IMAGE, normal(3, taps, 2, 4), normal(3), **window(stride, **more))
        for taps, stride, more in [(1, 3, {}), (2, 5, {}), (3, 2, {"dilationHFactor": 2})]
    ),
    case("MAX_POOL_2D", IMAGE, kind="Pool2D", **window(3, filterHeight=1, filterWidth=4)),
    *(
        case(name, IMAGE, ints(*size), alignCorners=corners, halfPixelCenters=centres)
        for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for size in [(14, 18), (7, 246)]
        for corners, centres in [(False, False), (True, False), (False, True)]
    ),
    strided((-9, 1), (-9, 2), (-1, 1)),
    strided((0, 2), (2**31 - 1, 2**31 - 1), (1, -1)),
    strided((0, -1, 0, 1), (0, 0, 0, 0), (1, 1, 1, 1), shrinkAxisMask=11, newAxisMask=4),
    strided((0, 0, -2), (0, 0, 0), (1, 1, 1), ellipsisMask=1, newAxisMask=2, shrinkAxisMask=4),
    case("GATHER", X, ints([2, 0], [1, 1]), axis=1, batchDims=-1),
    case("MIRROR_PAD", X, ints([0, 1], [1, 1], [0, 0]), mode=1),
    case("PRELU", X, normal(3, 4)),
    case(
        "ATAN2", np.float32([0, 0, -0.0, 1, -1, np.inf]), np.float32([0, -1, -1, 0, -0.0, -np.inf])
    ),
    case("MEAN", WHOLE, ints(2), outputs=["int32"], kind="Reducer", keepDims=False),
    case("ADD", WHOLE, WHOLE[0], outputs=["int32"], fusedActivationFunction=RELU),
    case("SELECT_V2", FLAGS, X > 1, X < -1, outputs=["bool"]),
    case("ARG_MAX", FLAGS, scalar(2), outputs=["int64"], outputType=4),
    case(
        "DEPTH_TO_SPACE",
        np.arange(48, dtype="int32").reshape(1, 2, 3, 8),
        outputs=["int32"],
        blockSize=2,
    ),
    case("UNIQUE", WHOLE.ravel() % 5, outputs=["int32", "int32"], idxOutType=2),
    case("PADV2", WHOLE, PADS, scalar(7), outputs=["int32"]),
]
# The inputs that must be constant, where that is not all of them.
CONSTANT_INPUTS = {
    "ARG_MAX": {1},
    "ARG_MIN": {1},
    "BATCH_TO_SPACE_ND": {1},
    "EXPAND_DIMS": {1},
    "REVERSE_V2": {1},
    "SPACE_TO_BATCH_ND": {1},
    "SPLIT": {0},
    "SPLIT_V": {2},
    "STRIDED_SLICE": {3},
    "TRANSPOSE": {1},
}
FILTERED = ("CONV_2D", "CONV_3D", "CONV_3D_TRANSPOSE", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")


def add_case(main, name, inputs, outputs, options, is_dynamic):
    """Feeds the largest operand; if `is_dynamic`, all that may be fed, and with open sizes."""
    data = 2 if "TRANSPOSE" in name and name in FILTERED else int(name == "SPLIT")

    def operand(index, array):
        if array is None:
            return -1
        if index in CONSTANT_INPUTS.get(name, ()) or not (is_dynamic or index == data):
            return main.constant(array)
        if not is_dynamic or index != data or array.ndim < 2:
            return main.input(array)
        keeps_last = name in (*FILTERED, "SCATTER_ND", "SPARSE_TO_DENSE")
        return dynamic(main, array, range(array.ndim - keeps_last))

    operands = [operand(*entry) for entry in enumerate(inputs)]
    results = [result_of(main, dtype) for dtype in outputs]
    main.op(name, operands, results, options, version=2 if name == "BROADCAST_TO" else 1)
    return results


def cases_named(name):
    return [entry.values for entry in CASES + MORE_CASES if entry.id == name]


@pytest.mark.parametrize("name", sorted({entry.id for entry in CASES + MORE_CASES}))
def test_an_operator_agrees_with_litert(name):
    model, main = tflite.start()

    def add_cases(is_dynamic):
        return [r for entry in cases_named(name) for r in add_case(main, *entry, is_dynamic)]

    # Only the static cases run in LiteRT, which fails on some computed slices.
    results = add_cases(False)
    main.returns(*results)
    expected = tflite.run_in_litert(tflite.save(model), main.feeds) * 2
    results += add_cases(True)
    main.returns(*results)
    # LiteRT takes the rank of each result from the run, and ONNX's checker wants one.
    for result, array in zip(results, expected, strict=True):
        tensor = main.table.tensors[result]
        tensor.shape, tensor.shapeSignature = [1] * array.ndim, [-1] * array.ndim
    tflite.assert_close(run(convert(model, "--passes", "none"), main.feeds), expected)


def assert_converts_alone(name, x, operands, result=None, kind=None, **options):
    """Exactly, with every size of `x` open."""
    model, main = tflite.start()
    inputs = [dynamic(main, x), *map(main.constant, operands)]
    y = result_of(main, result or x.dtype.name)
    main.returns(main.op(name, inputs, [y], table(kind + "Options", **options)))
    (expected,) = tflite.run_in_litert(tflite.save(model), [x])
    tensor = main.table.tensors[y]
    tensor.shape, tensor.shapeSignature = [1] * expected.ndim, [-1] * expected.ndim
    np.testing.assert_array_equal(run(convert(model), [x])[0], expected, strict=True)


REDUCTIONS = [
    *((name, "bool") for name in ("REDUCE_ALL", "REDUCE_ANY")),
    *(
        (name, dtype)
        for name in ("REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")
        for dtype in ("float32", "int32", "int64")
    ),
    *((name, dtype) for name in ("REDUCE_MAX", "REDUCE_MIN") for dtype in ("int8", "uint8")),
    ("MEAN", "int32"),
    ("MEAN", "int64"),
]


@pytest.mark.parametrize(("name", "dtype"), REDUCTIONS)
@pytest.mark.parametrize(("shape", "axes"), [((0,), [0]), ((2, 0, 3), [1]), ((2, 0, 3), [-1])])
def test_a_reduction_of_nothing(name, dtype, shape, axes):
    assert_converts_alone(name, np.zeros(shape, dtype), [ints(*axes)], kind="Reducer")


@pytest.mark.parametrize("name", ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("keep", [False, True])
def test_a_reduction_of_int64_is_exact(name, keep):
    x = np.int64([[[2**58 + 1, 3], [-1, 5]], [[-(2**57) - 3, 7], [3, 1]]]).transpose(1, 0, 2).copy()
    assert_converts_alone(name, x, [ints(0, 2)], kind="Reducer", keepDims=keep)


@pytest.mark.parametrize("shape", [(0, 5, 4, 2), (2, 0, 4, 2), (2, 5, 4, 0), (2, 5, 4, 2)])
@pytest.mark.parametrize("padding", [SAME, VALID])
def test_a_pool_takes_an_empty_image(shape, padding):
    options = window(padding=padding, filterHeight=2, filterWidth=3)
    assert_converts_alone("MAX_POOL_2D", normal(*shape), [], kind="Pool2D", **options)


def test_a_sharpened_softmax_takes_a_masked_row():
    x = np.full((1, 4), np.finfo(np.float32).min)
    assert_converts_alone("SOFTMAX", x, [], kind="Softmax", beta=2.0)


def network(is_dynamic):
    """Residual and gated blocks, a skip connection and a classifier."""
    model, main = tflite.start()
    image = normal(2, 8, 8, 3)
    x = dynamic(main, image, range(3)) if is_dynamic else main.input(image)
    stem = conv(
        main, layer(main, "PAD", [x, ints([0, 0], [1, 1], [1, 1], [0, 0])]), 4, 3, padding=VALID
    )
    low = layer(main, "PRELU", [conv(main, stem, 4, 4, stride=2), normal(1, 1, 4)])
    low = layer(main, "ADD", [low, conv(main, low, 4, 4)], fusedActivationFunction=RELU)
    mean = layer(main, "MEAN", [low, ints(1, 2)], "Reducer", keepDims=False)
    gate = layer(main, "LOGISTIC", [layer(main, "FULLY_CONNECTED", [mean, normal(4, 4), -1])])
    low = layer(main, "MUL", [low, layer(main, "RESHAPE", [gate, ints(-1, 1, 1, 4)])])
    shape = main.op("SHAPE", [stem], [result_of(main, "int32")], table("ShapeOptions", outType=2))
    size = main.op(
        "SLICE", [shape, main.constant(ints(1)), main.constant(ints(2))], [result_of(main, "int32")]
    )
    high = layer(main, "RESIZE_BILINEAR", [low, size], halfPixelCenters=True)
    y = conv(main, layer(main, "CONCATENATION", [stem, high], axis=-1), 5, 8)
    main.returns(layer(main, "SOFTMAX", [y], beta=1.0))
    return model, main


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        ("--check", "model"),
        ("--passes", "none", "--check", "off"),
        ("--opset", "23", "--target", "onnxruntime"),
    ],
)
def test_a_network_keeps_transposes_only_at_its_edges(is_dynamic, arguments):
    model, main = network(is_dynamic)
    feeds = [normal(3, 9, 6, 3)] if is_dynamic else main.feeds
    result = assert_converts(model, feeds, *arguments)
    assert harness.operators(result)["Transpose"] == 2
    assert harness.opset_of(result) == (23 if "--opset" in arguments else 20)


def test_the_text_form_serves_as_source_and_as_result():
    model, main = network(False)
    graphir("opt", tflite.save(model), "-o", "circle.gir", "--passes", "none")
    graphir("opt", "circle.gir", "-o", "onnx.gir", "--target", "onnx")
    assert "circle" not in Path("onnx.gir").read_text()
    expected = tflite.run_in_litert("in.tflite", main.feeds)
    tflite.assert_close(run(convert("onnx.gir"), main.feeds), expected)


def test_the_interface_stays_and_a_signature_is_recorded():
    model, main = tflite.start()
    x, count = dynamic(main, X, [0]), main.input(WHOLE, name="count")
    main.table.tensors[x].quantization = table("QuantizationParameters", min=[-1.0], max=[1.0])
    y = main.op("NEG", [x], [main.tensor((1, 3, 4), name="y")])
    main.returns(count, y, y)
    tflite.add_signature(model, "serve", main)
    tflite.add_metadata(model, min_runtime_version=b"2.0")
    result = assert_converts(model, main.feeds, "--check", "model")
    outputs = [onnx.helper.printable_value_info(value) for value in result.graph.output]
    assert outputs == ["%count[INT32, 2x3x4]", "%y[FLOAT, ?x3x4]", "%y#2[FLOAT, ?x3x4]"]
    names = {entry.key: entry.value for entry in result.metadata_props}
    assert names["signature.serve.input.serve1"] == "count"
    assert all(key.startswith("signature.") for key in names)


def test_an_output_gives_way_to_an_input_of_its_name():
    model, main = tflite.start()
    x = main.input(X, name="x")
    main.returns(main.op("NEG", [x], [main.tensor(X.shape, name="x")]), x)
    result = assert_converts(model, main.feeds)
    assert [value.name for value in result.graph.output] == ["x#0", "x"]


def test_a_model_stripped_of_its_names_converts():
    model, main = tflite.start()
    operands = [main.input(X), main.input(X * X)]
    main.returns(main.op("ADD", operands), main.op("SUB", operands))
    for tensor in main.table.tensors:
        tensor.name = None
    assert_converts(model, main.feeds, "--check", "model")


def test_float16_weights_become_constants():
    model, main = tflite.start()
    half = main.constant(normal(3, 2, 2, 4).astype(np.float16))
    weights = main.op("DEQUANTIZE", [half], [main.tensor((3, 2, 2, 4))])
    main.returns(layer(main, "CONV_2D", [main.input(IMAGE), weights, normal(3)], **window()))
    result = assert_converts(model, main.feeds, "--passes", "none")
    assert harness.operators(result) == {"Transpose": 2, "Conv": 1}


@pytest.mark.parametrize("flag", [False, True])
def test_nested_control_flow(flag):
    model, main = tflite.start()
    looping, passing, body = (Subgraph(model, name) for name in ("then", "else", "composite"))
    looping.returns(tflite.counting_loop(model, looping, looping.input(X)))
    passing.returns(passing.input(X))
    condition, x = body.input(np.array([flag])), body.input(X)
    branches = table("IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=2)
    body.returns(body.op("IF", [condition, x], [body.like(x)], branches))
    options = table(
        "StableHLOCompositeOptions",
        name="a.b",
        decompositionSubgraphIndex=3,
        compositeAttributes=[0],
    )
    inputs = [main.input(np.array([flag])), main.input(X)]
    main.returns(main.op("STABLEHLO_COMPOSITE", inputs, [main.like(inputs[1])], options))
    assert_converts(model, main.feeds, "--passes", "none", "--check", "model")


@pytest.mark.parametrize("limit", [0, 5])
def test_a_loop_may_make_no_trip_or_outgrow_its_stated_shapes(limit):
    model, main = tflite.start()
    condition, body = Subgraph(model, "condition"), Subgraph(model, "body")
    state = [normal(1, 2), normal(1, 2) + 1, np.array(limit, np.int32)]

    def length(graph, x):
        shape = graph.op(
            "SHAPE", [x], [graph.tensor([2], "int32")], table("ShapeOptions", outType=2)
        )
        return graph.op("GATHER", [shape, graph.constant(scalar(0))], [graph.tensor((), "int32")])

    a, _, most = map(condition.input, state)
    test = condition.op("LESS", [length(condition, a), most], [condition.tensor((), "bool")])
    condition.returns(test)
    a, b, most = map(body.input, state)
    body.returns(body.op("CONCATENATION", [a, b], options=table("ConcatenationOptions")), a, most)
    inputs = [main.input(array) for array in state]
    results = [main.like(index) for index in inputs]
    main.op(
        "WHILE", inputs, results, table("WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
    )
    main.returns(*results, length(main, results[0]))
    # LiteRT's result for this loop holds uninitialised memory.
    a, b, most = state
    while len(a) < most:
        a, b = np.concatenate([a, b]), a
    tflite.assert_close(run(convert(model), state), [a, b, most, scalar(len(a))])


def test_a_loop_may_convolve_what_it_carries():
    model, main = tflite.start()
    condition, body = Subgraph(model, "condition"), Subgraph(model, "body")
    state = [scalar(0), IMAGE]
    i, _ = map(condition.input, state)
    limit = condition.constant(scalar(2))
    condition.returns(condition.op("LESS", [i, limit], [condition.tensor((), "bool")]))
    i, x = map(body.input, state)
    operands = [x, body.constant(normal(4, 3, 3, 2) / 4), body.constant(normal(4))]
    grouped = body.op("CONV_2D", operands, options=table("Conv2DOptions", **window(1)))
    body.returns(body.op("ADD", [i, body.constant(scalar(1))]), grouped)
    inputs = [main.constant(state[0]), main.input(IMAGE)]
    results = [main.like(index) for index in inputs]
    main.op(
        "WHILE", inputs, results, table("WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
    )
    main.returns(results[1])
    assert_converts(model, main.feeds)


@pytest.mark.parametrize(
    ("node", "opset", "operator"),
    [
        ("GRU(%steps, %w, %bw, %u, %bu, %h)", 20, "GRU"),
        ("GRU(%steps, %w, _, %u, %bu, %h)", 20, "GRU"),
        ("INSTANCE_NORM(%x, %g, %b) {epsilon = 0.25}", 20, "InstanceNormalization"),
        ("RMS_NORM(%x, %g) {epsilon = 0.25}", 20, "ReduceMean"),
        ("RMS_NORM(%x, %g) {epsilon = 0.25}", 23, "RMSNormalization"),
        ("custom.Erf(%x)", 20, "Erf"),
    ],
)
def test_what_litert_lacks_agrees_with_the_evaluator(node, opset, operator):
    feeds = {**GRU, "steps": GRU["x"], "x": IMAGE, "g": normal(4), "b": normal(5)[1:]}
    inputs = ", ".join(f"%{name}: f32{list(array.shape)}" for name, array in feeds.items())
    body = f"%y: f32[*] = circle.{node} return %y"
    Path("in.gir").write_text(f"opset circle 1 graph main({inputs}) {{ {body} }}")
    graphir("opt", "in.gir", "-o", "in.circle", "--passes", "none")
    result = convert("in.circle", "--opset", opset, "--passes", "none")
    assert harness.operators(result)[operator] == 1
    np.savez("in.npz", **feeds)
    graphir("run", "in.circle", "--inputs", "in.npz", "-o", "out.npz")
    tflite.assert_close(run(result, feeds.values()), [np.load("out.npz")["y"]])


def test_a_keras_loop_becomes_a_gru():
    source = harness.ROOT / "examples/gru.tflite"
    result = convert(source)
    counts = harness.operators(result)
    assert (counts["GRU"], counts["Loop"], counts["Sigmoid"]) == (1, 0, 0)
    feeds = list(harness.random_feeds(result).values())
    tflite.assert_close(run(result, feeds), tflite.run_in_litert(str(source), feeds))


def test_all_obstacles_are_listed_at_once():
    model, main = tflite.start()
    x = main.input(X)
    quantised = main.input(WHOLE.astype(np.int8), quantization=tflite.quantisation())
    main.returns(
        main.op("SIN", [quantised]),
        main.op("Acme", [main.op("Acme", [x])]),
        main.op("ADD", [x, main.tensor(X.shape, isVariable=True)]),
        main.op("MUL", [x, x], options=table("MulOptions", fusedActivationFunction=4)),
        main.op("TRANSPOSE", [x, main.input(ints(0, 1, 2))]),
        main.op("CONV_2D", [x], options=table("Conv2DOptions")),
        main.op("ADD", [x, main.input(WHOLE)]),
        main.op("READ_VARIABLE", [x]),
    )
    other = Subgraph(model, "other")
    other.returns(other.op("NEG", [other.input(X)]))
    tflite.add_signature(model, "other", other)
    message = refusal("opt", tflite.save(model), "-o", "out.onnx")
    for line in (
        "the custom operator Acme has no ONNX equivalent (2 sites, such as",
        "SIN cannot be converted, as this operator on quantised tensors is not supported",
        "\n  a variable is shared",
        "READ_VARIABLE is not converted, as a variable is shared, is used by a subgraph",
        "MUL has the fused activation TANH",
        "TRANSPOSE needs its permutation to be constant",
        "CONV_2D is malformed",
        "ADD needs a form of Add that the model's opset does not allow",
        "export each signature to a file of its own (at subgraph 'other')",
    ):
        assert line in message


def test_calls_that_multiply_are_refused():
    model, main = tflite.start()
    graphs = [main, *(Subgraph(model, f"level{i}") for i in range(22))]
    for graph in graphs:
        x = graph.input(X)
        options = table("StableHLOCompositeOptions", decompositionSubgraphIndex=graph.index + 1)
        for _ in range(0 if graph is graphs[-1] else 2):
            x = graph.op("STABLEHLO_COMPOSITE", [x], options=options)
        graph.returns(x)
    assert "call each other too often" in refusal("opt", tflite.save(model), "-o", "out.onnx")


@needs_samples
def test_basic_pitch():
    source = SAMPLES / "basicpitch_nmp.tflite"
    result = convert(source)
    assert all(not entry["refusals"] for entry in read_report()["passes"])
    feeds = [normal(1, 43844, 1)]
    # Its logarithm of small magnitudes enlarges the rounding of long sums.
    tflite.assert_close(run(result, feeds), tflite.run_in_litert(str(source), feeds), 1e-4)


def test_the_example_sizes_of_an_output_are_not_declared():
    model, main = tflite.start()
    x = np.float32([0, 1, 1, 1])
    main.returns(main.op("WHERE", [main.input(x)], [main.tensor((1, 1), "int64")]))
    (output,) = assert_converts(model, [x]).graph.output
    assert [dim.HasField("dim_value") for dim in output.type.tensor_type.shape.dim] == [False, True]
