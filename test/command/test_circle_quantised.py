"""Quantised builtins, evaluated and converted to ONNX, against LiteRT's reference kernels."""

import numpy as np
import onnxruntime as ort
import pytest
import tflite
from harness import graphir, operators, read_report, refusal
from onnx import load
from test_convert_to_onnx import convert, run
from tflite import ints, table

IMAGE = (1, 6, 6, 4)
SAME, VALID = 0, 1
RELU, RELU6 = 1, 3


class Net:
    """One subgraph. Scales are given for 8 bits, and are finer for 16."""

    def __init__(self, dtype):
        self.model, self.main = tflite.start()
        self.dtype = dtype
        self.rng = np.random.default_rng(0)

    def scheme(self, scale, zero):
        if self.dtype == "int16":
            return tflite.quantisation(scale / 256, 0)
        return tflite.quantisation(scale, zero + 128 * (self.dtype == "uint8"))

    def input(self, shape=IMAGE, scale=0.05, zero=-9):
        if self.dtype == "float32":
            return self.main.input(self.rng.uniform(-1, 1, shape).astype("f"))
        limits = np.iinfo(self.dtype)
        data = self.rng.integers(limits.min, limits.max, shape, endpoint=True).astype(self.dtype)
        return self.main.input(data, quantization=self.scheme(scale, zero))

    def result(self, shape=IMAGE, scale=0.05, zero=-9):
        scheme = None if self.dtype == "float32" else self.scheme(scale, zero)
        return self.main.tensor(shape, self.dtype, quantization=scheme)

    def op(self, name, inputs, result=None, kind=None, **options):
        output = self.result() if result is None else result
        return self.main.op(name, inputs, [output], kind and table(kind, **options))

    def parameters(self, x, shape, axis):
        """Weights, with a scale for each place on `axis` if that is not None, and their bias."""
        count = shape[axis or 0]
        by_channel = axis is not None and self.dtype != "uint8"
        scales = self.rng.uniform(1e-3, 2e-3, count if by_channel else 1).astype("f")
        zero = 120 * (self.dtype == "uint8")
        data = (self.rng.integers(-120, 120, shape) + zero).astype("uint8" if zero else "int8")

        def scheme(scales, zero, axis):
            fields = {"scale": list(scales), "zeroPoint": [zero] * len(scales)}
            return table("QuantizationParameters", quantizedDimension=axis, **fields)

        weights = self.main.constant(data, quantization=scheme(scales, zero, axis or 0))
        if self.dtype == "float32":
            return [weights, self.main.constant(tflite.normal(count))]
        own = self.main.table.tensors[x].quantization.scale[0] * scales
        bias = np.round(tflite.normal(count) / own).astype("i8" if self.dtype == "int16" else "i4")
        return [weights, self.main.constant(bias, quantization=scheme(own, 0, 0))]


WINDOW = {"strideW": 1, "strideH": 1}


def conv(net, x=None, activation=RELU6):
    x = net.input() if x is None else x
    operands = [x, *net.parameters(x, (4, 3, 3, 4), 0)]
    options = {"fusedActivationFunction": activation, **WINDOW}
    return net.op("CONV_2D", operands, net.result(zero=-128), "Conv2DOptions", **options)


def depthwise(net):
    x = net.input()
    operands = [x, *net.parameters(x, (1, 3, 3, 4), 3)]
    kind = "DepthwiseConv2DOptions"
    return net.op("DEPTHWISE_CONV_2D", operands, None, kind, depthMultiplier=1, **WINDOW)


def transposed(net):
    x = net.input()
    weights, bias = net.parameters(x, (4, 2, 2, 4), 0)
    operands = [net.main.constant(ints(1, 12, 12, 4)), weights, x, bias]
    result = net.result((1, 12, 12, 4))
    return net.op("TRANSPOSE_CONV", operands, result, "TransposeConvOptions", strideW=2, strideH=2)


def dense(net, axis=None):
    x = net.input((3, 2, 16))
    operands = [x, *net.parameters(x, (5, 16), axis)]
    kind = "FullyConnectedOptions"
    result = net.result((6, 5))
    return net.op("FULLY_CONNECTED", operands, result, kind, fusedActivationFunction=RELU)


def dense_by_channel(net):
    return dense(net, 0)


def product(net):
    operands = [net.input((2, 3, 8)), net.input((2, 8, 3), 0.01, 5)]
    return net.op("BATCH_MATMUL", operands, net.result((2, 3, 3), 0.2), "BatchMatMulOptions")


