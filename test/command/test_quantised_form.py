"""A quantised model stays as quantised. ONNX Runtime's optimiser says what it makes of a result."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import tflite
from harness import assert_same_results, operators, optimise, parse, read_report, with_initializers
from tflite import quantisation

CONSTANTS = """float s = {0.05}, float t = {0.1}, uint8 z = {128}, uint8 low = {0}, int8 zw = {0},
    int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i4 = {4}, float one = {1},
    int64[2] rows = {20, 5}, int64[4] back = {1, 4, 5, 5}, int64[3] planes = {4, 5, 5}"""


def pair(name, source, scale="s", zero="z"):
    return f"""{name}q = QuantizeLinear({source}, {scale}, {zero})
        {name} = DequantizeLinear({name}q, {scale}, {zero}) """


def model_of(body, opset=17):
    """`body` computes y from d, which is x quantised; w and m are quantised weights."""
    weights = "w = DequantizeLinear(wq, s, zw)  m = DequantizeLinear(mq, s, zw)"
    text = f"""g (float[1,4,5,5] x) => (float[?,?,?,?] y) <{CONSTANTS}>
        {{ {pair("d", "x")} {weights} {body} }}"""
    rng = np.random.default_rng(0)
    arrays = {
        "wq": rng.integers(-9, 9, (3, 2, 1, 1), np.int8),
        "mq": rng.integers(-9, 9, (5, 5), np.int8),
        "floats": rng.normal(size=(3, 4, 1, 1)).astype("f4"),
        "bias": rng.normal(size=3).astype("f4"),
    }
    return with_initializers(parse(text, opset), arrays)


def as_the_runtime_runs_it(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.log_severity_level = 4
    options.optimized_model_filepath = "runtime.onnx"
    ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return operators(onnx.load("runtime.onnx"))


def integer_kernels(model):
    counts = as_the_runtime_runs_it(model)
    return sum(n for op, n in counts.items() if op.split(".")[-1].startswith(("QLinear", "QGemm")))


SLICES = "a = Slice(d, i0, i2, i1)  b = Slice(d, i2, i4, i1) "
GROUPS = {
    "slices": f"""{SLICES} ca = Conv(a, w)  cb = Conv(b, w)  {pair("p", "ca")} {pair("q", "cb")}
        y = Sub(p, q)""",
    "conv and relu": f"c = Conv(d, floats, bias)  r = Relu(c) {pair('y', 'r', zero='low')}",
    "equal layers": f"""a = MatMul(d, m)  b = MatMul(d, m)  {pair("p", "a")} {pair("q", "b", "t")}
        y = Sub(p, q)""",
    "flattened layer": f"""r = Reshape(d, rows)  g = Gemm(r, m)  b = Reshape(g, back)
        {pair("y", "b")}""",
}


@pytest.mark.parametrize("target", ["onnx", "onnxruntime"])
@pytest.mark.parametrize("name", GROUPS)
def test_the_runtime_keeps_its_integer_kernels(name, target):
    before = model_of(GROUPS[name])
    after = optimise(before, "--target", target)
    assert integer_kernels(after) >= integer_kernels(before) > 0
    assert_same_results(before, after, 1e-5)


def test_pairs_that_are_repeated_for_each_user_stay():
    before = model_of(f"{pair('e', 'x')} y = Add(d, e)")
    assert operators(optimise(before)) == {"QuantizeLinear": 2, "DequantizeLinear": 2, "Add": 1}


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"{SLICES} p = Tanh(a)  q = Exp(b)  y = Mul(p, q)", {"Split": 1, "Slice": 0}),
        (f"r = Reshape(d, planes)  b = Reshape(r, back)  p = MatMul(b, m) {pair('y', 'p')}",
         {"Reshape": 0}),
        (f"r = Reshape(d, rows)  p = MatMul(r, m)  b = Reshape(p, back) {pair('y', 'b')}",
         {"Reshape": 0}),
        (f"p = Mul(d, one) {pair('y', 'p', 't')}", {"Mul": 0}),
        ("c = Conv(d, floats)  y = Neg(c)", {"Neg": 0}),
    ],
)  # fmt: skip
def test_rewrites_that_harm_no_group_are_made(body, left):
    before = model_of(body)
    after = optimise(before)
    assert {op: operators(after)[op] for op in left} == left
    assert integer_kernels(after) >= integer_kernels(before)
    assert_same_results(before, after, 1e-5)


def test_a_wide_concat_becomes_a_tree_of_groups():
    parts = "".join(pair(f"p{i}", "x", "st"[i % 2]) for i in range(5))
    before = model_of(f"{parts} c = Concat <axis = 1> (p0, p1, p2, p3, p4) {pair('y', 'c')}")
    after = optimise(before, "--passes", "split-concat{limit=2}")
    assert as_the_runtime_runs_it(after)["com.microsoft.QLinearConcat"] == 4
    assert_same_results(before, after)


def test_a_wide_split_becomes_a_tree_of_groups():
    parts = "".join(pair(f"p{i}", f"a{i}") for i in range(4))
    before = model_of(f"a0, a1, a2, a3 = Split <axis = 1> (d) {parts} y = Max(p0, p1, p2, p3)")
    after = optimise(before, "--passes", "split-concat{limit=2}")
    assert operators(after)["Split"] == 3
    assert as_the_runtime_runs_it(after)["QuantizeLinear"] == 1
    assert_same_results(before, after)


def with_rule(text):
    Path("own.rules").write_text(f"rules 1 {text}")
    return "--rules", "own.rules", "--passes", "rules", "--report", "report.json"


@pytest.mark.parametrize(
    "rule",
    [
        "rule r(a, b) { match MatMul(a, b) replace Neg(MatMul(Neg(a), b)) }",
        "rule r(a) { match Relu(a) replace Max(a, 0) }",
    ],
)
def test_a_rule_does_not_break_a_group(rule):
    before = model_of(f"p = MatMul(d, m)  r = Relu(p) {pair('y', 'r', zero='low')}")
    assert operators(optimise(before, *with_rule(rule))) == operators(before)
    assert "Q/DQ group" in str(read_report())


def test_a_rule_gives_an_int8_pair_no_second_use():
    signed = f"{pair('e', 'x', zero='zw')} p = MatMul(e, m) {pair('f', 'p', zero='zw')}"
    before = model_of(f"{signed} y = Abs(f)")
    after = optimise(before, *with_rule("rule r(a) { match Abs(a) replace Max(a, Neg(a)) }"))
    assert integer_kernels(after) == integer_kernels(before) == 1


def test_a_rule_that_matches_the_quantisation_may_change_it():
    before = model_of(f"p = Transpose(d) {pair('y', 'p')}")
    rule = """rule r(q, s: constant, z: constant) {
        match Transpose(DequantizeLinear(q, s, z)) replace DequantizeLinear(Transpose(q), s, z) }"""
    after = optimise(before, *with_rule(rule))
    assert [node.input[0] for node in after.graph.node if node.op_type == "Transpose"] == ["dq"]


@pytest.mark.parametrize("other", [(0.25, 3), (0.5, 0)])
def test_a_circle_value_keeps_its_scale_and_zero_point(other):
    model, main = tflite.start()
    x = main.input(np.arange(8, dtype=np.int8), quantization=quantisation())
    result = main.tensor([8], "int8", quantization=quantisation(*other))
    main.returns(main.op("QUANTIZE", [x], [result]))
    rule = "rule r(x) { match circle.QUANTIZE(x) replace x }"
    after, summary = tflite.optimise(model, *with_rule(rule))
    assert tflite.names(after) == ["QUANTIZE"]
    assert "would change the scale or zero point" in summary
