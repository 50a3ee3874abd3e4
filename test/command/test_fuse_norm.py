"""fuse-norm, judged by ONNX Runtime."""

import re

import numpy as np
import pytest
from harness import assert_same_results, explanation, operators, optimise, parse
from onnx import numpy_helper

# Some tens of float32 roundings, over sums of 8 to 40 numbers. Epsilon is 0.25, so that a
# wrong one shows.
TOLERANCE = 1e-5
# Eight units in the last place of float16, for the roundings that fusion removes.
HALF_TOLERANCE = 8 * 2.0**-10

FLOATS = {"zero": 0, "one": 1, "two": 2, "seven": 7, "eight": 8, "eps": 0.25, "root": -0.5}
INTS = {"last": [-1], "rows": [1, -1, 8, 1], "kept": [0, 5, 1], "whole": [-1, 5, 8]}
TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64}

CENTRE = "m = ReduceMean <axes = [-1]> (x) d = Sub(x, m)"
VARIANCE = "q = Pow(d, two) v = ReduceMean <axes = [-1]> (q)"
ROOT = "e = Add(v, eps) r = Sqrt(e)"
AFFINE = "s = Mul(u, w) y = Add(s, b)"
STANDARD = f"{CENTRE} {VARIANCE} {ROOT} u = Div(d, r)"
LAYER = f"{STANDARD} {AFFINE}"
RMS = f"q = Pow(x, two) v = ReduceMean <axes = [-1]> (q) {ROOT} i = Reciprocal(r) u = Mul(x, i)"

LAYER_FORMS = {
    "torchscript": LAYER,
    "positive axis": LAYER.replace("[-1]", "[2]"),
    "no scale": f"{STANDARD} y = Add(b, u)",
    "no bias": f"{STANDARD} y = Mul(w, u)",
    "neither": f"{STANDARD} y = Identity(u)",
    "no epsilon": f"{CENTRE} {VARIANCE} r = Sqrt(v) u = Div(d, r) {AFFINE}",
    "second Sub": f"{CENTRE} {VARIANCE} {ROOT} c = Sub(x, m) u = Div(c, r) {AFFINE}",
    "Pow": f"{CENTRE} {VARIANCE} e = Add(eps, v) i = Pow(e, root) u = Mul(i, d) {AFFINE}",
    "sums": f"""t = ReduceSum(x, last) m = Div(t, eight) d = Sub(x, m)
        q = ReduceSumSquare <axes = [2]> (d) v = Div(q, eight) {ROOT} u = Div(d, r) {AFFINE}""",
    "L2": f"""{CENTRE} l = ReduceL2 <axes = [2]> (d) q = Mul(l, l) v = Div(q, eight)
        {ROOT} u = Div(d, r) {AFFINE}""",
    "keepdims=0": f"""f = ReduceMean <axes = [2], keepdims = 0> (x) m = Unsqueeze(f, last)
        d = Sub(x, m) {VARIANCE} {ROOT} u = Div(d, r) {AFFINE}""",
    "keras": f"""{CENTRE} q = Mul(d, d) v = ReduceMean <axes = [2]> (q) {ROOT} i = Reciprocal(r)
        k = Mul(i, w) p = Mul(x, k) o = Mul(m, k) t = Sub(b, o) y = Add(p, t)""",
    "flax": f"""t = ReduceSum <keepdims = 0> (x, last) f = Div(t, eight) q = Mul(x, x)
        a = ReduceSum <keepdims = 0> (q, last) c = Div(a, eight) ff = Mul(f, f) h = Sub(c, ff)
        j = Max(zero, h) m = Reshape(f, kept) v = Reshape(j, kept) d = Sub(x, m) {ROOT}
        i = Reciprocal(r) k = Mul(i, w) s = Mul(d, k) y = Add(s, b)""",
    "batch norm": f"""c = Reshape(x, rows) m = ReduceMean <axes = [0, 2, 3]> (c) d = Sub(c, m)
        axes = Constant <value_ints = [0, 2, 3]> () f = Squeeze(m, axes)
        q = ReduceSumSquare <axes = [0, 2, 3], keepdims = 0> (d) v = Div(q, eight)
        count = Shape <start = 1, end = 2> (c) o = Expand(one, count) z = Expand(zero, count)
        t = BatchNormalization <epsilon = 0.25> (c, o, z, f, v)
        shape = Shape(x) u = Reshape(t, shape) {AFFINE}""",
}


