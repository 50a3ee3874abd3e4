"""simplify on empty tensors, float16 chains, and sums that are there to round."""

import numpy as np
import pytest
from harness import (
    assert_same_outputs,
    assert_same_results,
    operators,
    optimise,
    parse,
    run,
    with_initializers,
)


@pytest.mark.parametrize("allowzero", [0, 1])
@pytest.mark.parametrize("first", ["h = Identity(x)", "h = Unsqueeze(x, last)"])
def test_a_reshape_runs_on_the_empty_tensors_that_it_ran_on(first, allowzero):
    before = parse(f"""g (float[b, s, n, 2] x) => (float[?, ?, ?] y) <int64[1] last = {{-1}}> {{
        {first}  front = Shape <end = 2> (x)  to = Concat <axis = 0> (front, last)
        y = Reshape <allowzero = {allowzero}> (h, to) }}""")
    after = optimise(before)
    shapes = [(2, 3, 4, 2), (2, 3, 0, 2), *([(0, 3, 4, 2), (2, 0, 4, 2)] if allowzero else [])]
    for shape in shapes:
        assert_same_results(before, after, x=np.ones(shape, np.float32))
    assert allowzero or operators(after) == {"Reshape": 1}


@pytest.mark.parametrize(("last", "shape"), [(-1, (2, 0, 8)), (8, (0, 0, 8))])
def test_a_computed_size_of_0_still_copies_the_input_size(last, shape):
    before = parse(f"""g (float[b, s, 8] x) => (int64[3] y)
        <int64[1] last = {{{last}}}, int64[2] rows = {{-1, 8}}> {{
        flat = Reshape(x, rows)  front = Shape <end = 2> (x)  to = Concat <axis = 0> (front, last)
        back = Reshape(flat, to)  positive = Relu(back)  y = Shape(positive) }}""")
    feeds = {"x": np.ones(shape, np.float32)}
    assert run(before, feeds)["y"][1] == 8
    assert_same_outputs(before, optimise(before), feeds, 0, 0)


def test_a_loop_with_no_trips_stacks_no_dynamic_size():
    before = parse("""g (float[n, 4] x, int64 trips) => (int64[2] y) {
        rows = Loop(trips, "") <body = b (int64 i, bool c) => (bool d, float[?, ?] row) {
            d = Identity(c)  row = Neg(x) }>
        y = Shape <start = 1> (rows) }""")
    feeds = {"x": np.ones((5, 4), np.float32), "trips": np.array(0)}
    assert run(before, feeds)["y"][0] == 0
    assert_same_outputs(before, optimise(before), feeds, 0, 0)


def test_attention_runs_on_keys_whose_reshape_copies_a_size():
    before = parse("""g (float[b, 2, 1, 4] q, float[b, 1, s, 4] k) => (float[?, ?, ?, ?] y,
        int64[4] sizes) <int64[1] two = {2}, int64[5] twice = {1, 1, 2, 1, 1}, int64[2] front =
        {0, 2}, int64[1] four = {4}, float zero = {0}> {
        sizes = Shape(k)  length = Shape <start = 2, end = 3> (k)
        to = Concat <axis = 0> (front, length, four)
        one = Unsqueeze(k, two)  both = Expand(one, twice)  v = Reshape(both, to)
        keys = Transpose <perm = [0, 1, 3, 2]> (v)  scores = MatMul(q, keys)  w = Softmax(scores)
        lost = IsNaN(w)  weights = Where(lost, zero, w)  y = MatMul(weights, v) }""")
    feeds = {"q": np.ones((0, 2, 1, 4), np.float32), "k": np.ones((0, 1, 0, 4), np.float32)}
    assert_same_outputs(before, optimise(before, "--target", "onnxruntime"), feeds, 0, 0)


@pytest.mark.parametrize(
    ("body", "w", "left"),
    [
        ("p = Mul(w, w)  s = ReduceSum(p)  r = Sqrt(s)  c = Div(w, r)", [200, 300, 100], {}),
        ("p = Mul(w, w)  s = ReduceSum(p)  r = Sqrt(s)  c = Div(w, r)", [2e-4, 1e-4, 3e-5], {}),
        ("a = Exp(w)  b = Sinh(w)  c = Sub(a, b)", [4, 5, 3], {}),
        ("c = Mul(w, w)", [200, 300, 100], {"Mul": 2}),
    ],
)
def test_float16_folds_as_the_runtime_computes_it(body, w, left):
    text = f"g (float16[3] x) => (float16[3] y) {{ {body}  y = Mul(x, c) }}"
    before = with_initializers(parse(text), {"w": np.float16(w)})
    after = optimise(before)
    assert operators(after) == (left or {"Mul": 1})
    assert_same_outputs(before, after, {"x": np.float16([0.5, -0.25, 0.125])}, 2e-3, 0)


def test_a_folded_cast_to_float16_still_rounds():
    text = """g (float[1] x) => (float[1] y) <float[1] w = {2049}> {
        h = Cast <to = 10> (w)  f = Cast <to = 1> (h)  y = Mul(x, f) }"""
    (weight,) = optimise(parse(text)).graph.initializer
    assert np.frombuffer(weight.raw_data, np.float32) == [2048]


@pytest.mark.parametrize("c", [2.0**20, 1.5 * 2**23, 4096.0, 100.0])
@pytest.mark.parametrize(
    "body",
    [
        "p = Gemm(x, w)  a = Add(p, c)  y = Sub(a, c)",
        "p = Gemm(x, w)  a = Sub(p, c)  y = Add(c, a)",
    ],
)
def test_a_shift_that_rounds_stays(body, c):
    weights = {"w": np.random.default_rng(0).normal(size=(4, 3)).astype("f4"), "c": np.float32(c)}
    before = with_initializers(parse(f"g (float[2,4] x) => (float[2,3] y) {{ {body} }}"), weights)
    assert_same_results(before, optimise(before))


@pytest.mark.parametrize("first", ["a = Gemm(x, w, c)", "p = MatMul(x, w)  a = Add(p, c)"])
def test_a_bias_that_rounds_stays_as_it_is(first):
    rng = np.random.default_rng(0)
    weights = {"w": rng.normal(size=(600, 3)).astype("f4"), "c": np.full(3, 2**20, "f4")}
    text = f"g (float[2,600] x) => (float[2,3] y) {{ {first}  y = Sub(a, c) }}"
    before = with_initializers(parse(text), weights)
    assert_same_results(before, optimise(before))
