"""`graphir run` on convolution, pooling, resizing, recurrence and quantization.

The cases are those that ONNX's conformance suite lacks: old opsets, and rarer attributes.
"""

import numpy as np
import pytest
from harness import evaluate, refusal_of_run, run
from onnx import helper

RNG = np.random.default_rng(0)

# A result sums at most about 50 terms near 1, each rounded to the type's epsilon. The runtime
# computes float16 in float32 too, so there only the last rounding may differ.
TOLERANCE = {"float32": 100 * 2.0**-23, "float16": 2 * 2.0**-10}


def noise(*shape, dtype="float32"):
    bound = 1 if "float" in dtype else 100
    return RNG.uniform(0 if "uint" in dtype else -bound, bound, shape).astype(dtype)


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def case(spelling, *inputs, outputs=1, **attributes):
    """A model of one node, spelled "Conv-11", and its feeds. An input of None is omitted."""
    operator, opset = spelling.split("-")
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    node = helper.make_node(operator, names, [f"y{i}" for i in range(outputs)], **attributes)
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in node.output]
    model = helper.make_model(
        helper.make_graph([node], spelling, declared, results),
        opset_imports=[helper.make_opsetid("", int(opset))],
        ir_version=10,
    )
    return model, feeds


def recurrent(spelling, lengths=(4, 2, 0), **attributes):
    """Every input and output, for 4 steps, a batch of 3, 2 features and 5 hidden units."""
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[spelling.split("-")[0]]
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    inputs = [noise(4, 3, 2), noise(ways, gates * 5, 2), noise(ways, gates * 5, 5)]
    inputs += [noise(ways, gates * 10), np.array(lengths, np.int32), noise(ways, 3, 5)]
    if gates == 4:
        inputs += [noise(ways, 3, 5), noise(ways, 15)]
    return case(spelling, *inputs, outputs=3 if gates == 4 else 2, hidden_size=5, **attributes)


def resize(opset, *inputs, transform="half_pixel", **attributes):
    return case(
        f"Resize-{opset}", IMAGE, *inputs, coordinate_transformation_mode=transform, **attributes
    )


LINE, IMAGE, VOLUME = noise(2, 4, 9), noise(2, 4, 5, 10), noise(1, 2, 4, 5, 6)
BYTES = noise(2, 3, 4, dtype="uint8")
SIGNED_BYTES = noise(4, 5, dtype="int8")
FILTERS = noise(6, 1, 2, dtype="uint8")

