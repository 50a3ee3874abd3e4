"""Each limit refuses by name, and `--limit` moves it."""

from pathlib import Path

import numpy as np
import pytest
from harness import function, graphir, operators, optimise, parse, refusal, save

COUNT = """g () => (int64 y) <int64 trips = {%d}, int64 zero = {0}> {
    y = Loop(trips, , zero) <body = b (int64 i, bool go, int64 sum) => (bool on, int64 more) {
        on = Identity(go) more = Add(sum, i) }> }"""
FILL = """g () => (float y) <int64[2] shape = {%d, %d}> {
    all = ConstantOfShape(shape) y = ReduceSum <keepdims = 0> (all) }"""
GELU = """g (float[4,8] x) => (float[4,8] y) <float r = {1.4142135}, float o = {1}, float h = {0.5}>
    { d = Div(x, r) e = Erf(d) s = Add(e, o) m = Mul(x, s) y = Mul(m, h) }"""


def write(text, name="in.gir"):
    Path(name).write_text(text)
    return name


def nested(depth):
    body = "return %x"
    for level in range(depth):
        branches = f"then_branch = graph a() {{ {body} }}, else_branch = graph b() {{ return %x }}"
        body = f"%y{level} = If(%c) {{{branches}}} return %y{level}"
    return write(f"graph g(%x: f32[2], %c: bool[]) {{ {body} }}")


def test_nesting():
    graphir("opt", nested(64), "-o", "fits.onnx")
    assert "(limit nesting=64)" in refusal("opt", nested(65), "-o", "deep.onnx")
    graphir("opt", nested(200), "-o", "deep.onnx", "--limit", "nesting=200")
    assert "(limit nesting=64)" in refusal("print", "deep.onnx")
    assert "(limit nesting=199)" in refusal("print", "deep.onnx", "--limit", "nesting=199")


@pytest.mark.parametrize(
    "graph",
    [
        "graph g(%x: f32[ONES]) { return %x }",
        "graph g(%x: f32[1]) { %y: f32[ONES] = Relu(%x) return %y }",
        "graph g() { %y = Constant() {value = f32[ONES] {1}} return %y }",
    ],
)
def test_rank(graph):
    path = write(graph.replace("ONES", ", ".join("1" * 65)))
    assert "has 65 axes (limit rank=64)" in refusal("print", path)
    graphir("print", path, "--limit", "rank=65")


def test_a_rank_that_grows_in_a_run():
    steps = " ".join(f"v{i + 1} = Gather(v{i}, v{i})" for i in range(40))
    model = parse(f"g () => (int64[] v40) <int64[1,1] v0 = {{0}}> {{ {steps} }}")
    assert "(limit rank=64)" in refusal("run", save(model), "-o", "out.npz")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (COUNT % 100, "run-steps=200"),
        (FILL % (100, 100), "run-bytes=39999"),
        (FILL % (100, 100), "run-operations=9999"),
    ],
)
@pytest.mark.parametrize("command", [["run", "-o", "out.npz"], ["verify", "in.onnx"]])
def test_runs(text, limit, command):
    graphir(*command, save(parse(text)))
    assert f"(limit {limit})" in refusal(*command, "in.onnx", "--limit", limit)


def test_a_terabyte_is_refused_before_it_is_touched():
    model = save(parse(FILL % (1 << 19, 1 << 19)))
    assert "(limit run-bytes=" in refusal("run", model, "-o", "out.npz")


def test_freed_tensors_no_longer_count():
    steps = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(20))
    model = save(parse(f"g (float[1000] v0) => (float[1000] v20) {{ {steps} }}"))
    np.savez("in.npz", v0=np.ones(1000, np.float32))
    graphir("run", model, "--inputs", "in.npz", "-o", "out.npz", "--limit", "run-bytes=20000")


def test_arrays_that_unpack_to_too_much():
    model = save(parse("g (float[n] x) => (float[n] y) { y = Identity(x) }"))
    np.savez_compressed("in.npz", x=np.zeros(100_000, np.float32))
    arguments = "run", model, "--inputs", "in.npz", "-o", "out.npz"
    assert "(limit run-bytes=100000)" in refusal(*arguments, "--limit", "run-bytes=100000")


@pytest.mark.parametrize("limit", ["check-steps=2", "check-bytes=16", "check-operations=16"])
def test_a_check_past_its_limit_is_reported(limit):
    arguments = "opt", save(parse(GELU, 20)), "-o", "out.onnx", "--limit", limit
    summary = graphir(*arguments).stdout
    assert "1 GELU site could not be checked" in summary
    assert f"(limit {limit})" in summary
    summary = graphir(*arguments, "--allow-unchecked").stdout
    assert "1 unchecked" in summary
    assert f"(limit {limit})" in summary


def test_a_fold_past_its_limit_is_reported():
    model = parse("g () => (float[4] y) <float[4] w = {1, 2, 3, 4}> { y = Sqrt(w) }")
    assert "Sqrt" not in operators(optimise(model))
    limit = "--limit", "check-bytes=8"
    assert operators(optimise(model, *limit)) == {"Sqrt": 1}
    assert "(limit check-bytes=8)" in graphir("opt", "in.onnx", "-o", "out.onnx", *limit).stdout


def test_rules_that_undo_each_other():
    rules = """rules 1
        rule there(x: float) { match Relu(x) replace Max(x, 0) }
        rule back(x: float) { match Max(x, 0) replace Relu(x) }"""
    model = save(parse("g (float[4] x) => (float[4] y) { y = Relu(x) }"))
    arguments = "opt", model, "-o", "out.onnx", "--rules", write(rules, "undo.rules")
    assert "still applies after 1041 rewrites" in refusal(*arguments)
    assert "(limit rewrites-per-node=1)" in refusal(*arguments, "--limit", "rewrites-per-node=1")


def test_functions_that_call_each_other():
    text = "g (float[4] x) => (float[4] y) { y = local.F(x) }"
    text += function("F (a) => (b) { b = local.G(a) }") + function(
        "G (a) => (b) { b = local.F(a) }"
    )
    assert "in a cycle" in refusal("opt", save(parse(text)), "-o", "out.onnx")


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("run-step=5", "did you mean 'run-steps'"),
        ("rank=0", "must be positive"),
        ("rank", "write it as NAME=100"),
        ("rank=1e3", "write it as NAME=100"),
    ],
)
def test_a_bad_limit(limit, cause):
    assert cause in refusal("print", "absent.onnx", "--limit", limit)
