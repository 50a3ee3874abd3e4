"""Sparse weights, state and MediaPipe's operator: the evaluator and ONNX against LiteRT."""

import harness
import numpy as np
import pytest
import tflite
from ai_edge_litert import schema_py_generated as schema
from harness import graphir, operators, refusal
from test_convert_to_onnx import convert, run
from tflite import Subgraph, ints, normal, quantisation, table

TANH, RELU = 4, 1


def assert_agrees_over_runs(model, main, tolerance=1e-5):
    """The ONNX model is handed its state as its metadata says. Returns that model."""
    source = tflite.save(model)
    [x] = main.feeds
    feeds = [x, x[::-1].copy(), x, x]
    expected = tflite.run_often_in_litert(source, feeds)
    np.testing.assert_allclose(tflite.run_in_graphir(source, main)[0], expected[0], atol=tolerance)
    result = convert(source, "--check", "model")
    graphir("verify", "out.onnx", source)
    pairs = {
        entry.key.removeprefix("graphir.state."): entry.value
        for entry in result.metadata_props
        if entry.key.startswith("graphir.state.")
    }
    assert [value.name for value in result.graph.input[1:]] == list(pairs)
    assert [value.name for value in result.graph.output[1:]] == list(pairs.values())
    state = {}
    for feed, wanted in zip(feeds, expected, strict=True):
        outputs = harness.run(result, {result.graph.input[0].name: feed, **state})
        np.testing.assert_allclose(outputs[result.graph.output[0].name], wanted, atol=tolerance)
        state = {name: outputs[output] for name, output in pairs.items()}
    assert not np.array_equal(expected[0], expected[2])
    return result


def lstm(features=(), time_major=False, **options):
    model, main = tflite.start()
    rng = np.random.default_rng(0)
    batch, steps, units = 2, 14, 4
    width = 3 if "projection" in features else units
    shape = (steps, batch) if time_major else (batch, steps)

    def group(count, *sizes, wanted=True, shift=0.0):
        arrays = rng.uniform(-0.5, 0.5, (count, *sizes)).astype("f") + np.float32(shift)
        tensors = [main.constant(array) if wanted else -1 for array in arrays]
        return [-1, *tensors[1:]] if "coupled" in features and count > 1 else tensors

    operands = [
        main.input(normal(*shape, 5)),
        *group(4, units, 5),
        *group(4, units, width),
        *group(3, units, wanted="peepholes" in features),
        *group(4, units, shift=1.5),
        *group(1, width, units, wanted="projection" in features),
        *group(1, width, wanted="projection" in features),
        *(main.tensor((batch, size), isVariable=True) for size in (width, units)),
        *group(4, units, wanted="norms" in features, shift=1),
    ]
    options = {"fusedActivationFunction": TANH, "timeMajor": time_major, **options}
    options = table("UnidirectionalSequenceLSTMOptions", **options)
    name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    return model, main.returns(main.op(name, operands, [main.tensor((*shape, width))], options))


@pytest.mark.parametrize("time_major", [False, True])
def test_a_plain_lstm_becomes_the_operator(time_major):
    assert operators(assert_agrees_over_runs(*lstm(time_major=time_major)))["LSTM"] == 1


@pytest.mark.parametrize(
    "options",
    [
        {"cellClip": 1.0},
        {"fusedActivationFunction": RELU, "cellClip": 2.0},
        {"features": ["peepholes"]},
        {"features": ["coupled", "peepholes"]},
        {"features": ["projection"], "projClip": 0.5},
        {"features": ["norms", "peepholes"]},
    ],
    ids=str,
)
def test_any_other_lstm_becomes_a_loop(options):
    assert operators(assert_agrees_over_runs(*lstm(**options), 1e-4))["Loop"] == 1


def svdf(time_weights=None):
    """Of integers, if it is given those weights."""
    model, main = tflite.start()
    rng = np.random.default_rng(0)
    options = table("SVDFOptions", rank=2, fusedActivationFunction=RELU)
    if time_weights is None:
        parameters = [main.constant(normal(*shape)) for shape in ((6, 5), (6, 4), (3,))]
        operands = [main.input(normal(2, 5)), *parameters, main.tensor((2, 24), isVariable=True)]
        return model, main.returns(main.op("SVDF", operands, [main.tensor((2, 3))], options))

    def integers(most, shape, dtype, scale):
        data = rng.integers(-most, most, shape).astype(dtype)
        return main.constant(data, quantization=quantisation(scale, 0))

    x = rng.integers(-128, 127, (2, 5)).astype(np.int8)
    operands = [
        main.input(x, quantization=quantisation(0.02, 5)),
        integers(127, (6, 5), "int8", 0.01),
        integers(time_weights, (6, 4), "int16", 1 / time_weights),
        integers(1000, 3, "int32", 1e-3 / time_weights),
        main.tensor((2, 24), "int16", isVariable=True, quantization=quantisation(1e-3, 0)),
    ]
    y = main.tensor((2, 3), "int8", quantization=quantisation(0.1, 0))
    return model, main.returns(main.op("SVDF", operands, [y], options))


def test_svdf():
    assert_agrees_over_runs(*svdf())
    assert_agrees_over_runs(*svdf(512), tolerance=1)


def test_an_svdf_whose_sums_can_wrap_is_not_converted():
    assert "can overflow" in refusal("opt", tflite.save(svdf(32767)[0]), "-o", "out.onnx")


