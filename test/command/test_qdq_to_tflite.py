"""Q/DQ models, as ONNX Runtime's quantiser writes them, become int8 builtins that LiteRT runs."""

from collections import Counter

import numpy as np
import onnx
import pytest
import tflite
from harness import graphir, parse, read_report, refusal, run, save, with_initializers
from onnxruntime import quantization

rng = np.random.default_rng(0)
IMAGES = rng.uniform(-1, 1, (8, 1, 4, 8, 8)).astype("f")
NETWORK = """g (float[1, 4, 8, 8] x) => (float[1, 5] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, w0, b) r = Relu(a)
    d = Conv<pads = [1, 1, 1, 1], group = 6>(r, w1, b1) e = Conv(d, w2) s = Add(e, r)
    t = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(s, w3, b3)
    p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(t) f = Flatten(p)
    h = Gemm<transB = 1>(f, w4, c) y = MatMul(h, w5) }"""
SHAPES = {
    "w0": (6, 4, 3, 3), "w1": (6, 1, 3, 3), "w2": (6, 6, 1, 1), "w3": (6, 6, 3, 3),
    "w4": (7, 24), "w5": (7, 5), "b": (6,), "b1": (6,), "b3": (6,), "c": (7,),
}  # fmt: skip


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter(IMAGES)

    def get_next(self):
        return next(({"x": x} for x in self.left), None)


def quantised(network=NETWORK, **options):
    weights = {name: rng.normal(0, 0.3, shape).astype("f") for name, shape in SHAPES.items()}
    source = save(with_initializers(parse(network), weights), "float.onnx")
    quantization.quantize_static(source, "in.onnx", Images(), **options)
    return onnx.load("in.onnx")


def assert_converts(model, x, tolerance):
    """Returns the counts of its builtins."""
    graphir("opt", save(model), "-o", "out.tflite", "--verify-each", "--report", "report.json")
    checks = [row["checks"] for row in read_report()["passes"]]
    assert not any(each["failed"] or each["unchecked"] for each in checks)
    [expected] = run(model, {"x": x}).values()
    for delegates in (False, True):
        [actual] = tflite.run_often_in_litert("out.tflite", [x], delegates)
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())
    return Counter(tflite.names(tflite.load("out.tflite")))


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
def test_a_network_is_int8_from_end_to_end(per_channel, activations):
    model = quantised(per_channel=per_channel, activation_type=quantization.QuantType[activations])
    counts = assert_converts(model, IMAGES[0], 0.04)
    assert (counts["QUANTIZE"], counts["DEQUANTIZE"], counts["ADD"]) == (1, 1, 1)
    assert counts["TRANSPOSE"] <= 2
    graphir("verify", "in.onnx", "out.tflite")


def test_weights_with_a_zero_point_stay_bytes_and_are_used_as_floats():
    unsigned = quantization.QuantType.QUInt8
    counts = assert_converts(
        quantised(activation_type=unsigned, weight_type=unsigned), IMAGES[0], 0.04
    )
    assert counts["DEQUANTIZE"] > 6


def test_a_layer_whose_bias_has_another_scale_stays_in_floats():
    counts = assert_converts(quantised(NETWORK.replace("b1", "b")), IMAGES[0], 0.04)
    assert counts["QUANTIZE"] == 2
    assert "its bias is not quantised in the scale" in str(read_report())


@pytest.mark.parametrize("pool", ["GlobalAveragePool(t)", "HardSigmoid(m)"])
def test_an_operator_that_tflite_lacks_is_decomposed_within_its_group(pool):
    network = NETWORK[: NETWORK.index("p = Max")].replace("float[1, 5] y", "float[1, 6, ?, ?] y")
    inner = "m = Add(t, t)" * ("(m)" in pool)
    assert_converts(quantised(f"{network} {inner} y = {pool} }}"), IMAGES[0], 0.05)


def test_a_mask_is_not_wrapped_round():
    text = """g (float[2, 4] x) => (float[2, 4] y) <float s = {0.05}, int8 z = {-20},
              float none = {0}, float hidden = {-1e9}> {
              c = Greater(x, none) m = Where(c, x, hidden)
              q = QuantizeLinear(m, s, z) y = DequantizeLinear(q, s, z) }"""
    assert_converts(parse(text), tflite.normal(2, 4), 1e-6)


def test_int16_with_a_zero_point_is_refused():
    text = """g (float[2] x) => (float[2] y) <float s = {0.05}, int16 z = {7}> {
              q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }"""
    assert "no zero point" in refusal("opt", save(parse(text, 21)), "-o", "out.tflite")


def small(nodes, x="float", y="float"):
    constants = {"s": np.float32(0.05), "z": np.int8(3), "o": np.int8(0), "k": np.float32(0.01)}
    constants |= {"w": rng.integers(-127, 127, (4, 4)).astype("i1"), "v": tflite.normal(4, 4)}
    used = {
        name: array
        for name, array in constants.items()
        if f" {name}" in nodes or f"({name}" in nodes
    }
    return with_initializers(parse(f"g ({x}[2, 4] x) => ({y}[2, 4] y) {{ {nodes} }}"), used)


def test_integer_inputs_and_outputs_get_their_scales():
    nodes = """a = DequantizeLinear(x, s, z) b = DequantizeLinear(w, k, o) c = MatMul(a, b)
               y = QuantizeLinear(c, s, z)"""
    x = rng.integers(-50, 50, (2, 4)).astype("i1")
    assert assert_converts(small(nodes, "int8", "int8"), x, 0.02) == {"FULLY_CONNECTED": 1}
    graph = tflite.load("out.tflite").subgraphs[0]
    for index in (*graph.inputs, *graph.outputs):
        scheme = graph.tensors[index].quantization
        assert (list(scheme.scale), list(scheme.zeroPoint)) == ([np.float32(0.05)], [3])


@pytest.mark.parametrize("weights", ["u = Identity(w)", "u = QuantizeLinear(v, k, o)"])
def test_weights_alone_stay_bytes(weights):
    model = small(f"{weights} b = DequantizeLinear(u, k, o) y = MatMul(x, b)")
    counts = assert_converts(model, tflite.normal(2, 4), 1e-5)
    assert counts == {"DEQUANTIZE": 1, "FULLY_CONNECTED": 1}


def test_circle_is_refused_with_a_remedy():
    model = small("q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)")
    assert "only to TFLite" in refusal("opt", save(model), "-o", "out.circle")
