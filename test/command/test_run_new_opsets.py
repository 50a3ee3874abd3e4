"""`graphir run` on what opsets 23 to 29 added.

ONNX Runtime judges what it can load, and ONNX's reference implementation the rest.
"""

import numpy as np
import pytest
from harness import evaluate, operators, optimise, parse, refusal_of_run, run
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from test_run_layers import TOLERANCE, case, floats, ints, noise

Q, K, V = noise(2, 4, 3, 5), noise(2, 2, 6, 5), noise(2, 2, 6, 4)
CACHE, UPDATE = noise(2, 3, 5, 2), noise(2, 3, 2, 2)
SPECIAL = floats(-np.inf, -np.inf, -1, -1e-8, 0, 1e-8, 80, np.inf, np.inf, np.nan, 1)


def scores(mode, **attributes):
    past = noise(2, 2, 1, 5), noise(2, 2, 1, 4)
    mask = noise(3, 7)
    return case(
        "Attention-23", Q, K, V, mask, *past, outputs=4, qk_matmul_output_mode=mode, **attributes
    )


def windowed(*rest, **attributes):
    return case("Attention-25", Q, K, V, *rest, **attributes)


def grouped(weights=(3, 5, 2), groups=((2, 0), (1, 1)), *bias, **attributes):
    return case(
        "GroupedMatMul-29", noise(2, 5), noise(*weights), ints(*groups), *bias, **attributes
    )


def mean(operator, data, indices, updates):
    return case(f"{operator}-29", data, indices, updates, reduction="mean")


IN_THE_RUNTIME = {
    **{f"scores_{mode}": scores(mode, softcap=0.5) for mode in range(4)},
    "cache": case("TensorScatter-24", CACHE, UPDATE),
    "cache_at": case("TensorScatter-24", CACHE, UPDATE, ints(3, 1)),
    "cache_ring": case("TensorScatter-24", CACHE, UPDATE, ints(4, 13), mode="circular"),
    "cache_axis": case("TensorScatter-24", CACHE, noise(2, 1, 5, 2), ints(2, 0), axis=1),
    "float_bits": case("BitCast-26", SPECIAL, to=TensorProto.INT32),
    "bits_float": case("BitCast-26", np.uint32([0x3FC00000, 0xFF800000]), to=TensorProto.FLOAT),
}

IN_THE_REFERENCE = {
    "window": windowed(left_window_size=1, right_window_size=2),
    "window_causal": windowed(left_window_size=0, right_window_size=2, is_causal=1),
    "window_padded": windowed(None, None, None, ints(6, 4), left_window_size=2),
    "expm1": case("Expm1-29", SPECIAL),
    "log1p": case("Log1p-29", SPECIAL),
    "log_cum_sum_exp": case("LogCumSumExp-29", 500 * noise(3, 4, 2), axis=-2),
    "log_cum_sum_exp_special": case("LogCumSumExp-29", SPECIAL),
    "geglu": case("GeGLU-29", noise(3, 4), noise(3, 4)),
    "geglu_tanh": case(
        "GeGLU-29", 4 * noise(9, dtype="float16"), noise(9, dtype="float16"), approximate="tanh"
    ),
    "experts": grouped(),
    "experts_transposed": grouped((3, 2, 5), ((2,), (0,)), noise(3, 2), transB=1),
    "mean": mean("ScatterND", noise(3, 2), ints([2], [0], [-1]), noise(3, 2)),
    "mean_rounds_down": mean("ScatterElements", ints(-4, 4, -3), ints(0, 1, 1), ints(1, 2, 2)),
}

REFUSED = {
    "qk_matmul_output_mode=4": scores(4),
    "left_window_size is -2": windowed(left_window_size=-2),
    "write index 4": case("TensorScatter-24", CACHE, UPDATE, ints(0, 4)),
    "write index -1": case("TensorScatter-24", CACHE, UPDATE, ints(-1, 0), mode="circular"),
    "expected 2 write indices": case("TensorScatter-24", CACHE, UPDATE, ints(0)),
    "an update of": case("TensorScatter-24", UPDATE, CACHE),
    "differ in width": case("BitCast-26", SPECIAL, to=TensorProto.INT64),
    "neither 0 nor 1": case("BitCast-26", np.uint8([1, 2]), to=TensorProto.BOOL),
    "there is no group 3": grouped(groups=((0,), (3,))),
    "does not fit weights": grouped(weights=(3, 4, 2)),
    "shapes differ": case("GeGLU-29", noise(3, 4), noise(4)),
    "reduction 'mean'": case("ScatterND-18", noise(2), ints([0]), noise(1), reduction="mean"),
    # Its default coefficients changed.
    "its form of opset 29": case("HammingWindow-29", np.int64(4)),
    "opset 30 is not supported": case("Neg-30", SPECIAL),
}


def assert_computes(model, feeds, expected):
    for actual, wanted in zip(evaluate(model, **feeds), expected, strict=True):
        tolerance = TOLERANCE.get(wanted.dtype.name, 0)
        np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("name", IN_THE_RUNTIME)
def test_agrees_with_onnx_runtime(name):
    model, feeds = IN_THE_RUNTIME[name]
    assert_computes(model, feeds, run(model, feeds).values())


@pytest.mark.parametrize("name", IN_THE_REFERENCE)
def test_agrees_with_the_reference(name):
    model, feeds = IN_THE_REFERENCE[name]
    with np.errstate(all="ignore"):
        assert_computes(model, feeds, ReferenceEvaluator(model).run(None, feeds))


@pytest.mark.parametrize("reason", REFUSED)
def test_refuses_and_says_why(reason):
    model, feeds = REFUSED[reason]
    assert reason in refusal_of_run(model, **feeds)


@pytest.mark.parametrize("operator", ["Expm1", "Log1p"])
def test_a_tiny_number_is_not_lost(operator):
    model, feeds = case(f"{operator}-29", floats(1e-20))
    assert evaluate(model, **feeds)[0] == floats(1e-20)


def test_a_mean_of_integers_does_not_overflow():
    most = np.iinfo(np.int64).max
    model, feeds = mean("ScatterElements", ints(most), ints(0), ints(most - 2))
    assert evaluate(model, **feeds)[0] == most - 1


def test_a_rewrite_in_the_newest_opset_is_checked_and_made():
    model = parse("g (float[3] x) => (float[3] y) { a = Neg(x) b = Neg(a) y = Expm1(b) }", 29, 14)
    assert operators(optimise(model)) == {"Expm1": 1}
