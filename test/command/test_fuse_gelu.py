"""fuse-gelu, judged by ONNX Runtime."""

import re

import numpy as np
import pytest
from harness import assert_same_results, function, operators, opset_of, optimise, parse

# The runtime's erf, tanh and sigmoid are good to a few float32 roundings. The erf and tanh
# forms differ by 4.7e-4, so mistaking one for the other fails.
TOLERANCE = 2e-6
# Four units in the last place of float16, for the roundings that fusion removes.
HALF_TOLERANCE = 4 * 2.0**-10

NUMBERS = {
    "half": 0.5,
    "one": 1,
    "three": 3,
    "root2": 2**0.5,
    "cubic": 0.044715,
    "scale": 0.7978845608,
    "slope": 1.702,
}
FORMS = {
    "erf": "a = Div(x, root2) b = Erf(a) c = Add(b, one) d = Mul(half, c) y = Mul(x, d)",
    "tanh": """a = Pow(x, three) b = Mul(a, cubic) c = Add(x, b) d = Mul(c, scale) e = Tanh(d)
               f = Add(e, one) h = Mul(x, half) y = Mul(h, f)""",
    "sigmoid": "a = Mul(x, slope) b = Sigmoid(a) y = Mul(x, b)",
}
STANDARD = {"erf": "Gelu", "tanh": "Gelu", "sigmoid": "Swish"}
RUNTIME = {
    "erf": "com.microsoft.Gelu",
    "tanh": "com.microsoft.FastGelu",
    "sigmoid": "com.microsoft.QuickGelu",
}
TARGETS = ["onnx", "onnxruntime", "webgpu"]


def with_constants(body, half=()):
    """Defines the numbers that `body` uses, those named in `half` as float16."""
    lines = []
    for name, number in NUMBERS.items():
        if re.search(rf"\b{name}\b", body):
            bits = np.float16(number).view(np.uint16)
            value = f"float16 {{{bits}}}" if name in half else f"float {{{number}}}"
            lines.append(f"{name} = Constant <value = {value}> ()")
    return "\n".join([*lines, body])


def fuse(model, form, target):
    """The optimised model, and the operator that it should hold."""
    if target == "onnx":
        return optimise(model, "--opset", 24 if form == "sigmoid" else 20), STANDARD[form]
    result = optimise(model, "--target", target)
    assert opset_of(result) == opset_of(model)
    return result, RUNTIME[form]


def flat(body, x="float", y="float"):
    return parse(f"g ({x}[n, 64] x) => ({y}[n, 64] y) {{ {body} }}")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("form", FORMS)
class TestEachFormAndTarget:
    def test_float32(self, form, target):
        model = flat(with_constants(FORMS[form]))
        result, fused = fuse(model, form, target)
        assert operators(result) == {fused: 1}
        assert_same_results(model, result, TOLERANCE)

    def test_float16(self, form, target):
        model = flat(with_constants(FORMS[form], half=NUMBERS), "float16", "float16")
        result, fused = fuse(model, form, target)
        assert operators(result) == {fused: 1}
        assert_same_results(model, result, HALF_TOLERANCE)

    def test_in_a_loop_body_with_captured_constants(self, form, target):
        constants = with_constants(FORMS[form]).removesuffix(FORMS[form])
        model = parse(f"""g (float[n, 64] start) => (float[n, 64] end) <int64 trips = {{2}}> {{
          {constants}
          end = Loop(trips, "", start) <body = step (int64 i, bool go, float[n, 64] x)
              => (bool more, float[n, 64] y) {{ more = Identity(go) {FORMS[form]} }}>
        }}""")
        result, fused = fuse(model, form, target)
        assert operators(result) == {"Loop": 1, "Identity": 1, fused: 1}
        assert_same_results(model, result, TOLERANCE)

    def test_in_a_local_function(self, form, target):
        model = parse(
            "g (float[n, 64] x) => (float[n, 64] y) { h = local.Act(x) y = local.Act(h) }"
            + function(f"Act (x) => (y) {{ {with_constants(FORMS[form])} }}")
        )
        result, fused = fuse(model, form, target)
        assert operators(result) == {"local.Act": 2, fused: 1}
        assert_same_results(model, result, TOLERANCE)


