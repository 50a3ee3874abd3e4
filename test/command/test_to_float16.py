"""to-float16. graphir's evaluator rounds each float16 result, as a GPU does and a CPU may not."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import tflite
from compression import compress, error_of, model_of, normal, reasons, reported_error
from harness import evaluate, operators, read_report, run

HEADER = "g (float[n, 32] x) => (float[n, 32] y)"
X = {"x": normal(5, 32)}


def types_by_operator():
    """The element type of each operator's last result."""
    graph = onnx.shape_inference.infer_shapes(onnx.load("out.onnx")).graph
    types = {v.name: v.type.tensor_type.elem_type for v in [*graph.value_info, *graph.output]}
    return {
        node.op_type: onnx.helper.tensor_dtype_to_np_dtype(types[node.output[0]]).name
        for node in graph.node
    }


def assert_close(model, feeds, most_error=0.003):
    exact = run(model, feeds)["y"]
    for actual in (run("out.onnx", feeds)["y"], evaluate(onnx.load("out.onnx"), **feeds)[0]):
        assert actual.dtype == exact.dtype
        assert error_of(actual, exact) < most_error


def mlp():
    text = (
        HEADER + "{ a = Gemm(x, w, b) r = Gelu(a) n = LayerNormalization(r, b) y = MatMul(n, v) }"
    )
    return model_of(text, w=(32, 200), b=(200,), v=(200, 32))


@pytest.mark.parametrize("target", ["onnx", "onnxruntime", "webgpu"])
def test_only_the_interface_stays_float32(target):
    report = compress(mlp(), "default,to-float16", X, "--target", target)
    assert operators(onnx.load("out.onnx"))["Cast"] == 2
    assert Path("out.onnx").stat().st_size < 0.52 * Path("in.onnx").stat().st_size
    assert 0 < reported_error(report) < 0.003
    assert_close(mlp(), X)


def test_a_second_run_changes_nothing():
    compress(mlp(), "to-float16", X)
    assert not compress(onnx.load("out.onnx"), "to-float16", X)["changed"]


@pytest.mark.parametrize("feeds", [X, None])
def test_what_came_near_overflow_stays_but_its_weights_shrink(feeds):
    text = HEADER + "{ a = MatMul(x, w) b = Tanh(a) y = Gemm(b, v) }"
    model = model_of(text, w=normal(32, 32) * 5000, v=(32, 32))
    assert "near float16's largest" in reasons(compress(model, "to-float16", feeds))
    assert (types_by_operator()["MatMul"], types_by_operator()["Gemm"]) == ("float32", "float16")
    assert {each.data_type for each in onnx.load("out.onnx").graph.initializer} == {10}
    assert ("unmeasured" in str(read_report()["warnings"])) == (feeds is None)


@pytest.mark.parametrize(
    "normalised",
    ["n = Div(a, root)", "i = Reciprocal(root) n = Mul(a, i)", "i = Div(one, root) n = Mul(i, a)"],
)
def test_squares_and_a_tiny_epsilon_stay_whatever_calibration_saw(normalised):
    text = f"""{HEADER} <float epsilon = {{1e-12}}, float one = {{1}}> {{
        a = MatMul(x, w) square = Mul(a, a) mean = ReduceMean<axes = [1]>(square)
        sum = Add(mean, epsilon) root = Sqrt(sum) {normalised} r = Relu(n) y = MatMul(r, w) }}"""
    model = model_of(text, 17, w=(32, 32))
    compress(model, "to-float16", X)
    assert types_by_operator()["Relu"] == "float16" or types_by_operator()["MatMul"] == "float16"
    assert_close(model, {"x": X["x"] * np.float32([[1000], [0], [1], [1e-3], [1]])})


