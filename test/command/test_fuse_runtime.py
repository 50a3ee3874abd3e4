"""fuse-gemm, fuse-silu and fuse-runtime, judged by ONNX Runtime."""

import numpy as np
import pytest
from harness import (
    assert_same_or_an_error,
    assert_same_results,
    evaluate,
    operators,
    optimise,
    random_feeds,
    run,
)
from test_fuse_norm import HALF_TOLERANCE, RMS, TOLERANCE, explanation, fused, model_of

RUNTIME = ("--target", "onnxruntime")
SKIP = (*RUNTIME, "--passes", "default,fuse-runtime{residual-norm=true}")
SKIP_LAYER = "com.microsoft.SkipLayerNormalization"
SKIP_RMS = "com.microsoft.SkipSimplifiedLayerNormalization"
ELEMENTS = {"float": TOLERANCE, "float16": HALF_TOLERANCE}

DENSE = "p = MatMul(x, w) y = Add(b, p)"
FLAT = "flat = Constant <value_ints = [-1, 8]> () f = Reshape(x, flat)"
BACK = "shape = Shape(x) y = Reshape(g, shape)"
# Leaves the sum of x, a layer's output and perhaps its bias in `t`.
RESIDUAL = "a = Tanh(x) t = Add(x, a)"
BIASED_RESIDUAL = "a = Tanh(x) c = Add(b, a) t = Add(x, c)"
RMS_OF_SUM = RMS.replace("(x,", "(t,") + " z = Mul(u, w)"


@pytest.mark.parametrize(
    ("body", "shapes", "left"),
    [
        (DENSE, {"x": "n, 8"}, {"Gemm": 1}),
        (DENSE, {}, {"MatMul": 1, "Add": 1}),
        (DENSE, {"x": "n, 8", "b": (2, 1, 8), "y": "2, n, 8"}, {"MatMul": 1, "Add": 1}),
        ("p = MatMul(x, w) a = Add(p, b) y = Div(a, p)", {"x": "n, 8"},
         {"MatMul": 1, "Add": 1, "Div": 1}),
        (f"{FLAT} g = Gemm(f, w, b) {BACK}", {}, {"MatMul": 1, "Add": 1}),
        (f"{FLAT} g = Gemm(f, w) {BACK}", {}, {"MatMul": 1}),
        (f"{FLAT} g = MatMul(f, w) {BACK}", {}, {"MatMul": 1}),
        (f"{FLAT} g = Gemm <transB = 1> (f, w, b) y = Reshape(g, whole)", {"x": "2, 5, 8"},
         {"Reshape": 2, "Gemm": 1}),
        (f"{FLAT} g = Gemm(f, w, b) y = Reshape(g, whole)", {"x": "5, 2, 8", "y": "2, 5, 8"},
         {"Reshape": 2, "Gemm": 1}),
    ],
)  # fmt: skip
def test_dense_layers(body, shapes, left):
    assert fused(model_of(body, w=(8, 8), **shapes), "--target", "onnx") == left


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("target", ["onnxruntime", "webgpu"])
@pytest.mark.parametrize(
    ("body", "operator"),
    [
        ("s = Add(b, x) y = Gelu(s)", "BiasGelu"),
        ('s = Add(x, b) y = Gelu <approximate = "tanh"> (s)', "FastGelu"),
        ("s = Sigmoid(x) y = Mul(s, x)", "QuickGelu"),
    ],
)
def test_activations(body, operator, target, element):
    model = model_of(body, element=element, opset=20)
    left = fused(model, "--target", target, tolerance=ELEMENTS[element])
    assert left == {f"com.microsoft.{operator}": 1}


def test_silu_is_swish_from_opset_24():
    model = model_of("s = Sigmoid(x) y = Mul(s, x)")
    assert fused(model, "--opset", 24, "--passes", "fuse-silu") == {"Swish": 1}


@pytest.mark.parametrize("shapes", [{"b": (1,)}, {"b": (5, 8)}, {"x": "n, 5, 1", "y": "n, 5, 8"}])
def test_a_bias_that_broadcasts_stays_before_gelu(shapes):
    model = model_of("s = Add(x, b) y = Gelu(s)", opset=20, **shapes)
    assert fused(model, *RUNTIME) == {"Add": 1, "Gelu": 1}


