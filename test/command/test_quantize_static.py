"""quantize{mode=static}, judged by the integer kernels of ONNX Runtime, LiteRT and onert."""

from collections import Counter

import numpy as np
import pytest
import tflite
from compression import (
    assert_compresses,
    compress,
    error_of,
    model_of,
    normal,
    reasons,
    reported_error,
)
from harness import graphir, refusal, run, save
from onert_judge import run_in_onert

STATIC = "default,quantize{mode=static}"
X = {"x": normal(1, 4, 8, 8)}


def network():
    text = """g (float[1, 4, 8, 8] x) => (float[1, 5] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w0, b0) r = Relu(a)
        d = Conv<pads = [1, 1, 1, 1], group = 6>(r, w1, b1) c = Clip(d, low, high)
        e = Conv(c, w2) s = Add(e, r) t = Relu(s)
        p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(t) g = GlobalAveragePool(p)
        f = Flatten(g) y = Gemm<transB = 1>(f, w3, b3) }"""
    shapes = {"w0": (6, 4, 3, 3), "w1": (6, 1, 3, 3), "w2": (6, 6, 1, 1), "w3": (5, 6)}
    bounds = {"low": np.float32(0), "high": np.float32(6)}
    return model_of(text, b0=(6,), b1=(6,), b3=(5,), **shapes, **bounds)


# Each computes m, with four channels, from a and b.
BETWEEN_LAYERS = {
    "Add": "m = Add(a, b)",
    "Sub": "m = Sub(a, b)",
    "Mul": "m = Mul(a, b)",
    "Mul by a constant": "m = Mul(a, k)",
    "gate": "g = GlobalAveragePool(a) s = Sigmoid(g) m = Mul(b, s)",
    "AveragePool": "m = AveragePool<kernel_shape = [2, 2]>(a)",
    "MaxPool": "m = MaxPool<kernel_shape = [2, 2]>(a)",
    "Concat": "s = Sigmoid(a) m = Concat<axis = 2>(s, b)",
    "HardSwish": "m = HardSwish(a)",
    "LeakyRelu": "m = LeakyRelu(a)",
    "Tanh": "m = Tanh(a)",
    "Relu": "r = Relu(a) m = Add(a, r)",
    "Softmax": "m = Softmax<axis = 1>(a)",
    "Pad": "p = Constant<value_ints = [0, 0, 3, 0, 0, 0, 1, 2]>() m = Pad(a, p)",
    "Reshape": "s = Constant<value_ints = [1, 4, 4, 16]>() m = Reshape(a, s)",
    "Slice": "s = Constant<value_ints = [2]>() e = Add(s, s) m = Slice(a, s, e, s)",
    "Resize": """s = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()
        m = Resize<nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">(a, "", s)
        """,
}


def between_layers(name):
    text = f"""g (float[1, 4, 8, 8] x) => (float[1, 1, h, w] y) {{
        a = Conv(x, w0) b = Conv(x, w1) {BETWEEN_LAYERS[name]} y = Conv(m, w2) }}"""
    return model_of(text, w0=(4, 4, 1, 1), w1=(4, 4, 1, 1), w2=(1, 4, 1, 1), k=(8,))


def builtins_in_litert(model, feeds, most_error):
    report = compress(model, STATIC, feeds, output="out.tflite")
    exact = run(model, feeds)["y"]
    assert reported_error(report) < most_error
    for delegates in (False, True):
        [actual] = tflite.run_often_in_litert("out.tflite", list(feeds.values()), delegates)
        assert error_of(actual, exact) < most_error
    return Counter(tflite.names(tflite.load("out.tflite")))


@pytest.mark.parametrize("target", ["onnx", "onnxruntime"])
def test_onnx_runtime_runs_a_network_on_integers(target):
    _, kernels = assert_compresses(network(), STATIC, X, 0.02, "--target", target)
    assert kernels == {
        "QuantizeLinear": 1,
        "QLinearConv": 3,
        "com.microsoft.QLinearAdd": 1,
        "MaxPool": 1,
        "com.microsoft.QLinearGlobalAveragePool": 1,
        "Flatten": 1,
        "com.microsoft.QGemm": 1,
    }


def test_a_network_is_int8_from_end_to_end_in_tflite():
    counts = builtins_in_litert(network(), X, 0.02)
    assert (counts["QUANTIZE"], counts["DEQUANTIZE"]) == (1, 1)


def test_a_tflite_file_is_quantised_as_its_source_is():
    graphir("opt", save(network()), "-o", "float.tflite")
    compress(network(), STATIC, X, output="direct.tflite")
    graphir(
        "opt", "float.tflite", "-o", "out.tflite", "--passes", STATIC, "--inputs", "calibration.npz"
    )
    graphir("verify", "direct.tflite", "out.tflite")


