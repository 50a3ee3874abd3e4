"""The accuracy of the functions that `graphir run` computes on vectors."""

import math

import numpy as np
import pytest
from harness import evaluate, parse

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def sigmoid(x):
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def tanh_gelu_exponent(x):
    return math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)


# Each with the size of its exponential's argument, where that is rounded: it magnifies the error.
FUNCTIONS = {
    "Erf": (erf, np.zeros_like),
    "Exp": (np.exp, np.zeros_like),
    "Sigmoid": (sigmoid, np.zeros_like),
    "Tanh": (np.tanh, np.zeros_like),
    "Gelu": (lambda x: x * erfc(-x / math.sqrt(2)) / 2, lambda x: x * x / 2),
    'Gelu <approximate = "tanh">': (
        lambda x: x * sigmoid(tanh_gelu_exponent(x)),
        lambda x: np.abs(tanh_gelu_exponent(x)),
    ),
}
SIZES = np.concatenate([np.linspace(0, 16, 20_001), np.geomspace(1e-30, 3e38, 2_000), [np.inf]])
POINTS = np.concatenate([SIZES, -SIZES, [np.nan]])


def compute(operator, x):
    element = "double" if x.dtype == np.float64 else "float"
    model = parse(f"g ({element}[n] x) => ({element}[n] y) {{ y = {operator} (x) }}", opset=20)
    return evaluate(model, x=x)[0]


@pytest.mark.parametrize("operator", FUNCTIONS)
@np.errstate(all="ignore")
def test_float32_is_right_to_a_few_units_in_the_last_place(operator):
    function, magnifier = FUNCTIONS[operator]
    x = np.float32(POINTS)
    actual, exact = compute(operator, x), function(np.float64(x))
    finite = np.isfinite(np.float32(exact))
    np.testing.assert_array_equal(actual[~finite], np.float32(exact)[~finite])
    units = 4 + 3 * np.minimum(magnifier(np.float64(x)), 100)
    # Results near the subnormals have few digits.
    allowed = units * 2.0**-23 * np.abs(exact) + 1e-37
    assert x[finite & ~(np.abs(actual - exact) <= allowed)].tolist() == []


@pytest.mark.parametrize("operator", FUNCTIONS)
def test_float64_keeps_its_precision(operator):
    x = np.linspace(-6, 6, 1001)
    np.testing.assert_allclose(compute(operator, x), FUNCTIONS[operator][0](x), 1e-15, 1e-15)


@pytest.mark.parametrize("count", [1, 19])
def test_softmax_spreads_nan_and_ignores_minus_infinity(count):
    others = [0.0] * count
    assert np.isnan(compute("Softmax", np.float32([*others, np.nan]))).all()
    assert np.isnan(compute("Softmax", np.float32([*others, np.inf]))).all()
    actual = compute("Softmax", np.float32([-np.inf, *others]))
    np.testing.assert_array_equal(actual, np.float32([0] + [1 / count] * count))
