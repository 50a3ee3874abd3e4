"""Each file of examples/rules passes its self-test, and is right in ONNX Runtime on a model."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import (
    ROOT,
    assert_same_results,
    graphir,
    operators,
    optimise,
    optimise_checked,
    parse,
    read_report,
    report_of_pass,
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


@pytest.mark.parametrize("is_decomposition", [False, True])
@pytest.mark.parametrize("flags", [[], ["--partition"]])
def test_a_target_runs_a_defined_operator_and_not_its_formula(is_decomposition, flags):
    recipe = shutil.copy(ROOT / "examples/rules/npu-rsqrt.rules", ".")
    target = {"version": 1, "name": "npu", "format": "onnx", "operators": {"npu.Rsqrt": {}}}
    if is_decomposition:
        target["rules"] = recipe
    Path("npu.json").write_text(json.dumps(target))
    before = parse("g (float[2, 3] x) => (float[2, 3] y) { s = Sqrt(x) y = Reciprocal(s) }")
    rules = [] if is_decomposition else ["--rules", recipe]
    after = optimise_checked(before, "--target", "npu.json", *rules, *flags)
    assert [node.op_type for node in after.graph.node] == ["part_0" if flags else "Rsqrt"]
    assert_same_results(before, after, 1e-6, x=np.arange(1, 7, dtype="f").reshape(2, 3))


@pytest.mark.parametrize(
    ("node", "rule"),
    [
        ("Max(k, x)", "(x, k: scalar) { match Max(k, x) replace Max(x, k) }"),
        (
            "Transpose<perm = [1, 0]>(x)",
            "(x) { match Transpose(x) {perm = [1, 0]} replace Transpose(x) }",
        ),
        (
            "Softmax<axis = 1>(x)",
            """(x) { match Softmax(x) {axis = 1}
                     replace Softmax(Identity(x)) {axis = -1} }""",
        ),
        ("Softmax(x)", "(x) { match Softmax(x) {axis = -1} replace Softmax(x) {axis = 1} }"),
    ],
)
def test_a_rule_that_only_changes_a_spelling_applies_once(node, rule):
    text = f"g (float[3, 3] x) => (float[3, 3] y) <float k = {{2}}> {{ y = {node} }}"
    Path("my.rules").write_text(f"rules 1 rule respell{rule}")
    optimise_checked(parse(text), "--rules", "my.rules", "--passes", "rules")
    assert report_of_pass("rules")["counters"] == {"respell": 1}
    if "Identity" not in rule:
        optimise(onnx.load("out.onnx"), "--rules", "my.rules", "--report", "report.json")
        assert not report_of_pass("rules")["changed"]