def test_a_row_that_is_masked_throughout_stays_finite():
    text = """g (float[5, 32] x, float[5, 32] mask) => (float[5, 32] y) {
        a = MatMul(x, w) s = Add(a, mask) p = Softmax(s) y = MatMul(p, w) }"""
    model = model_of(text, w=(32, 32))
    mask = np.zeros((5, 32), "f")
    compress(model, "to-float16", {**X, "mask": mask})
    mask[2] = np.finfo("f").min
    assert_close(model, {**X, "mask": mask})


def test_positions_keep_their_digits():
    text = """g (int64[n, 1] p) => (float[n, 32] y) {
        f = Cast<to = 1>(p) angle = MatMul(f, rates) s = Sin(angle) y = MatMul(s, w) }"""
    model = model_of(text, rates=(1, 32), w=(32, 32))
    compress(model, "to-float16", {"p": np.int64([[0], [1], [2]])})
    assert_close(model, {"p": np.int64([[4097], [100001]])})


def test_the_scales_of_a_resize_stay():
    text = """g (float[1, 4, 3, 3] x) => (float[1, 4, 3, 7] y) {
        a = Conv(x, w) y = Resize<mode = "linear">(a, "", scales) }"""
    model = model_of(text, w=(4, 4, 1, 1), scales=np.float32([1, 1, 1, 2.3334]))
    feeds = {"x": normal(1, 4, 3, 3)}
    compress(model, "to-float16", feeds)
    assert types_by_operator()["Resize"] == "float16"
    assert_close(model, feeds)


@pytest.mark.parametrize("size", [1e-8, 1e6])
def test_weights_beyond_its_range_stay(size):
    model = model_of(HEADER + "{ y = MatMul(x, w) }", w=normal(32, 32) * np.float32(size))
    assert not compress(model, "to-float16", X)["changed"]


def test_a_difference_of_near_numbers_is_found_by_a_budget():
    text = HEADER + "{ a = MatMul(x, w) b = Add(a, offset) y = Sub(b, offset) }"
    model = model_of(text, w=(32, 32), offset=np.float32(1000))
    report = compress(model, "to-float16{max-output-error=0.002}", X)
    assert report["changed"]
    assert_close(model, X, 0.002)


def test_a_loop_keeps_the_types_that_it_carries():
    text = """g (float[5, 32] x) => (float[5, 32] y) <int64 trips = {3}> { y = Loop(trips, "", x) <
        body = b (int64 i, bool c, float[5, 32] h) => (bool d, float[5, 32] next) {
            d = Identity(c) a = MatMul(h, w) next = Tanh(a) }> }"""
    model = model_of(text, w=(32, 32))
    assert compress(model, "to-float16", X)["changed"]
    assert_close(model, X)


def test_tflite_stores_its_weights_as_float16():
    model = model_of(
        "g (float[5, 32] x) => (float[5, 32] y) { a = MatMul(x, w) r = Relu(a) y = MatMul(r, v) }",
        w=(32, 400),
        v=(400, 32),
    )
    compress(model, "default,to-float16", X, output="out.tflite")
    assert Path("out.tflite").stat().st_size < 0.52 * Path("in.onnx").stat().st_size
    for delegates in (False, True):
        [actual] = tflite.run_often_in_litert("out.tflite", [X["x"]], delegates)
        assert 0 < error_of(actual, run(model, X)["y"]) < 0.001
    report = compress(model, "default,to-float16", X, "--target", "onert", output="out.circle")
    assert "onert lacks" in reasons(report)


def test_omitted_results_stay_omitted():
    text = """g (float[n, 32] x) => (float[n, 32] y) { a = MatMul(x, w)
        n, "", "", sum = com.microsoft.SkipSimplifiedLayerNormalization(a, x, scale)
        y = Add(n, sum) }"""
    model = model_of(text, w=(32, 32), scale=(32,))
    model.opset_import.add(domain="com.microsoft", version=1)
    compress(model, "to-float16", X, "--target", "onnxruntime")
    assert operators(onnx.load("out.onnx"))["Cast"] == 2
    assert_close(model, X)