@pytest.mark.parametrize("target", ["circle", "onert-micro"])
def test_circle_is_int8_throughout_in_forms_that_onert_micro_computes_rightly(target):
    report = compress(network(), STATIC, X, "--target", target, output="out.circle")
    assert reported_error(report) < 0.02
    text = graphir("print", "out.circle").stdout
    assert [text.count(f"circle.{op}(") for op in ("QUANTIZE", "DEQUANTIZE", "SQUEEZE")] == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("name", BETWEEN_LAYERS)
def test_what_lies_between_layers(name):
    model = between_layers(name)
    assert_compresses(model, STATIC, X, 0.04)
    assert builtins_in_litert(model, X, 0.04)["DEQUANTIZE"] == 1
    compress(model, STATIC, X, "--target", "onert", output="out.circle")
    assert error_of(run_in_onert("out.circle", X.values())[0], run(model, X)["y"]) < 0.04


def test_onert_keeps_dense_layers_in_floats():
    report = compress(network(), STATIC, X, "--target", "onert", output="out.circle")
    assert "int8 kernel, which onert lacks" in reasons(report)
    assert error_of(run_in_onert("out.circle", X.values())[0], run(network(), X)["y"]) < 0.02


def test_a_mask_takes_no_steps_from_the_scores():
    text = """g (float[6, 16] x) => (float[6, 16] y) {
        a = MatMul(x, w) b = Relu(a) s = Add(b, mask) p = Softmax(s) y = MatMul(p, v) }"""
    mask = np.float32(normal(6, 16, seed=1) > 1) * np.float32(-1e9)
    model = model_of(text, w=(16, 16), v=(16, 16), mask=mask)
    builtins_in_litert(model, {"x": normal(6, 16)}, 0.03)


def test_a_table_is_int8_in_tflite_too():
    text = "g (int64[6] i) => (float[6, 8] y) { e = Gather(table, i) y = MatMul(e, w) }"
    model = model_of(text, table=(2000, 16), w=(16, 8))
    builtins_in_litert(model, {"i": np.int64([0, 1999, 5, 7, 7, 300])}, 0.02)
    assert (
        max(len(each.data) for each in tflite.load("out.tflite").buffers if each.data is not None)
        == 32000
    )


def test_a_large_bias_beside_tiny_weights_fits_its_integers():
    text = "g (float[1, 4, 8, 8] x) => (float[1, 2, 8, 8] y) { y = Conv(x, w, b) }"
    w = normal(2, 4, 1, 1) * np.float32([1, 1e-12])[:, None, None, None]
    model = model_of(text, w=w, b=np.float32([0, 5]))
    assert_compresses(model, STATIC, X, 0.01)
    builtins_in_litert(model, X, 0.01)


def test_a_layer_that_saw_only_zeros_stays():
    report = compress(between_layers("Add"), STATIC, {"x": np.zeros_like(X["x"])})
    assert not report["changed"]
    assert "a number other than 0" in reasons(report)


def test_a_budget_holds_in_litert():
    model = network()
    passes = "default,quantize{mode=static,max-output-error=0.002}"
    report = compress(model, passes, X, output="out.tflite")
    assert {site["replaced"] for site in report["deviations"]["sites"]} == {True, False}
    assert reported_error(report) <= 0.002
    [actual] = tflite.run_in_litert("out.tflite", [X["x"]])
    # LiteRT's integer kernels may round a tie to the other step.
    assert error_of(actual, run(model, X)["y"]) < 0.0025


def test_other_modes_name_the_one_for_tflite():
    arguments = ("-o", "out.tflite", "--passes", "quantize")
    assert "need mode=static" in refusal("opt", save(network()), *arguments)


@pytest.mark.parametrize(
    "options", ["dilations = [1, 1]", "dilations = [2, 2]", "ceil_mode = 1, count_include_pad = 1"]
)
def test_pools_that_onnx_runtime_has_no_right_integer_kernel_for(options):
    text = f"""g (float[1, 4, 8, 8] x) => (float[1, 4, h, w] y) {{ a = Conv(x, w0)
        p = AveragePool<kernel_shape = [3, 3], strides = [2, 2], {options}>(a) y = Conv(p, w0) }}"""
    assert_compresses(model_of(text, w0=(4, 4, 1, 1)), "quantize{mode=static}", X, 0.04)


def test_a_mask_that_hid_nothing_in_calibration_still_hides():
    text = """g (float[6, 16] x, float[6, 16] mask) => (float[6, 16] y) {
        a = MatMul(x, w) s = Add(a, mask) y = Softmax(s) }"""
    model, feeds = model_of(text, w=(16, 16)), {"x": normal(6, 16), "mask": np.zeros((6, 16), "f")}
    compress(model, STATIC, feeds, output="out.tflite")
    feeds["mask"][:, :9] = -1e9
    [actual] = tflite.run_in_litert("out.tflite", list(feeds.values()))
    assert error_of(actual, run(model, feeds)["y"]) < 0.03
