"""The operators that ONNX Runtime's quantiser writes: their types, and their results."""

import numpy as np
import pytest
from harness import refusal_of_run
from runtime_ops import assert_agrees, single

RNG = np.random.default_rng(0)


def parameters(scale, dtype=np.uint8):
    return [np.array(scale, np.float32), np.array(100 if dtype == np.uint8 else -5, dtype)]


def quantised(shape, scale=0.02, dtype=np.uint8):
    return [RNG.integers(0, 256, shape, np.uint8).view(dtype), *parameters(scale, dtype)]


def unary(op, **attributes):
    return single(op, [*quantised((2, 3, 5, 4)), *parameters(0.01)], **attributes)


def binary(op, dtype):
    left, right = quantised((2, 1, 4), 0.02, dtype), quantised((3, 1), 0.03, dtype)
    return single(op, [*left, *right, *parameters(0.07, dtype)])


def gemm(*result, **attributes):
    weights = [
        RNG.integers(-64, 64, (5, 8), np.int8),
        np.linspace(0.01, 0.02, 5, dtype=np.float32),
        np.zeros(5, np.int8),
    ]
    bias = np.arange(5, dtype=np.int32) * 500
    return single("QGemm", [*quantised((3, 8)), *weights, bias, *result], transB=1, **attributes)


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        *(
            binary(op, dtype)
            for op in ("QLinearAdd", "QLinearMul")
            for dtype in (np.uint8, np.int8)
        ),
        unary("QLinearSigmoid"),
        unary("QLinearLeakyRelu", alpha=0.2),
        unary("QLinearGlobalAveragePool"),
        single(
            "QLinearConcat",
            [*parameters(0.03), *quantised((2, 3)), *quantised((2, 4), 0.03)],
            axis=-1,
        ),
        gemm(alpha=0.5),
        gemm(*parameters(0.05)),
        single("QuantizeLinear", [(2, 3), *parameters(1e-3, np.int16)]),
        single("DequantizeLinear", quantised((2, 3))),
    ],
)
def test_types_and_results_agree(model, feeds):
    # The runtime multiplies by the ratio of the scales, which may round a tie the other way.
    assert_agrees(model, feeds, steps=1)


@pytest.mark.parametrize("include", [0, 1])
def test_average_pool_agrees(include):
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    model, feeds = unary("QLinearAveragePool", count_include_pad=include, **window)
    assert_agrees(model, feeds, steps=1, open_axes=[(4, 2), (4, 3)])


@pytest.mark.parametrize(
    ("model", "feeds", "cause"),
    [
        (*unary("QLinearGlobalAveragePool", channels_last=1), "channels_last"),
        (*unary("QLinearAveragePool", kernel_shape=[2, 2], ceil_mode=1), "ceil_mode"),
        (*unary("QLinearSoftmax", opset=13), "QLinearSoftmax"),
        (*gemm(transA=1), "inner sizes"),
    ],
)
def test_what_is_malformed_or_not_covered_is_refused(model, feeds, cause):
    assert cause in refusal_of_run(model, **feeds)
