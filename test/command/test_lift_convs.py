"""lift-convs, judged by ONNX Runtime with the optimiser that it is for."""

from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
from harness import (
    assert_same_results,
    operators,
    optimise,
    optimise_checked,
    parse,
    run,
    with_initializers,
)

RUNTIME = ("--target", "onnxruntime")
# Sums of up to 160 products, each below 1, in another order.
TOLERANCE = 1e-4


def model_of(body, filter_shape=(16, 16, 3), *, channels=16, element="float", opset=17):
    signature = f"g ({element}[n, {channels}, t] x) => ({element}[n, ?, ?] y)"
    rng = np.random.default_rng(0)
    arrays = {"w": filter_shape, "v": filter_shape, "b": filter_shape[:1], "lo": (), "hi": ()}
    dtype = "f4" if element == "float" else "f2"
    return with_initializers(
        parse(f"{signature} {{ {body} }}", opset),
        {name: rng.uniform(-0.3, 0.3, shape).astype(dtype) for name, shape in arrays.items()},
    )


def filter_ranks(model):
    ranks = {tensor.name: len(tensor.dims) for tensor in model.graph.initializer}
    return [ranks.get(node.input[1]) for node in model.graph.node if "Conv" in node.op_type]


def assert_same(model, after):
    for shape in [(2, 21), (1, 9), (0, 9)]:
        channels = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
        x = np.random.default_rng(1).uniform(-3, 3, (shape[0], channels, shape[1]))
        feeds = {"x": x.astype("f4")}
        assert_same_results(model, after, TOLERANCE, **feeds)
        blocked = ort.InferenceSession(after.SerializeToString()).run(None, feeds)[0]
        np.testing.assert_allclose(blocked, run(model, feeds)["y"], atol=TOLERANCE, strict=True)


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize(
    ("attributes", "filter_shape"),
    [
        ("group = 1", (16, 32, 3)),
        ("pads = [4, 1], strides = [2], dilations = [2], kernel_shape = [5]", (48, 32, 5)),
        ('auto_pad = "SAME_LOWER", strides = [3]', (16, 32, 4)),
        ("group = 2", (32, 16, 2)),
        ("group = 32, pads = [9, 0]", (32, 1, 7)),
    ],
)
def test_a_conv_gets_a_height_of_1(attributes, filter_shape, opset):
    model = model_of(f"y = Conv <{attributes}> (x, w, b)", filter_shape, channels=32, opset=opset)
    after = optimise_checked(model, *RUNTIME)
    assert filter_ranks(after) == [4]
    assert_same(model, after)


@pytest.mark.parametrize(
    "activation", ["Relu(a)", "LeakyRelu <alpha = 0.2> (a)", "Clip(a, lo)", "Clip(a, , hi)"]
)
def test_a_run_of_layers_stays_2d(activation):
    model = model_of(f"a = Conv(x, w) r = {activation} y = Conv(r, v, b)")
    after = optimise_checked(model, *RUNTIME)
    assert filter_ranks(after) == [4, 4]
    order = [node.op_type for node in after.graph.node]
    assert (order[0], order[-1]) == ("Unsqueeze", "Squeeze")
    assert len(order) == (4 if activation == "Relu(a)" else 5)
    assert_same(model, after)
    first = Path("out.onnx").read_bytes()
    optimise(after, *RUNTIME)
    assert Path("out.onnx").read_bytes() == first


def test_an_activation_of_a_shared_result_stays_behind_the_squeeze():
    model = model_of("a = Conv(x, w) r = Tanh(a) y = Add(a, r)")
    after = optimise_checked(model, *RUNTIME)
    order = [node.op_type for node in after.graph.node]
    assert order == ["Unsqueeze", "Conv", "Squeeze", "Tanh", "Add"]
    assert_same(model, after)


@pytest.mark.parametrize(
    "model",
    [
        model_of("y = Conv(x, w)", (16, 16, 1)),
        model_of("y = Conv(x, w)", (8, 16, 3)),
        model_of("y = Conv(x, w)", (16, 24, 3), channels=24),
        model_of("y = Conv <group = 2> (x, w)", (16, 8, 3)),
        model_of("y = Conv(x, w)", element="float16"),
        model_of("a = Conv(x, w) y = Conv(a, w)"),
        model_of("y = Conv(x, x)"),
    ],
)
def test_what_would_not_gain_stays(model):
    assert operators(optimise(model, *RUNTIME)) == operators(model)


@pytest.mark.parametrize("target", ["onnx", "webgpu"])
def test_other_targets_keep_a_1d_conv(target):
    assert filter_ranks(optimise(model_of("y = Conv(x, w)"), "--target", target)) == [3]
