"""Each step of simplify that looks at several nodes: what it merges, and what only looks alike."""

import numpy as np
import pytest
from harness import (
    assert_same_results,
    operators,
    optimise,
    optimise_checked,
    parse,
    with_initializers,
)

CONSTANTS = """int64 s0 = {0}, int64 s1 = {1}, int64 s2 = {2}, int64[1] i0 = {0}, int64[1] i1 = {1},
    int64[1] i2 = {2}, int64[1] i3 = {3}, int64[1] i4 = {4}, int64[1] last = {-1},
    int64[1] end = {99}, float half = {0.5}, float zero = {0}, float tiny = {1e-10}"""


def check(inputs, body, left, rank=4, opset=17, weights=None, result="float", **given):
    """`left` names the operators that stay, and the results must not change."""
    signature = f"({inputs}) => ({result}[{','.join('?' * rank)}] y)"
    model = parse(f"g {signature} <{CONSTANTS}> {{ {body} }}", opset)
    rng = np.random.default_rng(0)
    for name, data in (weights or {}).items():
        array = rng.uniform(0.5, 2, data).astype("f4") if isinstance(data, tuple) else data
        with_initializers(model, {name: array})
    after = optimise_checked(model, "--passes", "repeat(simplify,dce)")
    assert sorted(operators(after).elements()) == sorted(left.split())
    assert_same_results(model, after, 1e-5, **given)
    assert optimise(after, "--passes", "simplify,dce") == after


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("p = Pad(x, around)  y = Conv<pads=[1,0,0,1]>(p, w)", "Conv"),
        ('p = Pad(x, around, zero)  y = Conv<auto_pad="VALID", strides=[2,2]>(p, w)', "Conv"),
        ('p = Pad(x, around)  y = Conv<auto_pad="SAME_UPPER">(p, w)', "Pad Conv"),
        ("p = Pad(x, around, half)  y = Conv(p, w)", "Pad Conv"),
        ('p = Pad<mode="edge">(x, around)  y = Conv(p, w)', "Pad Conv"),
        ("p = Pad(x, crop)  y = Conv(p, w)", "Pad Conv"),
        ("p = Pad(x, batch)  y = Conv(p, w)", "Pad Conv"),
        ("c = Conv(x, w)  m = Mul(each, c)  a = Sub(m, each)  y = Neg(a)", "Conv"),
        ("c = Conv(x, w)  d = Div(c, each)  y = Add(d, half)", "Conv"),
        (
            "c = InstanceNormalization(x, b, b)  m = Mul(c, each)  y = Add(m, each)",
            "InstanceNormalization",
        ),
        ("c = BatchNormalization(x, b, b, b, b)  y = Mul(c, each)", "BatchNormalization"),
        ("c = Conv(x, w)  y = Sub(each, c)", "Conv Sub"),
        ("c = Conv(x, w)  y = Div(each, c)", "Conv Div"),
        ("c = Conv(x, w)  y = Mul(c, b)", "Conv Mul"),
        ("c = Conv(x, w, b)  y = Add(c, tiny)", "Conv Add"),
        ("c = Conv(x, w)  m = Mul(c, each)  y = Add(m, c)", "Conv Mul Add"),
    ],
)
def test_a_layer_takes_in_padding_scales_and_shifts(body, left):
    weights = {
        "w": (3, 3, 2, 2),
        "b": (3,),
        "each": (3, 1, 1),
        "around": [0, 0, 1, 2, 0, 0, 0, 1],
        "crop": [0, 0, -1, 0, 0, 0, 0, 0],
        "batch": [1, 0, 0, 0, 0, 0, 0, 0],
    }
    check("float[n,3,4,4] x", body, left, weights=weights)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("m = MatMul(x, w)  a = Add(b, m)  y = Mul(a, b)", "MatMul Add"),
        (
            "m = MatMul(x, w)  t = Transpose<perm=[0,2,1]>(m)  y = Mul(t, column)",
            "MatMul Transpose",
        ),
        ("m = MatMul(x, w)  t = Transpose<perm=[0,2,1]>(m)  y = Mul(t, b)", "MatMul Transpose Mul"),
        ("m = MatMul(x, w)  y = Mul(m, column)", "MatMul Mul"),
        ("f = Reshape(x, rows)  m = Gemm(f, w, b)  s = Shape(x)  y = Reshape(m, s)", "MatMul Add"),
        ("f = Reshape(x, rows)  m = MatMul(f, w)  y = Reshape(m, other)", "Reshape MatMul Reshape"),
        (
            "f = Reshape(x, rows)  m = Gemm<alpha=2.0>(f, w)  s = Shape(x)  y = Reshape(m, s)",
            "Reshape Gemm Reshape",
        ),
    ],
)
def test_a_dense_layer_takes_in_scales_and_reshapes(body, left):
    weights = {"w": (4, 4), "b": (4,), "column": (4, 1), "rows": [-1, 4], "other": [-1, 2, 4]}
    check("float[n,4,4] x", body, left, rank=3, weights=weights)


