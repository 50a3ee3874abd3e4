"""fuse-rotary on the spellings of exporters, and on formulas that only look like it."""

import itertools
import re

import numpy as np
import pytest
from harness import (
    assert_same_or_an_error,
    assert_same_results,
    evaluate,
    explanation,
    operators,
    optimise,
    optimise_checked,
    parse,
    random_feeds,
    run,
)

STANDARD, RUNTIME = ("--opset", 23), ("--target", "onnxruntime")
CONSTANTS = """int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] i4 = {4},
    int64[1] i8 = {8}, int64[1] last = {-1}, int64[1] end = {99}, int64 s0 = {0}, int64 s1 = {1},
    int64[4] low = {0, 1, 2, 3}, int64[4] high = {4, 5, 6, 7}, int64[5] pairs = {0, 0, 0, 4, 2},
    int64[4] flat = {0, 0, 0, 8}, int64[5] twice = {1, 1, 1, 1, 2}, float gain = {1.25}"""

# Each makes x1 and x2 from x, and says whether they are interleaved.
CUTS = {
    "slices": ("x1 = Slice(x, i0, i4, last)  x2 = Slice(x, i4, end, last)", False),
    "split": ("x1, x2 = Split<axis=-1>(x)", False),
    "gathers": ("x1 = Gather<axis=3>(x, low)  x2 = Gather<axis=-1>(x, high)", False),
    "steps": ("x1 = Slice(x, i0, end, last, i2)  x2 = Slice(x, i1, end, last, i2)", True),
    "unbind": ("p = Reshape(x, pairs) x1 = Gather<axis=4>(p, s0) x2 = Gather<axis=4>(p, s1)", True),
}


def join(result, first, second, interleaved):
    if not interleaved:
        return f" {result} = Concat<axis=-1>({first}, {second}) "
    return f""" {result}_a = Unsqueeze({first}, last)  {result}_b = Unsqueeze({second}, last)
        {result}_c = Concat<axis=-1>({result}_a, {result}_b)
        {result} = Reshape({result}_c, flat) """


def turned(cut="slices", tables=None, result="y"):
    """x * cos + rotate(x) * sin, with tables from the angles `t`."""
    parts, interleaved = CUTS[cut]
    tables = tables or join("tt", "t", "t", interleaved) + "c = Cos(tt)  s = Sin(tt)"
    return f"""{tables} {parts}  n = Neg(x2) {join("r", "n", "x1", interleaved)}
        a = Mul(c, x)  b = Mul(r, s)  {result} = Add(a, b)"""


def paired(cut="slices", result="y"):
    parts, interleaved = CUTS[cut]
    return f"""c = Cos(t)  s = Sin(t) {parts}
        a = Mul(x1, c)  b = Mul(s, x2)  d = Mul(x2, c)  e = Mul(x1, s)
        re = Sub(a, b)  im = Add(e, d) {join(result, "re", "im", interleaved)}"""


def model_of(body, inputs="float[b,2,n,8] x, float[1,1,n,4] t", result="float[?,?,?,?]", more=""):
    return parse(f"g ({inputs}) => ({result} y) <{CONSTANTS}{more}> {{ {body} }}")


def fused(model):
    return operators(model)["RotaryEmbedding"] + operators(model)["com.microsoft.RotaryEmbedding"]


def assert_fuses(model, flags=STANDARD, sites=1, tolerance=1e-5, **given):
    after = optimise_checked(model, *flags)
    assert fused(after) == sites
    assert not {"Neg", "Sub"} & set(operators(after))
    assert_same_results(model, after, tolerance, **given)
    return after


def assert_stays(model, reason, flags=STANDARD):
    assert reason in explanation(model, "--check", "off", *flags)
    assert not fused(optimise(model, "--check", "off", *flags))


@pytest.mark.parametrize("flags", [STANDARD, RUNTIME])
@pytest.mark.parametrize(("form", "cut"), list(itertools.product([turned, paired], CUTS)))
def test_each_spelling_is_fused(form, cut, flags):
    assert_fuses(model_of(form(cut)), flags)


@pytest.mark.parametrize("flags", [STANDARD, RUNTIME])
@pytest.mark.parametrize(
    ("x", "t"),
    [
        ("b,2,n,8", "b,1,n,4"),
        ("b,2,n,8", "n,4"),
        ("b,n,2,8", "1,n,1,4"),
        ("b,n,2,8", "b,n,1,4"),
        ("n,b,2,8", "n,1,1,4"),
        ("2,5,1,8", "1,1,1,4"),
        ("b,n,8", "n,4"),
        ("n,2,8", "n,1,4"),
    ],
)
def test_each_layout_is_fused_and_takes_empty_axes(x, t, flags):
    result = "float[?,?,?,?]" if x.count(",") == 3 else "float[?,?,?]"
    model = model_of(turned(), f"float[{x}] x, float[{t}] t", result)
    after = assert_fuses(model, flags)
    rng = np.random.default_rng(0)
    for sizes in ({"b": 2, "n": 5}, {"b": 1, "n": 1}, {"b": 0, "n": 4}, {"b": 2, "n": 0}):
        shapes = ([int(sizes.get(size, size)) for size in dims.split(",")] for dims in (x, t))
        x_data, t_data = (rng.normal(size=shape).astype("f4") for shape in shapes)
        assert_same_results(model, after, 1e-5, x=x_data, t=t_data)