def model_of(body, x="n, 5, 8", y=None, element="float", w=(8,), b=(8,), opset=17):
    """Defines the constants that `body` names."""
    model = parse(f"g ({element}[{x}] x) => ({element}[{y or x}] y) {{ {body} }}", opset)
    rng = np.random.default_rng(1)
    floats = FLOATS | {"w": rng.uniform(0.5, 2, w), "b": rng.uniform(-1, 1, b)}
    constants = {name: np.array(value, TYPES[element]) for name, value in floats.items()}
    constants |= {name: np.array(value, np.int64) for name, value in INTS.items()}
    for name, value in constants.items():
        if re.search(rf"\b{name}\b", body):
            model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model


def fused(model, *arguments, tolerance=TOLERANCE):
    """The operators that are left, which must not depend on the numeric check."""
    arguments = arguments or ("--opset", 23)
    result = optimise(model, *arguments, "--check", "off")
    assert_same_results(model, result, tolerance)
    assert optimise(model, *arguments) == result
    return operators(result)


@pytest.mark.parametrize("form", LAYER_FORMS)
def test_each_spelling_of_layer_norm_is_one_operator(form):
    assert fused(model_of(LAYER_FORMS[form])) == {"LayerNormalization": 1}


def test_keras_pools_for_the_mean_and_gives_its_weights_the_whole_rank():
    body = re.sub(r"ReduceMean <.*?>", "GlobalAveragePool", LAYER_FORMS["keras"])
    model = model_of(body, w=(1, 1, 8), b=(1, 1, 8))
    assert fused(model, "--passes", "fuse-norm") == {"LayerNormalization": 1}


def test_several_axes():
    model = model_of(LAYER.replace("[-1]", "[2, 1]"), w=(5, 8), b=(5, 8))
    assert fused(model) == {"LayerNormalization": 1}


def test_channels_first_goes_through_transposes():
    model = model_of(LAYER.replace("[-1]", "[1]"), "n, 8, h, 5", w=(8, 1, 1), b=(1, 8, 1, 1))
    assert fused(model) == {"LayerNormalization": 1, "Transpose": 2}


@pytest.mark.parametrize(
    ("shapes", "left"),
    [
        ({"w": (5, 1), "x": "m, n, 5, 8", "y": "m, n, 5, 8"}, {"Mul": 1, "Add": 1}),
        ({"w": (1,)}, {"Mul": 1, "Add": 1}),
        ({"b": (5, 8)}, {"Add": 1}),
        ({"b": (1, 1, 1, 8), "y": "1, n, 5, 8"}, {"Add": 1}),
        # The axis may have size 1, which the scale then widens.
        ({"x": "n, 5, k", "w": (3,), "b": (3,), "y": "n, 5, 3"},
         {"Mul": 1, "Add": 1, "Shape": 3, "Max": 1, "Concat": 1, "Reshape": 2,
          "ConstantOfShape": 1}),
    ],
)  # fmt: skip
def test_a_scale_or_bias_that_broadcasts_stays_outside(shapes, left):
    assert fused(model_of(LAYER, **shapes)) == {"LayerNormalization": 1, **left}


@pytest.mark.parametrize(
    "tail", ["y = Mul(w, u)", "k = Add(w, one) y = Mul(u, k)", "y = Identity(u)"]
)
def test_rms_norm(tail):
    assert fused(model_of(f"{RMS} {tail}")) == {"RMSNormalization": 1}