# Each entry: the form, the body, the constants that are float16, and the type of y.
MIXED_PRECISION = {
    # Autocast runs Pow in float32, and promotion carries that to the end.
    "autocast": (
        "tanh",
        """h = Mul(x, half) x1 = Cast <to = 1> (x) a = Pow(x1, three) b = Mul(a, cubic)
           x2 = Cast <to = 1> (x) c = Add(x2, b) d = Mul(c, scale) e = Tanh(d) f = Add(e, one)
           h1 = Cast <to = 1> (h) y = Mul(h1, f)""",
        ["half"],
        "float",
    ),
    # A float16 converter leaves the operators on its block list in float32.
    "converter": (
        "erf",
        """a = Div(x, root2) a1 = Cast <to = 1> (a) b1 = Erf(a1) b = Cast <to = 10> (b1)
           c = Add(b, one) d = Mul(x, c) y = Mul(d, half)""",
        NUMBERS,
        "float16",
    ),
    "converter_sigmoid": (
        "sigmoid",
        """a = Mul(x, slope) a1 = Cast <to = 1> (a) b1 = Sigmoid(a1) b = Cast <to = 10> (b1)
           y = Mul(x, b)""",
        NUMBERS,
        "float16",
    ),
    "upcast_throughout": (
        "erf",
        """w = Cast <to = 1> (x) a = Div(w, root2) b = Erf(a) c = Add(b, one) d = Mul(half, c)
           e = Mul(w, d) y = Cast <to = 10> (e)""",
        [],
        "float16",
    ),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("style", MIXED_PRECISION)
def test_through_casts(style, target):
    form, body, half, y = MIXED_PRECISION[style]
    model = flat(with_constants(body, half), "float16", y)
    result, fused = fuse(model, form, target)
    counts = operators(result)
    assert counts.pop("Cast", 0) <= 2
    assert counts == {fused: 1}
    assert_same_results(model, result, HALF_TOLERANCE)


@pytest.mark.parametrize(
    "body",
    [
        FORMS["erf"].replace("root2", "slope"),
        FORMS["erf"].replace("Add", "Sub"),
        FORMS["erf"].replace("b = Erf(a)", "i = Cast <to=6> (a) j = Cast <to=1> (i) b = Erf(j)"),
    ],
    ids=["other_scale", "other_sign", "cast_to_integer"],
)
def test_other_functions_are_left(body):
    model = flat(with_constants(body))
    assert operators(optimise(model, "--opset", 20)) == operators(model)


def test_a_default_that_the_caller_can_override_is_no_constant():
    body = with_constants(FORMS["erf"].replace("half", "gain"))
    model = parse(f"g (float[8] x, float gain = {{0.5}}) => (float[8] y) {{ {body} }}")
    assert_same_results(model, optimise(model, "--opset", 20), TOLERANCE, gain=np.float32(2))


def test_an_intermediate_that_is_an_output_survives():
    body = with_constants(FORMS["erf"])
    model = parse(f"g (float[8] x) => (float[8] y, float[8] b) {{ {body} }}")
    result = optimise(model, "--opset", 20)
    assert operators(result) == {"Gelu": 1, "Div": 1, "Erf": 1}
    assert_same_results(model, result, TOLERANCE)


def test_a_stale_recorded_rank_does_not_hide_that_a_constant_raises_the_rank():
    body = with_constants(FORMS["erf"].replace("root2", "matrix"))
    model = parse(f"""g (float[8] data, int64[?] shape) => (float[?, ?] y)
      <float[1, 8] x, float[1, 1] matrix = {{1.4142135}}> {{ x = Reshape(data, shape) {body} }}""")
    assert_same_results(model, optimise(model, "--opset", 20), TOLERANCE, shape=[8])
