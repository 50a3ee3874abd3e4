"""Models on which a simplifier that believes too much goes wrong."""

import numpy as np
import onnx
import pytest
from harness import assert_same_results, graphir, operators, optimise, parse, save

# Each with whether its shape should be worked out ahead of time.
SIZES = [
    ("float[1,1,100] x", "float[3] s = {1, 1, 1.3}", "Resize(x, , s)", False),
    ("float[1,1,10] x", "float[3] s = {1, 1, 0.7}", "Resize(x, , s)", False),
    ("float[1,1,5] x", "float[3] s = {1, 1, 1.5}", "Resize(x, , s)", True),
    ("float[1,1,5] x", "int64[3] s = {1, 1, 8}", "Resize(x, , , s)", True),
    ("float[1,3,4] x, float[2,4,5] w", "", 'Einsum<equation="bij,bjk->bik">(x, w)', True),
    ("float[1,3,4] x, float[n,4,5] w", "", 'Einsum<equation="bij,bjk->bik">(x, w)', False),
    ("float[1,3,4] x, float[2,4,5] w", "", 'Einsum<equation="...kj, ...ja">(x, w)', True),
    ("float[1,64,1] x", "int64 hop = {8}, int64 n = {16}", "STFT(x, hop, , n)", False),
    ("float[1,3] x, float[2,3] w", "", "PRelu(x, w)", True),
    ("float[1,1,9] x", "", "MaxPool<kernel_shape=[3], dilations=[2]>(x)", True),
    (
        "float[1,1,9] x",
        "",
        'MaxPool<auto_pad="SAME_UPPER", kernel_shape=[3], dilations=[2]>(x)',
        False,
    ),
    (
        "float[1,1,5] x, float[1,1,3] w",
        "",
        'ConvTranspose<auto_pad="SAME_UPPER", strides=[2], output_padding=[1]>(x, w)',
        False,
    ),
]


@pytest.mark.parametrize(("inputs", "constants", "node", "folds"), SIZES)
def test_only_certain_sizes_are_folded(inputs, constants, node, folds):
    model = parse(f"g ({inputs}) => (int64[?] y) <{constants}> {{ t = {node} y = Shape(t) }}")
    after = optimise(model)
    assert_same_results(model, after)
    assert ("Shape" not in operators(after)) == folds


def test_shape_arithmetic_that_wraps_is_not_folded():
    model = parse("""g (float[n] x) => (int32[1] y) <int32 big = {1103515245}, int32 five = {5}> {
        s = Shape(x)  n = Cast<to=6>(s)  m = Mul(n, big)  y = Mod(m, five) }""")
    assert_same_results(model, optimise(model))


def test_a_branch_that_cannot_run_does_not_stop_the_model_from_loading():
    model = parse("""g (float[3,3] x, bool c) => (float[?,?] y) <int64 two = {2}> {
        rows = Shape<end=1>(x)
        half = Div(rows, two)
        y = If(c) <
            then_branch = a () => (float[?,?] t) {
                halves = Concat<axis=0>(half, half)  p, q = Split(x, halves)  t = Add(p, q) },
            else_branch = b () => (float[?,?] e) { e = Relu(x) }> }""")
    assert_same_results(model, optimise(model), c=False)


def test_a_stale_shape_that_folding_exposes_is_dropped():
    model = parse("""g (float[2,3] x) => (float[?,?] y) <int64[2] flip = {1, 0}, float[1,6] r> {
        s = Shape(x)  t = Gather(s, flip)  r = Reshape(x, t)  y = Relu(r) }""")
    assert_same_results(model, optimise(model))


def test_a_fixed_symbol_spares_an_input_whose_default_disagrees():
    model = parse("g (float[n] x, float[n] w) => (float[?] y) <float[1] w = {2}> { y = Mul(x, w) }")
    assert_same_results(model, optimise(model, "--input-shape", "x=5"), x=np.ones(5, "f4"))


def test_a_placeholder_for_unknown_sizes_binds_nothing_else():
    model = parse("g (float[None] x, float[None] w) => (float[?] y) { y = Concat<axis=0>(x, w) }")
    after = optimise(model, "--input-shape", "x=5")
    assert_same_results(model, after, x=np.ones(5, "f4"), w=np.ones(2, "f4"))