@pytest.mark.parametrize("sizes", [(2, 5, 0), (2, 0, 3), (0, 5, 3), (2, 5, 3)])
@pytest.mark.parametrize(
    ("body", "arguments", "operator"),
    [
        (STANDARD, (), "LayerNormalization"),
        (STANDARD.replace("[-1]", "[1]"), (), "LayerNormalization"),
        (STANDARD.replace("[-1]", "[1, 2]"), (), "LayerNormalization"),
        (RMS, ("--opset", 23), "RMSNormalization"),
        (RMS, ("--target", "onnxruntime"), "com.microsoft.SkipSimplifiedLayerNormalization"),
    ],
)
def test_any_axis_may_be_empty(body, arguments, operator, sizes):
    before = model_of(f"{body} y = Identity(u)", "i, j, k")
    after = optimise(before, *arguments)
    assert operators(after)[operator] == 1
    x = np.random.default_rng(0).random(sizes, np.float32)
    assert_same_results(before, after, TOLERANCE, x=x)


def test_a_scale_that_may_be_empty_stays_outside():
    before = model_of(
        f"{STANDARD} k = ReduceMax <axes = [0], keepdims = 0> (x) y = Mul(u, k)", "2, k"
    )
    after = optimise(before)
    assert operators(after)["LayerNormalization"] == 1
    assert_same_results(before, after, x=np.zeros((2, 0), np.float32))


def widened(body, to=1):
    """`body`, from a Cast of x and with Casts of its constants."""
    casts = " ".join(f"{name}_ = Cast <to = {to}> ({name})" for name in ("x", "two", "eps"))
    return casts + " " + re.sub(r"\b(x|two|eps)\b", r"\1_", body)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        (widened(RMS) + " h = Cast <to = 10> (u) y = Mul(w, h)", {"RMSNormalization": 1}),
        (widened(RMS) + " k = Cast <to = 1> (w) s = Mul(u, k) y = Cast <to = 10> (s)",
         {"RMSNormalization": 1}),
        # Float16 does not hold 1 + w.
        (widened(RMS) + """ k = Cast <to = 1> (w) o = Cast <to = 1> (one) j = Add(o, k)
            s = Mul(u, j) y = Cast <to = 10> (s)""", {"RMSNormalization": 1, "Cast": 2}),
        (LAYER, {"LayerNormalization": 1}),
        (f"""{CENTRE} c = Cast <to = 11> (d) t = Cast <to = 11> (eps) q = Mul(c, c)
            v = ReduceMean <axes = [-1]> (q) e = Add(v, t) r = Sqrt(e) z = Div(c, r)
            u = Cast <to = 10> (z) {AFFINE}""", {"LayerNormalization": 1}),
    ],
)  # fmt: skip
def test_float16(body, left):
    assert fused(model_of(body, element="float16"), tolerance=HALF_TOLERANCE) == left


def test_a_mean_that_is_used_elsewhere_survives():
    model = model_of(f"{STANDARD} s = Mul(u, w) y = Sub(s, m)")
    assert fused(model) == {"LayerNormalization": 1, "ReduceMean": 1, "Sub": 1}


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (model_of(LAYER.replace("[-1]", "[0]")), "expected a mean over the last axes"),
        (model_of(LAYER.replace("[-1]", "[1]", 1)), "expected axes = "),
        (model_of(LAYER.replace("<axes = [-1]> (x)", "<axes = [-1], keepdims = 0> (x)"), "8, 8"),
         "expected keepdims = 1"),
        (model_of(LAYER, element="double"), "found f64"),
        (model_of(widened(STANDARD, 11) + " y = Cast <to = 1> (u)"), "found f64"),
        (model_of(LAYER_FORMS["sums"].replace("(q, eight)", "(q, seven)")), "by their number"),
        (model_of(f"{CENTRE} {VARIANCE} r = Sqrt(v) e = Add(r, eps) y = Div(d, e)"),
         "1 normalisation site adds epsilon outside the root"),
    ],
)  # fmt: skip
def test_what_stays_is_explained(model, reason):
    assert "LayerNormalization" not in fused(model)
    assert reason in explanation(model, "--opset", 23)


def test_an_old_opset_is_reported_once_for_each_site():
    text = explanation(model_of(LAYER, opset=13))
    assert re.findall("(?:note|near miss): .*", text) == [
        "note: 1 LayerNorm site needs opset 17: pass --opset 17"
    ]