def with_resource(first=True):
    """y = x + v, and then v = 2 * y."""
    model, main = tflite.start()

    def handle(graph):
        tensor = graph.tensor(type=schema.TensorType.RESOURCE)
        return graph.op("VAR_HANDLE", [], [tensor], table("VarHandleOptions", sharedName="v"))

    if first:
        start = Subgraph(model, "start")
        start.op("ASSIGN_VARIABLE", [handle(start), start.constant(normal(2, 3))], [])
        main.op("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=start.index))
    x, variable = main.input(normal(2, 3) + 1), handle(main)
    y = main.op("ADD", [x, main.op("READ_VARIABLE", [variable], [main.like(x)])])
    main.op("ASSIGN_VARIABLE", [variable, main.op("ADD", [y, y])], [])
    again = main.op("READ_VARIABLE", [handle(main)], [main.like(x)])
    return model, main.returns(main.op("MUL", [y, again]))


def test_a_resource_variable_is_read_as_it_was_last_assigned():
    assert_agrees_over_runs(*with_resource(), 1e-3)


def test_a_variable_without_a_first_value_is_refused():
    model, main = with_resource(first=False)
    assert "has no value yet" in refusal("run", tflite.save(model), *tflite.save_feeds(main))
    assert "no constant first value" in refusal("opt", "in.tflite", "-o", "out.onnx")


def test_a_variable_tensor_that_is_read_again_is_refused():
    model, main = svdf()
    main.table.outputs.append(main.table.operators[0].inputs[4])
    assert "read after it has changed" in refusal(
        "run", tflite.save(model), *tflite.save_feeds(main)
    )
    assert "a variable is shared" in refusal("opt", "in.tflite", "-o", "out.onnx")


def sparse(block, edit=lambda indices: indices):
    """A dense layer whose weights are stored by rows, in blocks of that shape."""
    model, main = tflite.start()
    rng = np.random.default_rng(0)
    rows, columns = block
    blocks = normal(4 // rows, 8 // columns, rows, columns)
    kept = rng.random(blocks.shape[:2]) < 0.6

    def vector(name, numbers):
        kind = schema.SparseIndexVector.Int32Vector
        return {name + "Type": kind, name: table("Int32Vector", values=list(numbers))}

    levels = [
        table("DimensionMetadata", denseSize=4 // rows),
        table(
            "DimensionMetadata",
            format=schema.DimensionType.SPARSE_CSR,
            **vector("arraySegments", [0, *kept.sum(1).cumsum()]),
            **vector("arrayIndices", edit(kept.nonzero()[1])),
        ),
        *(table("DimensionMetadata", denseSize=size) for size in block if size > 1),
    ]
    sparsity = table(
        "SparsityParameters",
        traversalOrder=list(range(len(levels))),
        blockMap=[axis for axis, size in enumerate(block) if size > 1],
        dimMetadata=levels,
    )
    stored = main.tensor((4, 8), data=blocks[kept].tobytes(), sparsity=sparsity)
    operands = [main.input(normal(3, 8)), main.op("DENSIFY", [stored]), -1]
    options = table("FullyConnectedOptions")
    return model, main.returns(main.op("FULLY_CONNECTED", operands, [main.tensor((3, 4))], options))


@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 2)])
def test_sparse_weights(block):
    model, main = sparse(block)
    expected = tflite.run_in_litert(tflite.save(model), main.feeds)
    tflite.assert_close(tflite.run_in_graphir("in.tflite", main), expected)
    tflite.assert_close(run(convert(model), main.feeds), expected)
    assert tflite.names(tflite.optimise(model)[0]) == ["DENSIFY", "FULLY_CONNECTED"]


@pytest.mark.parametrize("edit", [lambda at: at + 7, lambda at: at - 9, lambda at: at[1:]])
def test_damaged_sparsity_is_named(edit):
    model, main = sparse((1, 1), edit)
    assert "sparsity is damaged" in refusal("run", tflite.save(model), *tflite.save_feeds(main))
    assert "sparse tensor is damaged" in refusal("opt", "in.tflite", "-o", "out.onnx")


@pytest.mark.parametrize(("padding", "taps", "size"), [(1, 2, 8), (1, 3, 8), (1, 4, 8), (2, 3, 9)])
def test_mediapipes_transposed_convolution(padding, taps, size):
    model, main = tflite.start()
    parameters = [main.constant(normal(2, taps, taps, 3)), main.constant(normal(2))]
    options = np.frombuffer(ints(padding, 2, 2, 0, 0, 0).tobytes(), np.uint8)
    y = main.tensor((1, size, size, 2))
    operands = [main.input(normal(1, 4, 4, 3)), *parameters]
    main.returns(main.op("Convolution2DTransposeBias", operands, [y], customOptions=options))
    # Only XNNPACK has it.
    expected = tflite.run_often_in_litert(tflite.save(model), main.feeds, delegates=True)
    tflite.assert_close(tflite.run_in_graphir("in.tflite", main), expected)
    tflite.assert_close(run(convert(model), main.feeds), expected)


def test_an_lstm_that_graphir_wrote_comes_back_without_state():
    text = "g (float[5, 1, 3] x) => (float[5, 1, 1, 2] y) { y = LSTM<hidden_size = 2>(x, w, r) }"
    weights = {"w": normal(1, 8, 3), "r": normal(1, 8, 2)}
    source = harness.with_initializers(harness.parse(text), weights)
    graphir("opt", harness.save(source), "-o", "in.tflite")
    result = convert("in.tflite")
    assert (len(result.graph.input), operators(result)["LSTM"]) == (1, 1)
    harness.assert_same_results(source, result, 1e-5)