@pytest.mark.parametrize("flags", [STANDARD, RUNTIME])
@pytest.mark.parametrize(("x_length", "t_length"), [(1, 5), (5, 1), (5, 5)])
def test_sizes_that_may_differ_still_broadcast(x_length, t_length, flags):
    model = model_of(turned(), "float[b,2,n,8] x, float[p,1,m,4] t")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 2, x_length, 8)).astype("f4")
    assert_fuses(model, flags, x=x, t=rng.normal(size=(1, 1, t_length, 4)).astype("f4"))


@pytest.mark.parametrize("flags", [STANDARD, RUNTIME])
@pytest.mark.parametrize(
    ("form", "cut"), list(itertools.product([turned, paired], ["slices", "steps"]))
)
def test_channels_that_stay_are_absorbed(form, cut, flags):
    body = f"""x = Slice(q, i0, i8, last)  rest = Slice(q, i8, end, last)
        {form(cut, result="rotated")}  y = Concat<axis=3>(rotated, rest)"""
    after = assert_fuses(model_of(body, "float[1,2,n,11] q, float[1,1,n,4] t"), flags)
    assert after.graph.node[-1].op_type == "RotaryEmbedding"


def test_other_channels_after_the_rotated_ones_are_kept():
    body = f"""x = Slice(q, i0, i8, last)  rest = Slice(q, i0, i2, last)
        {turned(result="rotated")}  y = Concat<axis=3>(rotated, rest)"""
    assert_fuses(model_of(body, "float[1,2,n,10] q, float[1,1,n,4] t"))


@pytest.mark.parametrize("flags", [STANDARD, RUNTIME])
def test_float16_with_float32_tables(flags):
    body = turned(result="wide").replace("Mul(c, x)", "Mul(c, xw)").replace("(r, s)", "(rw, s)")
    body = body.replace("a = ", "xw = Cast<to=1>(x)  rw = Cast<to=1>(r)  a = ")
    model = model_of(
        body + " y = Cast<to=10>(wide)", "float16[b,2,n,8] x, float[n,4] t", "float16[?,?,?,?]"
    )
    assert_fuses(model, flags, tolerance=2e-3)


@pytest.mark.parametrize(
    ("cut", "tables"),
    [
        ("slices", "u = Cos(t) v = Mul(u, gain) c = Concat<axis=3>(v, v) s = Tanh(c)"),
        ("slices", "k = Concat<axis=0>(i1, i1, i1, i2) u = Tile(t, k) c = Cos(u) s = Sin(u)"),
        (
            "slices",
            "u = Transpose<perm=[0,1,3,2]>(t)  v = Concat<axis=2>(u, u)"
            "w = Transpose<perm=[0,1,3,2]>(v)  c = Cos(w)  s = Sin(w)",
        ),
        (
            "steps",
            "u = Unsqueeze(t, last) v = Expand(u, twice) w = Reshape(v, flat) c=Cos(w) s=Sin(w)",
        ),
        (
            "steps",
            "u = Unsqueeze(t, last) v = Tile(u, twice) w = Reshape(v, flat) c=Cos(w) s=Sin(w)",
        ),
    ],
)
def test_equal_entries_are_proven_from_the_graph(cut, tables):
    assert_fuses(model_of(turned(cut, tables)))


@pytest.mark.parametrize(
    ("numbers", "cut", "fuses"),
    [
        ("1,2,3,4,1,2,3,4, 5,6,7,8,5,6,7,8", "slices", True),
        ("1,2,3,4,1,2,3,4, 5,6,7,8,5,6,7,9", "slices", False),
        ("1,1,2,2,3,3,4,4, 5,5,6,6,7,7,8,8", "steps", True),
        ("1,2,3,4,1,2,3,4, 5,6,7,8,5,6,7,8", "steps", False),
    ],
)
def test_equal_entries_are_proven_from_data(numbers, cut, fuses):
    model = model_of(
        turned(cut, "c = Gather(cache, positions)  s = Sin(c)"),
        "float[b,2,n,8] x, int64[n] positions",
        more=f", float[2,8] cache = {{{numbers}}}",
    )
    if fuses:
        assert_fuses(model, positions=[1, -2, 0])
    else:
        assert_stays(model, "which the graph does not show")


