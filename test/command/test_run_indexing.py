"""`graphir run` on operators that move, pick and collect elements.

ONNX's conformance cases cover the newest opsets. These add older spellings, edges and bad nodes.
"""

import re

import numpy as np
import pytest
from harness import evaluate, parse, refusal_of_run, run
from onnx import helper, numpy_helper

INPUTS = {
    "x": np.float32([[3, -1, 4, 0], [5, 9, 0, 5], [3, -1, 4, 0]]),
    "cube": np.arange(24, dtype=np.int32).reshape(2, 3, 4),
    "image": np.arange(32, dtype=np.float32).reshape(1, 8, 2, 2),
    "empty": np.zeros((0, 3), np.float32),
    "pairs": np.int64([[2, -1], [0, 1]]),
    "square": np.float32([[7, 8], [-2, 6]]),
    "values": np.float32([-5, 5]),
    "mask": np.array([True, False, True]),
    "yes": np.array(True),
    "half": np.array(0.5, np.float32),
}
MAX, MIN = 2**63 - 1, -(2**63)


def case(opset, text):
    """A model and its feeds. Nodes read INPUTS, or integers in place, and write y and z."""
    constants = []

    def name_constant(match):
        value = np.int64(match[1].replace(",", " ").split() if match[2] is None else match[2])
        constants.append(numpy_helper.from_array(value, f"c{len(constants)}"))
        return constants[-1].name

    def name_constants(operands):
        return re.sub(r"\[(.*?)\]|(-?\d+)", name_constant, operands[0])

    body = re.sub(r"\(.*?\)", name_constants, text).replace(";", "\n")
    model = parse(f"g () => () {{ {body} }}", opset)
    model.graph.initializer.extend(constants)
    read = {name for node in model.graph.node for name in node.input}
    written = {name for node in model.graph.node for name in node.output}
    feeds = {name: value for name, value in INPUTS.items() if name in read}
    for name, value in feeds.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, value.shape))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, sorted(written & set("yz"))))
    return model, feeds


