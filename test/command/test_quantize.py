"""quantize in the modes dynamic and weights, and its error budget."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from compression import (
    assert_compresses,
    compress,
    error_of,
    model_of,
    normal,
    reasons,
    reported_error,
    run_optimised,
)
from harness import function, graphir, operators, read_report, refusal, run, save
from onnx import numpy_helper

RUNTIME = ("--target", "onnxruntime")
X = {"x": normal(3, 20, 64)}
HEADER = "g (float[n, 20, 64] x) => (float[n, 20, 64] y)"


def mlp(opset=21, **arrays):
    text = HEADER + "{ a = MatMul(x, w) s = Add(a, b) r = Relu(s) y = MatMul(r, v) }"
    return model_of(text, opset, **{"w": (64, 80), "b": (80,), "v": (80, 64), **arrays})


def stored(dtype):
    arrays = map(numpy_helper.to_array, onnx.load("out.onnx").graph.initializer)
    return [array for array in arrays if array.dtype == dtype and array.ndim > 1]


@pytest.mark.parametrize("target", ["onnx", "onnxruntime"])
def test_dynamic_products_become_one_kernel_each(target):
    written, kernels = assert_compresses(mlp(), "default,quantize", X, 0.02, "--target", target)
    assert written["MatMulInteger"] == 2
    assert kernels == {"com.microsoft.DynamicQuantizeMatMul": 2, "Relu": 1}
    assert Path("out.onnx").stat().st_size < 0.35 * Path("in.onnx").stat().st_size


@pytest.mark.parametrize("mode", ["dynamic", "static"])
def test_no_two_products_can_overflow_16_bits(mode):
    compress(mlp(w=np.abs(normal(64, 80)) + 1), f"quantize{{mode={mode}}}", X)
    sums = [np.abs(np.int32(w[0::2]) + w[1::2]).max() for w in stored(np.int8)]
    assert sums == [128, 128]


@pytest.mark.parametrize(
    ("target", "opset", "bits", "operator", "most_error"),
    [
        ("onnxruntime", 13, 8, "com.microsoft.MatMulNBits", 0.015),
        ("onnxruntime", 13, 4, "com.microsoft.MatMulNBits", 0.12),
        ("onnx", 13, 8, "DequantizeLinear", 0.015),
        ("onnx", 21, 8, "DequantizeLinear", 0.015),
        ("onnx", 21, 4, "DequantizeLinear", 0.13),
    ],
)
def test_weights_in_blocks(target, opset, bits, operator, most_error):
    passes = f"quantize{{mode=weights,bits={bits}}}"
    written, _ = assert_compresses(mlp(opset), passes, X, most_error, "--target", target)
    assert written[operator] == 2
    assert Path("out.onnx").stat().st_size < (bits + 3) / 32 * Path("in.onnx").stat().st_size


@pytest.mark.parametrize("target", ["onnx", "onnxruntime"])
def test_weights_of_a_float16_model(target):
    text = "g (float16[20, 64] x) => (float16[20, 48] y) { y = MatMul(x, w) }"
    model = model_of(text, w=np.float16(normal(64, 48)))
    feeds = {"x": np.float16(X["x"][0])}
    assert_compresses(model, "quantize{mode=weights}", feeds, 0.01, "--target", target)
    assert "use mode=weights" in reasons(compress(model, "quantize", feeds))


@pytest.mark.parametrize("step", ["mode=dynamic", "mode=weights", "mode=static"])
@pytest.mark.parametrize(
    "layer",
    [
        "y = Gemm<transB = 1, alpha = 0.5, beta = 3.0>(x, t, b)",
        "y = Gemm(x, w)",
        "u = Transpose(t) y = MatMul(x, u)",
    ],
)
def test_each_spelling_of_a_dense_layer(step, layer):
    text = f"g (float[20, 63] x) => (float[20, 41] y) {{ {layer} }}"
    model = model_of(text, w=(63, 41), t=(41, 63), b=(41,))
    assert_compresses(model, f"quantize{{{step}}}", {"x": normal(20, 63)}, 0.02, *RUNTIME)


@pytest.mark.parametrize("mode", ["dynamic", "static"])
def test_outliers_move_into_the_weights_of_all_that_read_them(mode):
    sizes = np.float32([300 if k % 16 == 3 else 1 for k in range(64)])
    text = HEADER + "{ a = MatMul(x, w) b = MatMul(x, v) y = Sub(a, b) }"
    model = model_of(text, **{k: normal(64, 64, seed=ord(k)) / sizes[:, None] for k in "wv"})
    calibration, unseen = ({"x": normal(3, 20, 64, seed=seed) * sizes} for seed in (1, 2))
    assert_compresses(model, f"quantize{{mode={mode}}}", calibration, 0.04)
    assert sum("x" in node.input for node in onnx.load("out.onnx").graph.node) == 1
    exact = run(model, unseen)["y"]
    assert error_of(run("out.onnx", unseen)["y"], exact) < 0.06
    compress(model, "quantize", None)
    assert error_of(run("out.onnx", unseen)["y"], exact) > 0.5


def test_a_table_stays_int8_and_a_small_one_stays_float():
    text = """g (int64[n] i, int64[n] j) => (float[n, 32] y) {
        a = Gather(words, i) b = Gather(kinds, j) y = Add(a, b) }"""
    model = model_of(text, words=(500, 32), kinds=(2, 32))
    feeds = {"i": np.int64([0, 499, -1, 7]), "j": np.int64([0, 1, 1, 0])}
    assert_compresses(model, "quantize", feeds, 0.01)
    assert [each.shape for each in stored(np.int8)] == [(500, 32)]


def test_convolutions_have_integer_weights_only_on_request():
    text = """g (float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] y) {
        a = Conv(x, w) y = ConvTranspose(a, v) }"""
    model, feeds = model_of(text, w=(12, 8, 3, 3), v=(12, 8, 3, 3)), {"x": normal(1, 8, 6, 6)}
    assert "2 convolution sites" in reasons(compress(model, "quantize", feeds))
    assert read_report()["warnings"] == ["quantize left every layer as it was"]
    written, _ = assert_compresses(model, "quantize{mode=weights}", feeds, 0.015)
    assert written["DequantizeLinear"] == 2


def test_shared_weights_stay_shared_also_across_branches():
    text = """g (float[20, 64] x, bool c) => (float[20, 64] y) { a = MatMul(x, w) y = If(c) <
        then_branch = t () => (float[20, 64] p) { p = MatMul(a, w) },
        else_branch = e () => (float[20, 64] q) { r = Relu(a) q = MatMul(r, w) }> }"""
    model = model_of(text, w=(64, 64))
    feeds = {"x": X["x"][0], "c": np.array(True)}
    written, _ = assert_compresses(model, "quantize", feeds, 0.03)
    assert (written["MatMulInteger"], len(stored(np.int8)), stored(np.float32)) == (3, 1, [])
    feeds["c"] = np.array(False)
    assert error_of(run("out.onnx", feeds)["y"], run(model, feeds)["y"]) < 0.03


def test_a_fused_bias_goes_back_to_its_product():
    text = HEADER + "{ a = MatMul(x, w) s = Add(a, b) y = Gelu(s) }"
    model = model_of(text, w=(64, 64), b=(64,))
    _, kernels = assert_compresses(model, "default,quantize", X, 0.02, *RUNTIME)
    assert kernels == {"com.microsoft.DynamicQuantizeMatMul": 1, "Gelu": 1}


@pytest.mark.parametrize("step", ["mode=dynamic", "mode=weights,bits=4", "mode=static"])
def test_a_budget_widens_the_layer_that_costs_most(step):
    text = HEADER + "{ a = MatMul(x, faint) b = MatMul(x, loud) y = Add(a, b) }"
    model = model_of(text, faint=normal(64, 64, deviation=1e-4), loud=(64, 64))
    report = compress(model, f"quantize{{{step},max-output-error=0.001}}", X, *RUNTIME)
    faint, loud = report["deviations"]["sites"]
    assert (faint["replaced"], loud["replaced"]) == (True, False)
    assert faint["sensitivity"] < 0.001 < loud["sensitivity"]
    assert error_of(run_optimised("out.onnx", X)[0], run(model, X)["y"]) < 0.001


def test_a_budget_prefers_more_bits_to_floats():
    passes = "quantize{mode=weights,bits=4,max-output-error=0.02}"
    report = compress(mlp(), passes, X, *RUNTIME)
    assert [site["replacement"] for site in report["deviations"]["sites"]] == ["8-bit weights"] * 2
    assert reported_error(report) < 0.02


def test_a_budget_of_nothing_changes_nothing():
    assert not compress(mlp(), "quantize{max-output-error=0}", X)["changed"]


def test_without_inputs_the_error_is_called_unmeasured():
    report = compress(mlp(), "quantize", None)
    assert report["approximated"]
    assert "unmeasured: pass --inputs" in read_report()["warnings"][0]


def test_stacked_inputs_serve_a_fixed_batch():
    model = model_of("g (float[1, 64] x) => (float[1, 8] y) { y = MatMul(x, w) }", w=(64, 8))
    rows = normal(9, 64)
    report = compress(model, "quantize{mode=static}", {"x": rows}, "--check", "off")
    exact, actual = ([run(m, {"x": x[None]})["y"] for x in rows] for m in (model, "out.onnx"))
    assert error_of(actual, exact) == pytest.approx(reported_error(report), rel=0.01)
    graphir("verify", "in.onnx", "out.onnx", "--inputs", "calibration.npz", "--min-cosine", 0.99)


@pytest.mark.parametrize("mode", ["dynamic", "weights", "static"])
def test_dead_channels_and_a_second_run_do_no_harm(mode):
    w = normal(64, 80, deviation=0.2)
    w[:, :3], w[5], w[:, 7] = 0, 0, 1e-30
    passes = f"quantize{{mode={mode}}}"
    assert_compresses(mlp(w=w), passes, X, 0.03, *RUNTIME)
    assert not compress(onnx.load("out.onnx"), passes, X, *RUNTIME)["changed"]


def test_what_cannot_be_quantised_stays_with_a_reason():
    assert "not finite" in reasons(
        compress(mlp(w=np.full((64, 80), np.inf, "f")), "quantize", None)
    )
    assert "pass --opset 21" in reasons(compress(mlp(13), "quantize{mode=weights,bits=4}", None))
    text = HEADER + "{ y = local.f(x, w) }" + function("f (x, w) => (y) { y = MatMul(x, w) }", 21)
    model = model_of(text, w=(64, 64))
    assert not compress(model, "quantize", X)["changed"]
    assert compress(model, "inline-functions,quantize", X)["changed"]
    assert operators(onnx.load("out.onnx"))["MatMulInteger"] == 1


def test_the_same_input_gives_the_same_bytes():
    results = set()
    for _ in range(2):
        compress(mlp(), "quantize{max-output-error=0.008}", X)
        results.add(Path("out.onnx").read_bytes())
    assert len(results) == 1


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("quantize{mode=int8}", "mode must be dynamic, weights or static"),
        ("quantize{bits=4}", "bits=4 needs mode=weights"),
        ("quantize{mode=weights,bits=3}", "bits must be 8 or 4"),
        ("quantize{block-size=48}", "a power of two"),
        ("quantize{max-output-error=-1}", "must be at least 0"),
        ("quantize{max-output-error=0.1}", "needs calibration inputs: pass --inputs"),
        ("quantize{mode=static}", "needs calibration inputs: pass --inputs"),
        ("repeat(quantize)", "cannot be repeated"),
    ],
)
def test_bad_options_are_refused(passes, message):
    assert message in refusal("opt", save(mlp()), "-o", "out.onnx", "--passes", passes)


@pytest.mark.parametrize("step", ["mode=weights", "mode=weights,bits=4", "mode=static"])
def test_onnx_runtime_loads_weights_that_a_branch_and_its_parent_share(step):
    text = """g (float[20, 64] x, bool c) => (float[20, 64] y) { a = MatMul(x, w) y = If(c) <
        then_branch = t () => (float[20, 64] p) { p = MatMul(a, w) },
        else_branch = e () => (float[20, 64] q) { q = Relu(a) }> }"""
    feeds = {"x": X["x"][0], "c": np.array(True)}
    assert_compresses(model_of(text, w=(64, 64)), f"default,quantize{{{step}}}", feeds, 0.15)


def test_a_bias_that_adds_an_axis_keeps_it():
    text = "g (float[20, 64] x) => (float[1, 20, 8] y) { a = MatMul(x, w) y = Add(a, b) }"
    feeds = {"x": X["x"][0]}
    report = compress(model_of(text, w=(64, 8), b=(1, 1, 8)), "quantize", feeds)
    assert "no higher rank" in reasons(report)
    assert run_optimised("out.onnx", feeds)[0].shape == (1, 20, 8)


@pytest.mark.parametrize(("mask", "fused"), [(', "", mask', 0), ("", 1)])
@pytest.mark.parametrize("scale", ["", ", scale = 0.1"])
def test_attention_gives_back_its_biases_and_with_a_mask_its_formula(mask, fused, scale):
    text = f"""g (float[n, 20, 64] x, float[n, 1, 20, 20] mask) => (float[n, 20, 32] y) {{
        q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv)
        y = com.microsoft.MultiHeadAttention<num_heads = 4{scale}>(q, k, v, bias{mask}) }}"""
    model = model_of(text, wq=(64, 48), wk=(64, 48), wv=(64, 32), bias=normal(128))
    model.opset_import.add(domain="com.microsoft", version=1)
    feeds = {**X, "mask": np.float32(normal(3, 1, 20, 20) > 1) * np.finfo("f").min}
    written, kernels = assert_compresses(model, "quantize", feeds, 0.04, *RUNTIME)
    assert written["com.microsoft.MultiHeadAttention"] == fused
    assert kernels["Add"] == 1 - fused