def unary(name, scale=0.04, zero=3, kind=None, **options):
    def build(net):
        return net.op(name, [net.input()], net.result(IMAGE, scale, zero), kind, **options)

    build.__name__ = name
    return build


def binary(name, kind, scale=0.08, **options):
    def build(net):
        operands = [net.input(), net.input((1, 1, 6, 4), 0.03, 11)]
        return net.op(name, operands, net.result(IMAGE, scale, 2), kind, **options)

    build.__name__ = name
    return build


def within_scale(name, shape, *lists, kind=None, **options):
    def build(net):
        operands = [net.input(), *(net.main.constant(np.int32(each)) for each in lists)]
        return net.op(name, operands, net.result(shape), kind, **options)

    build.__name__ = name
    return build


def mean(net):
    operands = [net.input(), net.main.constant(ints(1, 2))]
    return net.op("MEAN", operands, net.result((1, 4), 0.02, 4), "ReducerOptions")


def joined(net):
    operands = [net.input(), net.input(IMAGE, 0.03, 5)]
    return net.op(
        "CONCATENATION", operands, net.result((1, 6, 6, 8)), "ConcatenationOptions", axis=3
    )


def through_floats(net):
    real = net.op("DEQUANTIZE", [net.input()], net.main.tensor(IMAGE))
    return net.op("QUANTIZE", [net.main.op("SIN", [real])], net.result(IMAGE, 0.01))


def compared(net):
    return net.op(
        "LESS", [net.input(), net.input(IMAGE, 0.0313, 7)], net.main.tensor(IMAGE, "bool")
    )


POOL = {"kind": "Pool2DOptions", "filterWidth": 2, "filterHeight": 2, "strideW": 2, "strideH": 2}
FOR_ALL_TYPES = [
    conv,
    depthwise,
    dense,
    mean,
    through_floats,
    binary("ADD", "AddOptions", fusedActivationFunction=RELU, potScaleInt16=False),
    binary("SUB", "SubOptions", potScaleInt16=False),
    binary("MUL", "MulOptions", 0.2),
    unary("QUANTIZE"),
    unary("RELU"),
    unary("LEAKY_RELU", kind="LeakyReluOptions", alpha=0.2),
    within_scale("AVERAGE_POOL_2D", (1, 3, 3, 4), **POOL),
    within_scale("MAX_POOL_2D", (1, 3, 3, 4), **POOL),
    within_scale("PAD", (1, 8, 7, 4), [[0, 0], [1, 1], [0, 1], [0, 0]]),
    within_scale("TRANSPOSE", (1, 4, 6, 6), [0, 3, 1, 2]),
    within_scale("REDUCE_MAX", (1, 6, 6), [3], kind="ReducerOptions"),
]
FOR_BYTES = [
    transposed,
    compared,
    unary("HARD_SWISH"),
    unary("LOGISTIC", 1 / 256, -128),
    unary("SOFTMAX", 1 / 256, -128, "SoftmaxOptions", beta=1.0),
    unary("TANH", 1 / 128, 0),
    unary("L2_NORMALIZATION", 1 / 128, 0, "L2NormOptions"),
    unary("GELU", kind="GeluOptions"),
    within_scale("RESIZE_BILINEAR", (1, 9, 12, 4), [9, 12], kind="ResizeBilinearOptions"),
]
FOR_INT8 = [dense_by_channel, product, unary("ABS"), binary("SQUARED_DIFFERENCE", None, 0.5)]
CASES = [
    pytest.param(dtype, build, id=f"{build.__name__}-{dtype}")
    for dtype, builds in {
        "int8": FOR_ALL_TYPES + FOR_BYTES + FOR_INT8,
        "uint8": [*FOR_ALL_TYPES, *FOR_BYTES, joined],
        "int16": FOR_ALL_TYPES,
    }.items()
    for build in builds
]


def results_of(net):
    """In LiteRT, in the evaluator, and in ONNX Runtime once it is converted."""
    source = tflite.save(net.model)
    return (
        tflite.run_in_litert(source, net.main.feeds, reference=True)[0],
        tflite.run_in_graphir(source, net.main)[0],
        run(convert(source, "--check", "model"), net.main.feeds)[0],
    )


def built(dtype, build):
    net = Net(dtype)
    net.main.returns(build(net))
    return net