TO_LAST, TO_FIRST = "Transpose<perm=[0,2,3,1]>", "Transpose<perm=[0,3,1,2]>"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (f"t = {TO_LAST}(x)  a = Sub(each, t)  r = Relu(a)  y = {TO_FIRST}(r)", "Sub Relu"),
        (f"t = {TO_LAST}(x)  a = Mul(t, half)  y = {TO_LAST}(a)", "Transpose Mul"),
        # The Mul would be left with four elements at a time.
        (f"t = {TO_LAST}(x)  a = Mul(t, each)  y = {TO_LAST}(a)", "Transpose Mul Transpose"),
        (f"t = {TO_LAST}(x)  a = Softmax(t)  y = {TO_FIRST}(a)", "Transpose Softmax Transpose"),
        (
            "r = Reshape(x, merged)  t = Transpose<perm=[0,2,1]>(r)  y = Reshape(t, apart)",
            "Transpose",
        ),
        (
            "r = Reshape(x, merged)  t = Transpose<perm=[0,2,1]>(r)  y = Reshape(t, swapped)",
            "Reshape Transpose Reshape",
        ),
        (
            "u = Unsqueeze(x, i0)  t = Transpose<perm=[2,1,3,0,4]>(u)  y = Squeeze(t, i3)",
            "Transpose",
        ),
        ("a = Slice(x, i1, end, i3)  b = Slice(x, i0, i1, last)  y = Mul(a, b)", "Split Mul"),
        ("a = Slice(x, i2, end, i3)  b = Slice(x, i0, i1, last)  y = Mul(a, b)", "Slice Slice Mul"),
        ("a = Slice(x, i1, end, i0)  b = Slice(x, i0, i1, i0)  y = Mul(a, b)", "Slice Slice Mul"),
    ],
)
def test_moves_are_merged(body, left):
    weights = {"each": (3,), "merged": [0, 3, 32], "apart": [0, 4, 8, 3], "swapped": [0, 8, 4, 3]}
    check("float[n,3,4,8] x", body, left, weights=weights)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("s = Shape(x)  e = Expand(z, s)  y = Min(x, e)", "Min"),
        ("s = Shape(x)  e = ConstantOfShape(s)  y = Sub(e, x)", "Sub"),
        (
            "s = Shape(x)  e = Expand(z, s)  m = Mul(e, half)  a = Abs(m)  y = Add(x, a)",
            "Mul Abs Add",
        ),
        ("s = Shape(x)  e = Expand(z, s)  y = Mul(e, z)", "Shape Expand Mul"),
        ("s = Shape(v)  e = Expand(z, s)  y = Mul(e, x)", "Shape Expand Mul"),
    ],
)
def test_an_expand_goes_if_broadcasting_does_its_work(body, left):
    check("float[n,16] x, float[16] z, float[m,16] v", body, left, 2, x=np.ones((1, 16), "f4"))


def test_an_expand_stays_if_broadcasting_would_be_slower():
    body = "s = Shape(x)  e = Expand(z, s)  y = Add(x, e)"
    check("float[n,3] x, float[3] z", body, "Shape Expand Add", rank=2)


@pytest.mark.parametrize(("opset", "left"), [(13, "Shape Gather"), (17, "Shape")])
def test_sizes_are_read_from_the_inputs(opset, left):
    body = """r = Relu(x)  s = Shape(r)  n = Gather(s, s0)  u = Unsqueeze(n, i0)
        wanted = Concat<axis=0>(u, last)  keeps = Equal(wanted, last)
        sizes = Where(keeps, i1, wanted)  y = Expand(token, sizes)"""
    check("float[n,4] x", body, left + " Concat Expand", 2, opset, {"token": (1, 5)})


