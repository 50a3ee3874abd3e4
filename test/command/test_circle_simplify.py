"""The default passes on Circle and TFLite, with LiteRT and onert as the judges."""

import numpy as np
import pytest
import tflite
from circle_networks import RELU, RELU6, TO_FIRST, TO_LAST, VALID, Network, random_network
from onert_judge import run_in_onert
from tflite import ints, quantisation, table

# Folded weights round otherwise, in sums of up to 36 terms over several layers.
TOLERANCE = 1e-4


def assert_agree(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        size = max(1.0, np.abs(b).max())
        np.testing.assert_allclose(a, b, rtol=0, atol=TOLERANCE * size, strict=True)


def optimised(net, *results, arguments=()):
    """Returns the operators, once LiteRT agrees and a second run has changed nothing."""
    if results:
        net.main.returns(*results)
    result, report = tflite.optimise(net.model, *arguments)
    assert "failed the numeric check" not in report
    assert "still changed" not in report
    trials = [net.main.feeds] + [[feed[:2] for feed in net.main.feeds]] * net.dynamic
    for feeds in trials:
        assert_agree(*(tflite.run_in_litert(f"{n}.tflite", feeds) for n in ("out", "in")))
    assert tflite.names(tflite.optimise(result, *arguments)[0]) == tflite.names(result)
    return tflite.names(result)


def in_onert(net, *arguments):
    result, _ = tflite.optimise(net.model, *arguments, output="out.circle")
    expected = tflite.run_in_litert("in.tflite", net.main.feeds)
    assert_agree(run_in_onert("out.circle", net.main.feeds), expected)
    return tflite.names(result)


def normalised(net, x, activation=0):
    channels = net.shape(x)[1]
    scaled = net.binary("MUL", x, net.numbers(channels, 1, 1))
    return net.binary("ADD", scaled, net.numbers(1, channels, 1, 1), activation)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_residual_block_with_the_channels_first_keeps_its_outer_transposes(dynamic):
    net = Network(dynamic=dynamic)
    y = x = net.input(net.BATCH, 4, 5, 5)
    for channels, activation in ((4, RELU), (None, 0)):
        padded = net.pad(net.transpose(y, TO_LAST), [[0, 0], [1, 1], [1, 1], [0, 0]])
        y = net.transpose(net.conv(padded, channels, 3, padding=VALID), TO_FIRST)
        y = normalised(net, y, activation)
    expected = ["TRANSPOSE", "CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "TRANSPOSE"]
    assert optimised(net, net.op("RELU6", [net.binary("ADD", x, y)])) == expected
    assert in_onert(net) == expected


def test_an_activation_goes_only_if_the_fused_one_has_done_its_work():
    net = Network()
    x = net.input(2, 8)
    needless = net.op("RELU", [net.binary("ADD", x, x, RELU6)])
    needed = net.op("RELU6", [net.binary("MUL", x, x, RELU)])
    assert optimised(net, needless, needed) == ["ADD", "MUL", "RELU6"]


def test_a_scale_stays_after_an_activation_and_where_the_result_is_shared():
    net = Network()
    x = net.input(1, 3, 3, 2)
    active, shared = net.op("RELU", [net.conv(x, 4)]), net.conv(x, 4)
    scaled = [net.binary("MUL", y, net.numbers(4)) for y in (active, shared)]
    assert sorted(optimised(net, *scaled, shared)) == ["CONV_2D", "CONV_2D", "MUL", "MUL"]


@pytest.mark.parametrize(("second", "muls"), [(2.0, 0), (3.0, 2)])
def test_shared_weights_are_scaled_only_if_they_stay_shared(second, muls):
    net = Network()
    weights = net.weights(16, 1, 1, 16)
    layers = [net.conv(net.input(1, 2, 2, 16), 16, weights=weights) for _ in range(2)]
    results = [net.binary("MUL", y, k) for y, k in zip(layers, (2.0, second), strict=True)]
    assert optimised(net, *results).count("MUL") == muls
    assert (
        sum(list(t.shape) == [16, 1, 1, 16] for t in tflite.load("out.tflite").subgraphs[0].tensors)
        == 1
    )


def test_float16_weights_stay_and_their_layer_takes_the_activation():
    net = Network()
    weights = net.op("DEQUANTIZE", [net.numbers(4, 1, 1, 2).astype(np.float16)])
    scaled = net.binary("MUL", net.conv(net.input(1, 3, 3, 2), 4, weights=weights), net.numbers(4))
    plain = net.conv(net.input(1, 3, 3, 2), 4, weights=weights)
    names = optimised(net, scaled, net.op("RELU", [plain]))
    assert sorted(names) == ["CONV_2D", "CONV_2D", "DEQUANTIZE", "MUL"]


@pytest.mark.parametrize(
    ("size", "margins", "stride", "dilation", "folds"),
    [
        (6, [1, 1], 1, 1, True),
        (6, [2, 2], 1, 2, True),
        (6, [0, 1], 2, 1, True),
        (5, [1, 1], 2, 1, True),
        (6, [1, 1], 2, 1, False),
        (6, [0, 2], 1, 1, False),
        (6, [1, 2], 1, 1, False),
    ],
)
def test_a_pad_becomes_same_padding_only_if_it_is_that(size, margins, stride, dilation, folds):
    net = Network()
    padded = net.pad(net.input(1, size, size, 2), [[0, 0], margins, margins, [0, 0]])
    y = net.conv(padded, 3, 3, stride, VALID, dilation)
    assert optimised(net, y) == in_onert(net) == ["PAD", "CONV_2D"][folds:]


@pytest.mark.parametrize(
    ("pool", "fill", "folds"),
    [
        ("MAX_POOL_2D", -np.inf, True),
        ("MAX_POOL_2D", None, False),
        ("AVERAGE_POOL_2D", None, False),
    ],
)
def test_a_pool_takes_only_padding_that_it_would_ignore(pool, fill, folds):
    net = Network()
    padded = net.pad(net.input(1, 4, 4, 2), [[0, 0], [1, 1], [1, 1], [0, 0]], fill)
    assert len(optimised(net, net.pool(pool, padded, 3))) == 2 - folds


def test_a_pad_is_folded_across_a_transpose():
    net = Network()
    padded = net.pad(net.input(1, 2, 4, 5), [[0, 0], [0, 0], [1, 1], [1, 1]])
    y = net.conv(net.transpose(padded, TO_LAST), 3, 3, padding=VALID)
    assert optimised(net, y) == ["TRANSPOSE", "CONV_2D"]


def test_hard_swish_is_written_only_where_the_runtime_has_it():
    net = Network()
    x = net.input(2, 8)
    y = net.binary("DIV", net.binary("MUL", x, net.binary("ADD", x, 3.0, RELU6)), 6.0)
    assert optimised(net, y) == ["HARD_SWISH"]
    assert in_onert(net) == ["ADD", "MUL", "DIV"]


@pytest.mark.parametrize(("high", "expected"), [(6.0, ["RELU6"]), (5.0, ["MAXIMUM", "MINIMUM"])])
def test_two_clamps_become_one_if_a_builtin_has_their_bounds(high, expected):
    net = Network()
    low = net.binary("MAXIMUM", net.input(2, 8), 0.0)
    assert optimised(net, net.binary("MINIMUM", low, high)) == expected


def test_a_dense_layer_takes_its_reshapes_bias_and_activation():
    net = Network()
    y = net.reshape(net.dense(net.reshape(net.input(2, 3, 4), 6, 4), 5, bias=False), 2, 3, 5)
    y = net.op("RELU", [net.binary("ADD", y, net.numbers(5))])
    assert optimised(net, y) == in_onert(net) == ["FULLY_CONNECTED"]
    assert tflite.operators(tflite.load("out.circle"))[0][1] == 5


def test_a_product_with_constant_weights_becomes_a_dense_layer():
    net = Network()
    y = net.op("BATCH_MATMUL", [net.input(2, 3, 4), net.weights(4, 5)], (2, 3, 5), "BatchMatMul")
    assert optimised(net, net.binary("ADD", y, net.numbers(5))) == ["FULLY_CONNECTED"]


def test_a_transposed_convolution_takes_a_bias_and_an_activation():
    net = Network()
    inputs = [ints(1, 4, 4, 3), net.weights(3, 2, 2, 2), net.input(1, 2, 2, 2)]
    y = net.op("TRANSPOSE_CONV", inputs, (1, 4, 4, 3), "TransposeConv", strideH=2, strideW=2)
    y = net.op("RELU", [net.binary("ADD", y, net.numbers(3))])
    assert optimised(net, y) == ["TRANSPOSE_CONV"]
    assert tflite.operators(tflite.load("out.tflite"))[0][1] == 4


def test_padding_between_reshapes_of_unit_axes_needs_neither():
    net = Network(dynamic=True)
    line = net.reshape(net.input(net.BATCH, 1, 5, 2), net.BATCH, 5, 2)
    padded = net.pad(line, [[0, 0], [2, 1], [0, 0]], name="MIRROR_PAD")
    assert optimised(net, net.reshape(padded, net.BATCH, 1, 8, 2)) == ["MIRROR_PAD"]


def test_quantised_moves_merge_and_keep_their_scale():
    net = Network()
    main, fields = net.main, {"quantization": quantisation()}
    y = main.input((9 * net.numbers(2, 3, 4)).astype(np.int8), **fields)
    for name, operand, shape in [
        ("TRANSPOSE", (1, 0, 2), (3, 2, 4)),
        ("TRANSPOSE", (1, 0, 2), (2, 3, 4)),
        ("RESHAPE", (6, 4), (6, 4)),
        ("RESHAPE", (24,), (24,)),
    ]:
        inputs = [y, main.constant(ints(*operand))]
        y = main.op(name, inputs, [main.tensor(shape, "int8", **fields)])
    assert optimised(net, y) == ["RESHAPE"]
    graph = tflite.load("out.tflite").subgraphs[0]
    assert list(graph.tensors[graph.outputs[0]].quantization.scale) == [0.5]


def test_an_rms_norm_is_fused_for_onert():
    net = Network()
    x = net.input(1, 3, 8)
    square = net.binary("ADD", net.reduce("MEAN", net.binary("MUL", x, x), [-1]), 1e-5)
    y = net.binary("MUL", net.binary("MUL", x, net.op("RSQRT", [square])), net.numbers(8))
    net.main.returns(y)
    assert in_onert(net, "--target", "onert") == ["RMS_NORM"]


def test_a_layer_norm_that_is_multiplied_out_loses_a_product():
    net = Network()
    x = net.input(2, 3, 8)
    mean = net.reduce("MEAN", x, [-1])
    variance = net.reduce("MEAN", net.binary("SQUARED_DIFFERENCE", x, mean), [-1])
    factor = net.binary("MUL", net.op("RSQRT", [net.binary("ADD", variance, 1e-3)]), net.numbers(8))
    shift = net.binary("SUB", net.numbers(8), net.binary("MUL", mean, factor))
    y = net.binary("ADD", net.binary("MUL", x, factor), shift)
    assert optimised(net, y).count("MUL") == 2


def test_the_body_of_a_loop_is_simplified():
    net = Network()
    main = net.main
    main.returns(tflite.counting_loop(net.model, main, net.input(2, 2)))
    body = tflite.Subgraph(net.model, "body")
    i, x = body.input(np.int32(0)), body.input(net.numbers(2, 2))
    order = body.constant(ints(1, 0))
    total = body.op("ADD", [body.op("TRANSPOSE", [x, order])] * 2, options=table("AddOptions"))
    y = body.op("TRANSPOSE", [body.op("RELU", [total]), order])
    body.returns(body.op("ADD", [i, body.constant(np.int32(1))]), y)
    main.table.operators[0].builtinOptions.bodySubgraphIndex = body.index
    optimised(net)
    assert tflite.names(tflite.load("out.tflite"), 2) == ["ADD", "ADD"]


@pytest.mark.parametrize("seed", range(40))
def test_a_random_network_gives_the_same_with_no_more_operators(seed):
    net = random_network(seed)
    names = optimised(net)
    assert len(names) <= len(net.main.table.operators)
    if not net.dynamic:
        in_onert(net)