@pytest.mark.parametrize(("dtype", "build"), CASES)
def test_it_is_within_one_step_of_litert(dtype, build):
    expected, *others = results_of(built(dtype, build))
    assert len(np.unique(expected)) > 1
    for actual in others:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert np.abs(actual.astype(int) - expected).max() <= (expected.dtype != bool)
    assert not any(row["checks"]["unchecked"] for row in read_report()["passes"])


@pytest.mark.parametrize("build", [conv, depthwise, dense, dense_by_channel])
def test_weights_alone_stay_quantised(build):
    expected, *others = results_of(built("float32", build))
    for actual in others:
        # LiteRT rounds the input to 8 bits too.
        np.testing.assert_allclose(actual, expected, atol=0.01 * np.abs(expected).max())
    assert operators(load("out.onnx"))["DequantizeLinear"] == 1


def test_a_cast_takes_the_scale_of_its_result():
    def build(net):
        cast = net.op("CAST", [net.input()], net.result(IMAGE, 0.3, 5))
        return net.op("DEQUANTIZE", [cast], net.main.tensor(IMAGE))

    expected, *others = results_of(built("int8", build))
    tflite.assert_close(others, [expected] * 2)


def test_weights_that_keep_their_dims_do_not_round_the_input():
    def build(net):
        x = net.input((2, 3, 64))
        weights, bias = net.parameters(x, (32, 64), 0)
        real = net.op("DEQUANTIZE", [weights], net.main.tensor((32, 64)))
        kind = "FullyConnectedOptions"
        return net.op(
            "FULLY_CONNECTED", [x, real, bias], net.result((2, 3, 32)), kind, keepNumDims=True
        )

    net = built("float32", build)
    expected = results_of(net)[0]
    tflite.assert_close(
        ort.InferenceSession("out.onnx").run(None, {"t0": net.main.feeds[0]}), [expected]
    )


def lookup(net):
    rows = net.parameters(net.input(), (4, 3), None)[0]
    return net.op(
        "EMBEDDING_LOOKUP", [net.main.constant(ints(2, 0)), rows], net.main.tensor((2, 3))
    )


def requantised_channels(net):
    return net.op("QUANTIZE", net.parameters(net.input(), (4, 3), 0)[:1], net.result((4, 3)))


@pytest.mark.parametrize(
    ("dtype", "build"), [("int16", compared), ("uint8", lookup), ("int8", requantised_channels)]
)
def test_scales_that_litert_does_not_heed_are_refused(dtype, build):
    assert "is not supported" in refusal(
        "opt", tflite.save(built(dtype, build).model), "-o", "out.onnx"
    )


def residual_network(net):
    x = conv(net, None, RELU)
    x = net.op("ADD", [x, conv(net, x, RELU)], None, "AddOptions")
    return conv(net, x)


def test_onnx_runtime_makes_integer_kernels_of_it():
    result = convert(built("int8", residual_network).model)
    assert operators(result)["Transpose"] == 2
    facts = {entry.key: entry.value for entry in result.metadata_props}
    assert (float(facts["scale.input.t0"]), facts["zero_point.input.t0"]) == (
        pytest.approx(0.05),
        "-9",
    )
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "fused.onnx"
    ort.InferenceSession("out.onnx", options)
    counts = operators(load("fused.onnx"))
    assert (counts["QLinearConv"], counts["com.microsoft.QLinearAdd"], counts["Conv"]) == (3, 1, 0)


@pytest.mark.parametrize("field", ["scale", "zeroPoint"])
def test_verify_sees_a_wrong_scale_or_zero_point(field):
    net = built("int8", residual_network)
    graphir("verify", tflite.save(net.model), tflite.save(net.model, "same.tflite"))
    inner = net.main.table.tensors[net.main.table.operators[1].outputs[0]].quantization
    setattr(inner, field, [0.049] if field == "scale" else [-127])
    net.main.table.operators[1].builtinOptions.fusedActivationFunction = 0
    graphir("verify", "in.tflite", tflite.save(net.model, "other.tflite"), status=1)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (unary("SIN"), "this operator on quantised tensors"),
        (unary("MAX_POOL_2D", **POOL), "tensors that are quantised differently"),
        (
            lambda net: net.op("RELU", [net.input()], net.main.tensor(IMAGE, "int8")),
            "with no scale beside quantised ones",
        ),
    ],
)
def test_what_litert_has_no_one_answer_for_is_refused(build, reason):
    net = built("int8", build)
    source = tflite.save(net.model)
    assert reason in refusal("run", source, *tflite.save_feeds(net.main))
    assert reason in refusal("opt", source, "-o", "out.onnx")