GRID = """s = Shape(x)  b = Gather(s, s0)  n = Gather(s, s1)
    rows = Range(s0, b, s1)  row = Unsqueeze(rows, i1)  keys = Range(%s, n, s1)"""
COORDINATES = """a = Expand(row, s)  c = Expand(keys, s)  ua = Unsqueeze(a, i2)
    uc = Unsqueeze(c, i2)  index = Concat<axis=2>(%s)  y = GatherND(%s, index)"""
FLAT = """f = Reshape(%s, last)  o = Mul(row, %s)  index = Add(keys, o)  y = Gather(f, index)"""
GRID_NODES = "Shape Gather Gather Range Range Unsqueeze "
SLICED = "Shape Shape Shape Slice Slice Reshape"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (GRID % "s0" + COORDINATES % ("ua, uc", "x"), "Identity"),
        (GRID % "s0" + COORDINATES % ("ua, uc", "wide"), SLICED),
        (
            GRID % "s0" + COORDINATES % ("uc, ua", "wide"),
            GRID_NODES + "Expand Expand Unsqueeze Unsqueeze Concat GatherND",
        ),
        (GRID % "s0" + FLAT % ("x", "n"), "Identity"),
        (GRID % "s0" + FLAT % ("wide", "n"), GRID_NODES + "Reshape Mul Add Gather"),
        (GRID % "s1" + FLAT % ("x", "n"), GRID_NODES + "Reshape Mul Add Gather"),
    ],
)
def test_a_grid_that_picks_a_corner_goes(body, left):
    wide = np.arange(20, dtype="f4").reshape(4, 5)
    check("float[b,n] x, float[p,q] wide", body, left, rank=2, wide=wide)


@pytest.mark.parametrize("shape", [(0, 7), (7, 0), (0, 0)])
@pytest.mark.parametrize("wide", [(4, 5), (0, 5)])
def test_an_empty_grid_may_reach_past_the_end(shape, wide):
    body = GRID % "s0" + COORDINATES % ("ua, uc", "wide")
    given = {"x": np.ones(shape, "f4"), "wide": np.ones(wide, "f4")}
    check("float[b,n] x, float[p,q] wide", body, SLICED, rank=2, **given)


def test_a_corner_that_is_never_empty_is_gathered():
    body = GRID % "s0" + COORDINATES % ("ua, uc", "wide")
    wide = np.arange(10, dtype="f4").reshape(2, 5)
    check("float[2,n] x, float[2,q] wide", body, "Shape Gather Range Gather", rank=2, wide=wide)


@pytest.mark.parametrize(
    ("index", "left"),
    [([[0, 1, 2], [3, 4, 5]], "Identity"), ([[0, 1, 2], [3, 5, 4]], "Reshape Gather")],
)
def test_a_constant_grid_is_read_too(index, left):
    body = "f = Reshape(x, last)  y = Gather(f, index)"
    check("float[2,3] x", body, left, rank=2, weights={"index": index})


@pytest.mark.parametrize(
    ("bound", "left"), [("s0", "Identity"), ("s1", "Shape Gather Range GreaterOrEqual And")]
)
def test_a_place_is_never_negative(bound, left):
    body = f"""s = Shape(x)  n = Gather(s, s1)  places = Range(s0, n, s1)
        seen = GreaterOrEqual(places, {bound})  y = And(seen, x)"""
    check("bool[b,n] x", body, left, rank=2, result="bool")


def test_a_shift_that_rounds_stays():
    body = "c = Conv(x, w)  a = Add(c, large)  y = Sub(a, large)"
    weights = {"w": (2, 2, 1, 1), "large": np.float32(1.5 * 2**23)}
    check("float[1,2,3,3] x", body, "Conv Add Sub", weights=weights)


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_divisor_that_is_expanded_to_nothing_may_be_zero(op):
    inputs, body = "int64[1] x, int64[1] size", f"e = Expand(x, size)  y = {op}(i4, e)"
    check(inputs, body, f"Expand {op}", rank=1, result="int64", x=[0], size=[0])