VALID = {
    "conv 1-D groups": case(
        "Conv-7", LINE, noise(6, 2, 3), noise(6), group=2, dilations=[2], pads=[3, 1]
    ),
    "conv depthwise": case(
        "Conv-11", IMAGE, noise(8, 1, 3, 2), group=4, strides=[2, 3], auto_pad="SAME_LOWER"
    ),
    "conv pointwise": case("Conv-11", IMAGE, noise(6, 2, 1, 1), noise(6), group=2),
    "conv 3-D": case(
        "Conv-22", VOLUME, noise(3, 2, 2, 3, 2), strides=[1, 2, 2], pads=[1, 0, 2, 0, 1, 1]
    ),
    "conv float16": case("Conv-11", IMAGE.astype("float16"), noise(3, 4, 2, 2, dtype="float16")),
    "transposed groups": case(
        "ConvTranspose-7",
        LINE,
        noise(4, 3, 3),
        noise(6),
        group=2,
        strides=[2],
        pads=[1, 2],
        output_padding=[1],
    ),
    "transposed pointwise": case("ConvTranspose-11", IMAGE, noise(4, 3, 1, 1), group=2),
    "transposed shape": case(
        "ConvTranspose-7", LINE, noise(4, 2, 3), strides=[2], output_shape=[16]
    ),
    "transposed same": case(
        "ConvTranspose-11", IMAGE, noise(4, 2, 3, 4), strides=[2, 1], auto_pad="SAME_LOWER"
    ),
    "max 3-D indices": case(
        "MaxPool-8", VOLUME, outputs=2, kernel_shape=[2, 3, 2], strides=[2, 1, 2], storage_order=1
    ),
    "max dilated": case(
        "MaxPool-10", IMAGE, outputs=2, kernel_shape=[2, 3], dilations=[2, 2], pads=[1, 1, 0, 2]
    ),
    "max bytes": case("MaxPool-12", BYTES, kernel_shape=[2], auto_pad="SAME_UPPER"),
    "average counts pads": case(
        "AveragePool-7", LINE, kernel_shape=[3], pads=[2, 1], count_include_pad=1
    ),
    "average overhangs": case(
        "AveragePool-19",
        LINE,
        kernel_shape=[3],
        strides=[3],
        pads=[1, 1],
        ceil_mode=1,
        count_include_pad=1,
    ),
    "average drops a window": case(
        "AveragePool-10", LINE, kernel_shape=[3], strides=[3], pads=[0, 2], ceil_mode=1
    ),
    "lp": case("LpPool-7", IMAGE, kernel_shape=[2, 2], p=3),
    "global lp": case("GlobalLpPool-7", VOLUME, p=1),
    "global max": case("GlobalMaxPool-7", LINE),
    "upsample attribute": case("Upsample-7", IMAGE, scales=[1.0, 1.0, 2.0, 1.5]),
    "upsample input": case("Upsample-9", IMAGE, floats(1, 1, 2, 2.5), mode="linear"),
    "resize 10 nearest": case("Resize-10", IMAGE, floats(1, 1, 1.7, 0.7)),
    "resize 10 linear": case("Resize-10", IMAGE, floats(1, 1, 0.6, 2), mode="linear"),
    "resize empty inputs": resize(
        11,
        floats(),
        floats(),
        ints(2, 4, 8, 4),
        transform="tf_half_pixel_for_nn",
        nearest_mode="floor",
    ),
    "resize inexact scale": resize(
        13, None, floats(1, 1, 1.2, 0.6), transform="asymmetric", nearest_mode="floor"
    ),
    "resize corners": resize(
        13, None, floats(1, 1, 1.5, 0.75), transform="align_corners", mode="cubic"
    ),
    "resize antialias": resize(
        18, None, None, ints(3, 4), mode="cubic", antialias=1, exclude_outside=1, axes=[2, 3]
    ),
    "resize bytes": case("Resize-13", BYTES, None, floats(1, 2, 3)),
    "rnn": recurrent(
        "RNN-7",
        direction="bidirectional",
        activations=["Relu", "LeakyRelu"],
        activation_alpha=[0.3],
    ),
    "gru": recurrent("GRU-7", direction="reverse", clip=0.5),
    "gru linear first": recurrent("GRU-14", direction="bidirectional", linear_before_reset=1),
    "lstm": recurrent("LSTM-7", direction="bidirectional", clip=0.4),
    "lstm coupled": recurrent(
        "LSTM-14",
        input_forget=1,
        activations=["HardSigmoid", "Softsign", "Tanh"],
        activation_alpha=[0.3],
        activation_beta=[0.4],
    ),
    "quantize ties": case(
        "QuantizeLinear-10", floats(0.25, 0.75, -1.25, 99, -99), np.float32(0.5), np.int8(3)
    ),
    "quantize axis": case("QuantizeLinear-13", LINE, noise(2) / 50, axis=-3),
    "dequantize int32": case("DequantizeLinear-10", noise(5, dtype="int32"), np.float32(0.1)),
    "dequantize blocks": case(
        "DequantizeLinear-21", SIGNED_BYTES, noise(4, 3), noise(4, 3, dtype="int8"), block_size=2
    ),
    "dynamic zeros": case("DynamicQuantizeLinear-11", floats(0, 0), outputs=3),
    "integer columns": case(
        "MatMulInteger-10", BYTES, noise(4, 5, dtype="uint8"), np.uint8(7), noise(5, dtype="uint8")
    ),
    "integer conv": case(
        "ConvInteger-10", BYTES, FILTERS, np.uint8(9), np.uint8(50), group=3, pads=[1, 2]
    ),
    "quantized conv": case(
        "QLinearConv-10",
        *(BYTES, np.float32(0.1), np.uint8(40)),
        *(FILTERS, noise(6) / 50 + 0.03, np.uint8(50)),
        *(np.float32(0.07), np.uint8(128), noise(6, dtype="int32")),
        group=3,
        pads=[1, 0],
    ),
    "quantized columns": case(
        "QLinearMatMul-10",
        *(BYTES, np.float32(0.1), np.uint8(40)),
        *(SIGNED_BYTES, noise(5) / 50 + 0.03, noise(5, dtype="int8")),
        *(np.float32(0.2), np.uint8(100)),
    ),
    "layer axes": case(
        "LayerNormalization-17", IMAGE, noise(5, 10), noise(10), outputs=3, axis=-2, epsilon=0.1
    ),
    "layer scale by row": case("LayerNormalization-17", LINE, noise(4, 1), noise(2, 1, 9)),
    "layer float16": case(
        "LayerNormalization-17", LINE.astype("float16"), noise(9, dtype="float16"), outputs=3
    ),
    "softmax long": case("Softmax-13", 20 * noise(3, 1100)),
    "grid volume": case("GridSample-20", VOLUME, 1.5 * noise(1, 2, 3, 2, 3)),
    "dft padded": case("DFT-17", noise(2, 5, 3, 2), np.int64(12), inverse=1),
    "dft prime": case("DFT-20", noise(2, 3, 9, 1), np.int64(7), onesided=1),
    "stft": case("STFT-17", noise(2, 20, 1), np.int64(3), noise(6)),
}
VALID |= {
    f"grid {mode} {padding} {corners}": case(
        "GridSample-16",
        IMAGE,
        4 * noise(2, 3, 7, 2) ** 3,
        mode=mode,
        padding_mode=padding,
        align_corners=corners,
    )
    for mode in ("nearest", "bilinear", "bicubic")
    for padding in ("zeros", "border", "reflection")
    for corners in (0, 1)
}