@pytest.mark.parametrize(
    "attributes",
    ["pads = [1, 2], strides = [2]", 'auto_pad = "SAME_UPPER", strides = [3]', "dilations = [2]"],
)
def test_conv_and_relu(attributes):
    body = f"c = Conv <{attributes}> (x, w, b) y = Relu(c)"
    model = model_of(body, y="n, 8, k", w=(8, 5, 3))
    assert fused(model, *RUNTIME) == {"com.microsoft.FusedConv": 1}
    # Its inferred sizes must be the runtime's.
    model = model_of(body + " s = Shape(y) z = Cast <to = 1> (s)", "2, 5, 8", "3", w=(8, 5, 3))
    model.graph.output[0].name = "z"
    result = optimise(optimise(model, *RUNTIME, "--passes", "fuse-runtime"))
    assert "Shape" not in operators(result)
    assert_same_results(model, result)


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("residual", [RESIDUAL, BIASED_RESIDUAL])
@pytest.mark.parametrize("tail", ["y = Neg(z)", "y = Sub(z, t)"])
@pytest.mark.parametrize(
    ("norm", "opset", "arguments", "operator"),
    [
        (RMS_OF_SUM, 17, RUNTIME, SKIP_RMS),
        ("z = RMSNormalization <epsilon = 0.25> (t, w)", 23, SKIP, SKIP_RMS),
        ("z = LayerNormalization <axis = 2> (t, w, b)", 17, SKIP, SKIP_LAYER),
        ("z = LayerNormalization(t, w)", 17, SKIP, SKIP_LAYER),
    ],
)
def test_skip_norms(norm, opset, arguments, operator, tail, residual, element):
    model = model_of(f"{residual} {norm} {tail}", "2, n, 8", element=element, opset=opset)
    left = fused(model, *arguments, tolerance=ELEMENTS[element])
    if norm == RMS_OF_SUM and element == "float16":
        # A GPU would add the doubled input in float16.
        assert operator not in left
    else:
        assert left == {"Tanh": 1, operator: 1, tail[4:7]: 1}


@pytest.mark.parametrize("batches", [(1, 2), (2, 1), (1, 0), (0, 1)])
@pytest.mark.parametrize(
    ("norm", "operator"), [(RMS_OF_SUM, SKIP_RMS), ("z = LayerNormalization(t, w)", SKIP_LAYER)]
)
def test_addends_whose_batch_symbol_has_two_sizes(norm, operator, batches):
    before = model_of(f"t = Add(x, skip) {norm} y = Neg(z)")
    before.graph.input.add().CopyFrom(before.graph.input[0])
    before.graph.input[1].name = "skip"
    after = optimise(before, *SKIP)
    assert operators(after)[operator] == 1
    x, skip = (np.random.default_rng(n).random((n, 5, 8), np.float32) for n in batches)
    assert_same_or_an_error(before, after, TOLERANCE, x=x, skip=skip)


@pytest.mark.parametrize("norm", [RMS_OF_SUM, "z = LayerNormalization(t, w, b)"])
def test_the_evaluator_and_an_empty_batch_agree_with_the_runtime(norm):
    body = f"{BIASED_RESIDUAL} {norm} s = Add(z, b) g = Gelu(s) y = Sub(g, t)"
    body = body.replace("<axes = [-1]> (q)", "(q, last)")
    result = optimise(model_of(body, opset=20), *SKIP)
    feeds = random_feeds(result)
    np.testing.assert_allclose(evaluate(result, **feeds)[0], run(result, feeds)["y"], atol=1e-5)
    assert run(result, {"x": np.zeros((0, 5, 8), np.float32)})["y"].shape == (0, 5, 8)


@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        (f"{RESIDUAL} y = LayerNormalization(t, w)", {"x": "n, 2, 5, 8"}),
        (f"{RESIDUAL} y = LayerNormalization(t, w)", {"w": (1, 1, 8)}),
        (f"{RESIDUAL} y = LayerNormalization <axis = 1> (t, w)", {}),
        (f"{RESIDUAL} y = LayerNormalization(t, w)", {"element": "double"}),
        ("a = ReduceMax <axes = [1]> (x) t = Add(x, a) y = LayerNormalization(t, w)", {}),
    ],
)
def test_what_the_skip_kernel_rejects_stays(body, shapes):
    assert SKIP_LAYER not in fused(model_of(body, **shapes), *SKIP)


def test_layer_norm_takes_in_no_residual_by_default():
    model = model_of(f"{RESIDUAL} y = LayerNormalization(t, w)")
    assert fused(model, *RUNTIME) == {"Tanh": 1, "Add": 1, "LayerNormalization": 1}


def test_rms_norm_before_opset_23():
    assert fused(model_of(f"{RMS} y = Mul(u, w)"), *RUNTIME) == {SKIP_RMS: 1}
    heads = model_of(f"{RMS} y = Mul(u, w)", "n, 2, 5, 8")
    assert "1 RMSNorm site needs opset 23" in explanation(heads, *RUNTIME)


def test_the_standard_target_hears_nothing_of_these():
    body = f"{RESIDUAL} z = LayerNormalization(t, w) s = Sigmoid(z) y = Mul(s, z)"
    assert "note:" not in explanation(model_of(body))


def test_an_rms_norm_that_the_runtime_fuses_better_stays():
    divided = RMS.replace("i = Reciprocal(r) u = Mul(x, i)", "u = Div(x, r)") + " y = Mul(u, w)"
    assert "would be slower than ONNX Runtime's own" in explanation(model_of(divided), *RUNTIME)
    assert SKIP_RMS not in fused(model_of(divided), *RUNTIME)
    assert fused(model_of(divided), *RUNTIME, "--opset", "23") == {"RMSNormalization": 1}
    squared = divided.replace("Pow(x, two)", "Mul(x, x)")
    assert fused(model_of(squared), *RUNTIME) == {SKIP_RMS: 1}