def test_folded_weights_stay_in_the_side_file():
    model = parse("g (float[2,64] x) => (float[2,32] y) { t = Transpose(w)  y = MatMul(x, t) }")
    weights = np.random.default_rng(0).normal(size=(32, 64)).astype("f4")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(
        onnx.ModelProto.FromString(model.SerializeToString()), "in.onnx", save_as_external_data=True
    )
    graphir("opt", "in.onnx", "-o", "out.onnx")
    (folded,) = onnx.load("out.onnx", load_external_data=False).graph.initializer
    assert folded.data_location == onnx.TensorProto.EXTERNAL
    assert_same_results(model, onnx.load("out.onnx"), 1e-6)


def test_ir_version_3_gets_valid_constants_in_regions():
    text = """g (float[2] x, bool c) => (float[2] y) { y = If(c) <
        then_branch = a () => (float[2] t) {
            k = Constant<value = float[2] {1, 2}>()  n = Neg(k)  t = Mul(x, n) },
        else_branch = b () => (float[2] e) { e = Relu(x) }> }"""
    model = parse(text, opset=8, ir_version=3)
    after = optimise(model)
    assert "Neg" not in operators(after)
    assert_same_results(model, after, c=True)


@pytest.mark.parametrize(
    "text",
    [
        "(float[4] x) => (seq(float[?]) y) <int64 s = {0}> { y = SplitToSequence(x, s) }",
        "(float[1,4,4,4] x) => (float[] y) { y = DepthToSpace<blocksize=4294967296>(x) }",
        "(float[4,2] x, int64[1,1] i) => (float[] y) { y = GatherND<batch_dims=-5>(x, i) }",
        "(float[4] x) => (float[] y, float[] m) "
        "{ y, m = LayerNormalization<axis=9223372036854775807>(x, x) }",
        "(int64[2] i, float[2] v) => (float[] y) <int64[0] d = {}> { y = OneHot(i, d, v) }",
        "(float[1,2,6] x) => (float[] y) { y = Attention<q_num_heads=3, kv_num_heads=0>(x, x, x) }",
        "(int64[1,1] g0) => (int64[] g40) {"
        + " ".join(f"g{i + 1} = Gather(g{i}, g{i})" for i in range(40))
        + "}",
    ],
)
def test_inference_survives_a_malformed_node(text):
    model = parse("g " + text, opset=23)
    graphir("opt", save(model), "-o", "out.onnx")
    assert operators(onnx.load("out.onnx")) == operators(model)


def test_verify_is_as_strict_as_each_output_allows():
    text = """g (float[64] x, bfloat16[1] h) => (float[64] y, bfloat16[1] z) {
        y = Gelu%s(x)  z = Neg(h) }"""
    erf = save(parse(text % "", opset=20), "erf.onnx")
    tanh = save(parse(text % '<approximate="tanh">', opset=20), "tanh.onnx")
    assert "Gelu" in graphir("verify", erf, tanh, status=1).stdout


@pytest.mark.parametrize(
    "text",
    [
        """g (float x) => (int64[?] y) { found = NonZero(x)  y = Shape(found) }""",
        """g () => (int64[?, ?] y) <float c = {2}> { y = NonZero(c) }""",
        """g () => (float[1, 1, ?, ?] y) <float[1, 1, 2, 2] c = {1, 5, 2, 9},
          float[4] s = {1, 1, 1.2, 1.2}> { y = Resize<mode = "linear">(c, , s) }""",
        """g (float[2, 3] x) => (int64[?] y) <int64 one = {1}> {
          parts = SplitToSequence<keepdims = 0>(x, one)
          part = SequenceAt(parts, one)  y = Shape(part) }""",
    ],
)
def test_what_onnx_runtime_computes_against_the_specification_is_left_to_it(text):
    model = parse(text)
    assert_same_results(model, optimise(model))


def test_fixing_an_input_corrects_the_shapes_that_it_makes_stale():
    model = parse("""g (float[n, 3] x) => (float[n, 3] y) <float[1, 3] a> {
      a = Relu(x)  y = Neg(a) }""")
    onnx.checker.check_model(optimise(model, "--input-shape", "x=2x3"), full_check=True)
