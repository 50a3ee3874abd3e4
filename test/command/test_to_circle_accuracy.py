"""Converted functions keep tiny and huge values, and tests for infinity still find it."""

import math

import numpy as np
import pytest
import tflite
from ai_edge_litert.interpreter import Interpreter
from circle_conversion import assert_agrees, convert, counts, fed, single
from harness import parse

FLOAT = np.finfo(np.float32)
SIZES = np.concatenate([np.geomspace(1e-36, 3e38, 300), np.linspace(0.01, 89.4, 300)])
NEAR_ONE = np.geomspace(1e-7, 0.5, 50)
SIZES = np.concatenate([SIZES, 1 - NEAR_ONE, 1 + NEAR_ONE])
SWEEP = np.float32(np.concatenate([-SIZES, [0], SIZES]))


def softplus(x):
    return np.logaddexp(0, x)


def elu(x, alpha, width=1):
    return np.where(x > 0, x, alpha * np.expm1(x / width))


FUNCTIONS = [
    ("Acos", {}, np.arccos),
    ("Acosh", {}, np.arccosh),
    ("Asin", {}, np.arcsin),
    ("Asinh", {}, np.arcsinh),
    ("Atan", {}, np.arctan),
    ("Atanh", {}, np.arctanh),
    ("Celu", {"alpha": 0.5}, lambda x: elu(x, 0.5, 0.5)),
    ("Cosh", {}, np.cosh),
    ("Elu", {"alpha": 2.0}, lambda x: elu(x, 2)),
    ("Erf", {}, np.vectorize(math.erf)),
    ("HardSigmoid", {"alpha": 0.25, "beta": 0.0}, lambda x: np.clip(x / 4, 0, 1)),
    ("Mish", {}, lambda x: x * np.tanh(softplus(x))),
    ("Selu", {"alpha": 2.0, "gamma": 0.5}, lambda x: elu(x, 2) / 2),
    ("Sinh", {}, np.sinh),
    ("Softplus", {}, softplus),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
]


def assert_relatively_close(case, function):
    """Wherever the result is a float, with and without XNNPACK, whose EXP is up to 4e-6 off."""
    model, feeds = case
    (x,) = feeds.values()
    with np.errstate(all="ignore"):
        exact = function(np.float64(x))
    fits = abs(exact) < FLOAT.max
    path = convert(model)
    delegated = Interpreter(model_path=path).get_signature_runner()(**feeds)
    for y in (*tflite.run_in_litert(path, [x]), *delegated.values()):
        # XNNPACK flushes a factor below the least normal float, and Mish multiplies that by 88.
        np.testing.assert_allclose(y[fits], exact[fits], rtol=5e-6, atol=100 * FLOAT.tiny)


@pytest.mark.parametrize(("op", "attributes", "function"), FUNCTIONS, ids=[f[0] for f in FUNCTIONS])
def test_a_function_keeps_its_relative_accuracy(op, attributes, function):
    assert_relatively_close(single(op, fed(SWEEP), **attributes), function)


ROWS = fed(np.outer([0, *np.geomspace(1e-36, 1e38, 75)], [1, -2, 0, 0.5]), "f")


@pytest.mark.parametrize("p", [1, 2])
def test_a_row_of_any_magnitude_is_normalised(p):
    def normalised(x):
        return np.nan_to_num(x / np.linalg.norm(x, p, axis=1, keepdims=True))

    assert_relatively_close(single("LpNormalization", ROWS, p=p), normalised)


def test_a_row_of_any_magnitude_has_its_length():
    case = single("ReduceL2", ROWS, [1], keepdims=0)
    assert_relatively_close(case, lambda x: np.linalg.norm(x, axis=1))


@pytest.mark.parametrize(
    "arithmetic",
    [
        "v = Reciprocal(a)",
        "v = Div(b, a)",
        "v = Mul(a, b)",
        "v = Sum(a, b, b)",
        "v = Pow(a, two)",
        "l = Log(a)  s = Sub(l, b)  t = Transpose(s)  v = Mul(t, two)",
        "r = Div(two, a)  v = Sub(r, r)",
        "l = Log(a)  s = Mul(l, two)  v = Softmax(s)",
    ],
)
@pytest.mark.parametrize(
    "test", ["IsInf(v)", "IsInf <detect_negative = 0> (v)", "IsNaN(v)", "Equal(v, never)"]
)
def test_a_test_for_infinity_finds_it_behind_arithmetic(arithmetic, test):
    model = parse(f"""g (float[3, 3] a, float[3] b) => (bool[3, 3] y)
      <float two = {{2}}, float never = {{-inf}}> {{ {arithmetic}  y = {test} }}""")
    a = np.float32([[0, 0, 0], [2e38, 1e30, 2], [1, 1, 2e38]])
    assert_agrees(model, convert(model), a=a, b=np.float32([1, -3e38, 0]))


def test_arithmetic_that_no_test_follows_stays_as_it_is():
    model = parse("""g (float[3] a) => (float[3] y, bool[3] z) {
      y = Reciprocal(a)  e = Exp(a)  z = IsInf(e) }""")
    convert(model)
    assert counts()["DIV"] == 1