@pytest.mark.parametrize(
    ("opset", "text"),
    [
        (13, "y = Constant<value_floats=[1.5, 2.0]>(); z = Constant<value_int=3>()"),
        (9, "y = ConstantOfShape([]); z = ConstantOfShape([2, 0])"),
        (15, "y = Shape<start=-9, end=-1>(cube); z = Shape<start=2, end=1>(cube)"),
        (7, "y = Reshape(cube, [0, -1]); z = Reshape(empty, [-1, 1])"),
        (11, "y = Flatten<axis=-1>(cube); z = Flatten<axis=2>(empty)"),
        (11, "y = Unsqueeze<axes=[-1, 0]>(empty); z = Squeeze<axes=[-1]>(y)"),
        (7, "y = Squeeze(image); z = Transpose(empty)"),
        (8, "y = Expand(values, [2, 1, 1]); z = Expand(empty, [2, 1, 1])"),
        (7, "y = Tile(cube, [2, 1, 3]); z = Tile(x, [0, 2])"),
        (11, "y, z = Split<axis=-1, split=[1, 3]>(cube)"),
        (7, "y, z = Split(empty)"),
        (18, "y, z = Split<num_outputs=2>(x)"),
        (9, "y = Slice<starts=[-2, 1], ends=[9, -1]>(cube)"),
        (11, f"y = Slice(cube, [-1, 9], [{MIN}, 0], [-1, 1], [-3, -1])"),
        (13, f"y = Slice(x, [1], [{MAX}], [0], [9]); z = Slice(empty, [-1], [-9], [0], [-1])"),
        (7, "y = DepthToSpace<blocksize=2>(image); z = SpaceToDepth<blocksize=2>(image)"),
        (11, "y = Range(9, -2, -4); z = Range(3, 1, 1)"),
        (9, "y = EyeLike<k=-1, dtype=7>(x); z = Dropout<ratio=0.3>(x)"),
        (11, "y = Gather<axis=-2>(cube, pairs); z = Gather<axis=1>(empty, -1)"),
        (11, "y = Gather(x, []); z = GatherElements<axis=-1>(x, pairs)"),
        (11, "y = GatherND(cube, [-1, 1]); z = GatherND(x, pairs)"),
        (9, "y = Scatter(x, pairs, square)"),
        (16, 'y = ScatterElements<reduction="mul">(x, pairs, square)'),
        (18, 'y = ScatterND<reduction="min">(x, pairs, values)'),
        (7, "y = Pad<pads=[1, -1, 0, 2], value=1.5>(x)"),
        (11, 'y = Pad<mode="reflect">(x, [2, -1, 0, 2]); z = Pad(empty, [1, 0, 0, 1], half)'),
        (19, 'y = Pad<mode="wrap">(x, [2, 3], "", [-1]); z = Pad<mode="edge">(x, [-1, 2, 2, -2])'),
        (14, "y = Trilu<upper=0>(x, -1); z = Trilu(x, 9)"),
        (11, "y = OneHot<axis=1>(pairs, 2, values)"),
        (10, "y = ReverseSequence(cube, [2, 1, 2])"),
        (9, "y, z = TopK<k=3>(x)"),
        (11, "y, z = TopK<axis=0, largest=0>(x, [2])"),
        (9, "y = NonZero(x); z = NonZero(empty)"),
        (11, "y = Compress<axis=-1>(cube, mask); z = Compress(x, mask)"),
        (11, "y, first, z = Unique<axis=0, sorted=0>(x)"),
        (11, "s = SplitToSequence<axis=1>(x, 3); y = SequenceAt(s, -1); z = SequenceLength(s)"),
        (11, "s = SplitToSequence<keepdims=0>(x); y = ConcatFromSequence<axis=-1, new_axis=1>(s)"),
        (11, "s = SequenceEmpty(); t = SequenceInsert(s, x, 0); y = SequenceAt(t, 0)"),
        (11, "s = SequenceConstruct(x, square); t = SequenceErase(s); y = SequenceAt(t, -1)"),
        (15, "o = Optional(x); y = OptionalHasElement(o); z = OptionalGetElement(o)"),
    ],
)
def test_agrees_with_onnx_runtime(opset, text):
    model, feeds = case(opset, text)
    for actual, expected in zip(evaluate(model, **feeds), run(model, feeds).values(), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("opset", "text", "expected"),
    [
        (13, f"y = Slice(values, [1], [{MIN}], [0], [{MIN}])", [5]),
        (11, f"y = Range({MIN}, {MAX}, {MAX})", [MIN, -1, MAX - 1]),
        (14, f"y = Trilu<upper=0>(square, {MAX})", [[7, 8], [-2, 6]]),
        (13, "y = Pad(values, [-3, 3], half)", [0.5, 0.5]),
        (13, 'y = Pad<mode="reflect">(values, [3, 0])', [5, -5, 5, -5, 5]),
        (9, "y = OneHot([-1], 2, values)", [[-5, -5]]),
        (13, "n = NonZero(half); y = Shape(n)", [0, 1]),
    ],
)
def test_follows_the_specification_at_its_extremes(opset, text, expected):
    model, feeds = case(opset, text)
    assert evaluate(model, **feeds)[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = Reshape(x, [5, -1])", "cannot reshape"),
        ("y = Reshape(empty, [0, -1])", "ambiguous"),
        ("y = Squeeze(x, [0])", "has size 3, not 1"),
        ("y = Squeeze(image, [])", "empty list of axes is not supported"),
        ("y = Unsqueeze(x, [0, -4])", "repeated"),
        (f"y = Tile(x, [{MAX}, 2])", "too large"),
        ("y, z = Split(x, [1, 1])", "add up to 2, not 3"),
        ("y = Slice(x, [0], [1], [0], [0])", "step is 0"),
        ("y = DepthToSpace<blocksize=0>(image)", "not positive"),
        ("y = Range(0, 5, 0)", "delta is 0"),
        ("y = Dropout(x, half, yes)", "training"),
        ("y = Gather(x, [3])", "index 3 is out of range"),
        (f"y = Gather(x, {MIN})", "out of range"),
        ("y = GatherElements(square, pairs)", "index 2 is out of range"),
        ("y = GatherND(x, [0, 0, 0])", "do not fit"),
        ("y = ScatterND(x, pairs, square)", "do not fit"),
        ('y = ScatterND<reduction="mean">(x, pairs, values)', "'mean' is not supported"),
        ('y = Pad<mode="edge">(empty, [1, 0, 0, 0])', "no elements to pad with"),
        (f"y = Pad(values, [{MAX}, {MAX}])", "too large"),
        ("y = ReverseSequence(square, [1, 3])", "length 3 is out of range"),
        ("y, z = TopK(x, [5])", "cannot take 5 of 4"),
        ("y = Compress(values, mask)", "beyond size 2"),
        ("y = NonMaxSuppression(x, x)", "do not fit"),
        ("s = SequenceEmpty(); y = SequenceAt(s, 0)", "out of range for length 0"),
        ("s = SplitToSequence(x, 0); y = SequenceLength(s)", "parts of size 0"),
    ],
)
def test_refuses_a_bad_node(text, message):
    model, feeds = case(17, text)
    assert message in refusal_of_run(model, **feeds)
