"""Each file of examples/rules passes its self-test, and is right in ONNX Runtime on a model."""

import numpy as np
import pytest
from harness import (
    ROOT,
    assert_same_results,
    graphir,
    operators,
    optimise_checked,
    parse,
    read_report,
    with_initializers,
)

RECIPES = sorted((ROOT / "examples/rules").glob("*.rules"))
rng = np.random.default_rng(0)

CONSTANTS = {
    **{f"w{n}": rng.uniform(-1, 1, (6, n)).astype("f") for n in (1, 2, 3, 6)},
    "kernel": rng.uniform(-1, 1, (2, 4, 3, 3)).astype("f"),
    "gain": rng.uniform(-1, 1, (4, 1, 1)).astype("f"),
    "ones": np.ones(2, "f"),
    "zeros": np.zeros(2, "f"),
    "half": np.float32(0.5),
    "unit": np.float32(1),
    "low": np.float32(-1),
    "centre": np.uint8(128),
    "second": np.array([1]),
    "flat": np.array([-1, 6]),
    "grouped": np.array([0, 2, -1]),
    "whole": np.array([2, 4, 6, 6]),
    "sizes": np.array([1, 2, 3]),
    "around": np.array([0, 0, 1, 0, 0, 0, 2, 1]),
}

# The nodes from x, an f32[2, 4, 6, 6], to y; the rank of y; and what is left of them.
SAMPLES = {
    "flatten-concat": ("c = Concat<axis = 1>(x, x) y = Concat<axis = -3>(x, c)", 4, "Concat"),
    "gelu-tanh": ("y = Gelu(x)", 4, "Gelu"),
    "group-norm": (
        """g = Reshape(x, grouped) i = InstanceNormalization(g, ones, zeros)
           r = Reshape(i, whole) m = Mul(gain, r) y = Add(m, gain)""",
        4,
        "GroupNormalization",
    ),
    "halve-concat": ("y = Concat<axis = 1>(x, x, x, x)", 4, "Concat Concat Concat"),
    "hoist-relu": (
        "m = MatMul(x, w6) t = Transpose(m) r = Reshape(t, flat) y = Relu(r)",
        2,
        "MatMul Relu Reshape Transpose",
    ),
    "idempotent": ("a = Abs(x) b = Abs(a) c = Floor(b) y = Floor(c)", 4, "Abs Floor"),
    "insert-qdq": ("y = Sigmoid(x)", 4, "DequantizeLinear QuantizeLinear Sigmoid"),
    "leaky-relu": ("m = Mul(x, half) y = Max(m, x)", 4, "LeakyRelu"),
    "many-scales": ("a = Mul(x, half) b = Mul(low, a) y = Mul(b, half)", 4, "Mul"),
    "mish": ("s = Softplus(x) t = Tanh(s) y = Mul(t, x)", 4, "Mish"),
    "needless-cast": ("c = Cast<to = 1>(x) y = Abs(c)", 4, "Abs"),
    "needless-expand": ("e = Expand(x, second) y = Abs(e)", 4, "Abs"),
    "npu-rsqrt": ("e = Exp(x) s = Sqrt(e) y = Reciprocal(s)", 4, "Exp npu.Rsqrt"),
    "pad-into-conv": ("p = Pad(x, around) y = Conv<strides = [2, 1]>(p, kernel)", 4, "Conv"),
    "relu-clip": ("c = Clip(x, low, half) y = Relu(c)", 4, "Clip"),
    "sibling-matmuls": (
        "a = MatMul(x, w1) b = MatMul(x, w2) c = MatMul(x, w3) y = Concat<axis = 3>(c, a, b)",
        4,
        "Concat MatMul Split",
    ),
    "sink-dequantize": (
        """q = QuantizeLinear(x, half, centre) d = DequantizeLinear(q, half, centre)
           t = Transpose(d) y = Reshape(t, flat)""",
        2,
        "DequantizeLinear QuantizeLinear Reshape Transpose",
    ),
    "softmax": (
        """m = ReduceMax<keepdims = 0>(x, second) u = Unsqueeze(m, second) d = Sub(x, u)
           e = Exp(d) s = ReduceSum(e, second) y = Div(e, s)""",
        4,
        "Softmax",
    ),
    "split-then-concat": (
        "a, b, c = Split<axis = -1>(x, sizes) j = Concat<axis = 3>(a, b, c) y = Abs(j)",
        4,
        "Abs",
    ),
    "transpose-into-gemm": (
        "r = Reshape(x, flat) t = Transpose(r) y = Gemm<alpha = 0.5>(r, t)",
        2,
        "Gemm Reshape",
    ),
    "two-transposes": ("t = Transpose(x) y = Transpose<perm = [1, 2, 0, 3]>(t)", 4, "Transpose"),
}
LOSSY = {"gelu-tanh": 1e-3, "insert-qdq": 3e-3}


def test_there_are_twenty_short_recipes():
    assert len(RECIPES) >= 20
    assert max(len(path.read_text().splitlines()) for path in RECIPES) <= 12


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_it_passes_its_self_test(recipe):
    printed = graphir("test-rules", recipe).stdout
    assert "rules: 1 passed, 0 wrong, 0 untested" in printed
    assert "not matched" not in printed


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_it_rewrites_a_model(recipe):
    nodes, rank, left = SAMPLES[recipe.stem]
    text = f"g (float[2, 4, 6, 6] x) => (float[{', '.join('?' * rank)}] y) {{ {nodes} }}"
    arrays = {name: array for name, array in CONSTANTS.items() if name in nodes}
    before = with_initializers(parse(text, 21), arrays)
    after = optimise_checked(before, "--rules", recipe, "--passes", "rules,fold-constants,dce")
    assert read_report()["passes"][0]["changed"]
    assert read_report()["approximated"] == (recipe.stem in LOSSY)
    assert_same_results(before, after, LOSSY.get(recipe.stem, 1e-5))
    del after.functions[:]
    assert sorted(operators(after).elements()) == left.split()