@pytest.mark.parametrize(
    ("cut", "tables"),
    [
        ("slices", "u = Cos(t)  v = Sin(t)  c = Concat<axis=3>(u, v)  s = Concat<axis=3>(v, v)"),
        ("slices", join("c", "t", "t", True) + "s = Sin(c)"),
        ("steps", "c = Concat<axis=3>(t, t)  s = Sin(c)"),
        ("slices", "u = Concat<axis=3>(t, t)  c = CumSum(u, last)  s = Sin(u)"),
        ("slices", "u = Concat<axis=3>(t, t)  c = Mul(u, x)  s = Sin(u)"),
    ],
)
def test_tables_whose_pairs_may_differ_stay(cut, tables):
    assert_stays(model_of(turned(cut, tables)), "which the graph does not show")


@pytest.mark.parametrize(
    "body",
    [
        turned().replace("Neg(x2)", "Neg(x1)").replace("(n, x1)", "(n, x2)"),
        turned().replace("Slice(x, i4, end, last)", "Slice(x, i0, i4, last)"),
        turned().replace(CUTS["slices"][0], CUTS["steps"][0]),
        paired().replace(CUTS["slices"][0], CUTS["steps"][0]),
    ],
)
def test_other_pairings_stay(body):
    assert_stays(model_of(body), "the halves, or the even and odd channels, of one tensor")


def test_what_the_operator_cannot_do_is_explained():
    assert_stays(model_of(turned()), "pass --opset 23 or --target onnxruntime", ())
    assert_stays(model_of(turned(), "float[b,2,n,8] x, float[2,n,4] t"), "same for all heads")
    model = model_of(turned(), "double[b,2,n,8] x, double[n,4] t", "double[?,?,?,?]")
    assert_stays(model, "needs float64")


@pytest.mark.parametrize("flags", [STANDARD, RUNTIME])
def test_layers_share_their_tables(flags):
    def with_layers(count):
        body = "tt = Concat<axis=-1>(t, t)  c = Cos(tt)  s = Sin(tt)  h0 = Relu(x)"
        for i in range(count):
            body += f""" u{i}, v{i} = Split<axis=-1>(h{i})  n{i} = Neg(v{i})
                r{i} = Concat<axis=-1>(n{i}, u{i})  a{i} = Mul(h{i}, c)  b{i} = Mul(r{i}, s)
                h{i + 1} = Add(a{i}, b{i})"""
        model = model_of(body + f" y = Relu(h{count})")
        return assert_fuses(model, (*flags, "--passes", "fuse-rotary"), count, 1e-4)

    assert operators(with_layers(5)).total() == operators(with_layers(1)).total() + 4


@pytest.mark.parametrize("flags", [STANDARD, RUNTIME])
@pytest.mark.parametrize("cut", ["slices", "steps"])
def test_the_evaluator_agrees_with_onnx_runtime(cut, flags):
    after = optimise(model_of(turned(cut), "float[b,n,2,8] x, float[b,n,1,4] t"), *flags)
    feeds = random_feeds(after)
    np.testing.assert_allclose(evaluate(after, **feeds)[0], run(after, feeds)["y"], atol=1e-5)


@pytest.mark.parametrize("flags", [STANDARD, RUNTIME])
@pytest.mark.parametrize(
    ("table", "x_sizes", "table_sizes"),
    [
        ("s", (2, 1), (3,)),
        ("s", (2, 3), (1,)),
        ("b, 1, s", (1, 3), (2, 1, 3)),
        ("b, 1, s", (2, 1), (2, 1, 3)),
        ("b, 1, s", (2, 3), (1, 1, 3)),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_symbol_with_two_sizes_gives_no_other_answer(order, table, x_sizes, table_sizes, flags):
    inputs = ", ".join(["float[b, 2, s, 4] x", f"float[{table}, 2] angle"][::order])
    before = parse(f"""g ({inputs}) => (float[?, 2, ?, 4] y) {{
        first, second = Split <axis = -1> (x) cos = Cos(angle) sin = Sin(angle)
        p = Mul(first, cos) q = Mul(second, sin) u = Mul(second, cos) v = Mul(first, sin)
        left = Sub(p, q) right = Add(u, v) y = Concat <axis = -1> (left, right)
    }}""")
    after = optimise(before, *flags)
    assert fused(after) == 1
    rng = np.random.default_rng(0)
    x = rng.random((x_sizes[0], 2, x_sizes[1], 4), np.float32)
    angle = rng.random((*table_sizes, 2), np.float32)
    assert_same_or_an_error(before, after, 1e-5, x=x, angle=angle)


def test_sites_do_not_share_a_length_for_its_symbol():
    second = re.sub(r"\b(x|t|c|s|x1|x2|a|b|d|e|re|im)\b", r"\1_", paired(result="z"))
    inputs = "float[1,2,n,8] x, float[n,4] t, float[1,2,n,8] x_, float[n,4] t_"
    before = model_of(f"{paired(result='w')} {second} y = Concat<axis=2>(w, z)", inputs)
    after = optimise(before, *RUNTIME)
    assert fused(after) == 2
    x, t = np.ones((1, 2, 1, 8), np.float32), np.ones((3, 4), np.float32)
    assert_same_or_an_error(before, after, 1e-5, x=x, t=t[:1], x_=x, t_=t)