REFUSED = {
    "into 0 groups": case("Conv-11", LINE, noise(4, 4, 3), group=0),
    "do not fit weights": case("Conv-11", LINE, noise(4, 3, 3)),
    "expected a bias for 2 channels": case("Conv-11", LINE, noise(2, 4, 3), noise(3)),
    "strides holds 0": case("Conv-11", LINE, noise(2, 4, 3), strides=[0]),
    "in dilations is not supported": case("Conv-11", LINE, noise(2, 4, 3), dilations=[2**62]),
    "pads exceed its result": case("ConvTranspose-11", LINE, noise(4, 2, 3), pads=[9, 9]),
    "kernel_shape has 2 entries": case("MaxPool-12", LINE, kernel_shape=[2, 2]),
    "does not fit a padded size": case("AveragePool-11", LINE, kernel_shape=[10]),
    "covers only padding": case("MaxPool-12", LINE, kernel_shape=[2], pads=[2, 0]),
    "count_include_pad with dilations": case(
        "AveragePool-19",
        LINE,
        kernel_shape=[2],
        dilations=[2],
        strides=[4],
        ceil_mode=1,
        count_include_pad=1,
    ),
    "a scale must be positive": resize(13, None, floats(1, 1, 1, np.nan)),
    "too large": resize(13, None, floats(1, 1, 1, np.inf)),
    "either scales or sizes": resize(13),
    "roi needs": resize(13, floats(0, 1), None, ints(2, 4, 3, 3), transform="tf_crop_and_resize"),
    "interpolating type u8": case("Resize-13", BYTES, None, floats(1, 1, 2), mode="linear"),
    "sequence length 5": recurrent("GRU-14", lengths=(5, 1, 1)),
    "activation Swish": recurrent("RNN-14", activations=["Swish"]),
    "input 1 should have shape": case(
        "LSTM-14", LINE, noise(1, 4, 8), noise(1, 4, 1), hidden_size=1
    ),
    "does not fit axis 1": case("QuantizeLinear-13", LINE, noise(3)),
    "its zero point differ": case("DequantizeLinear-13", BYTES, noise(3), np.uint8(0)),
    "one scale or zero point": case("ConvInteger-10", BYTES, FILTERS, FILTERS[:3, 0, 0], group=3),
    "its grid f32[2, 4, 9] does not fit": case("GridSample-16", IMAGE, LINE),
    "not finite": case("GridSample-16", IMAGE, np.full((2, 1, 1, 2), np.nan, np.float32)),
    "neither 1 nor 2 parts": case("DFT-17", LINE),
    "do not fit 4 samples": case("STFT-17", noise(1, 4, 1), np.int64(1), noise(6)),
}


@pytest.mark.parametrize("name", VALID)
def test_agrees_with_onnx_runtime(name):
    model, feeds = VALID[name]
    for actual, expected in zip(evaluate(model, **feeds), run(model, feeds).values(), strict=True):
        tolerance = TOLERANCE.get(expected.dtype.name, 0)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("reason", REFUSED)
def test_refuses_and_says_why(reason):
    model, feeds = REFUSED[reason]
    assert reason in refusal_of_run(model, **feeds)


def test_inverse_real_transform_agrees_with_numpy():
    spectrum = noise(2, 6, 2, dtype="float64")
    for length in (7, 10, 15):
        model, feeds = case("DFT-20", spectrum, np.int64(length), inverse=1, onesided=1)
        expected = np.fft.irfft(spectrum @ [1, 1j], length)[..., None]
        np.testing.assert_allclose(evaluate(model, **feeds)[0], expected, atol=1e-15, strict=True)
