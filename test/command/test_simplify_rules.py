"""The simplifications that are rules, judged by ONNX Runtime."""

import numpy as np
import onnx
import pytest
import tflite
from harness import (
    assert_same_results,
    evaluate,
    graphir,
    operators,
    optimise,
    optimise_checked,
    parse,
    run,
    save,
    with_initializers,
)

IMAGE = "float[n, 4, 6, 6]"
rng = np.random.default_rng(0)


def floats(*shape):
    return rng.uniform(0.5, 1.5, shape).astype("f")


CONSTANTS = {
    **{f"k{n}": np.float32(n) for n in (0, 1, 2, 3, 6)},
    "half": np.float32(0.5),
    "sixth": np.float32(0.166667),
    "low": np.float32(-1),
    "never": np.float32(-np.inf),
    "tiny": np.float32(1e-5),
    "by_channel": floats(4, 1, 1),
    "by_column": floats(6),
    "shift": floats(4, 1, 1),
    "kernel": floats(2, 4, 3, 3),
    "matrix": floats(6, 4),
    "row": floats(4),
    "ones": np.ones(2, "f"),
    "zeros": np.zeros(2, "f"),
    "int8s": rng.integers(-99, 99, (3, 3, 4, 2)).astype(np.int8),
    "scales": floats(2) / 64,
    "zero_points": np.zeros(2, np.int8),
    "around": np.array([0, 0, 1, 1, 0, 0, 1, 1]),
    "grid": np.indices((2, 3)).transpose(1, 2, 0),
    "backwards": np.array([[1], [0]]),
    **{f"i{n}": np.int64(n) for n in (0, 1, 2)},
}


def model_of(nodes, x=IMAGE, rank=4, opset=18):
    """`[1, 2]` among a node's inputs is a constant."""
    arrays = {name: array for name, array in CONSTANTS.items() if name in nodes}
    head, *rest = nodes.replace(", [", ", @").split("@")
    for index, part in enumerate(rest):
        numbers, tail = part.split("]", 1)
        arrays[f"list{index}"] = np.array(list(map(int, numbers.split(","))))
        head += f"list{index}{tail}"
    result = f"float[{', '.join('?' * rank)}]"
    return with_initializers(parse(f"g ({x} x) => ({result} y) {{ {head} }}", opset), arrays)


def case(left, nodes, **options):
    return pytest.param(model_of(nodes, **options), left.split(), id=nodes[:70])


POOL = "<kernel_shape = [3, 3]>"
GROUP_NORM = """g = Reshape(x, [0, 2, -1]) i = InstanceNormalization(g, ones, zeros) s = Shape(x)
    r = Reshape(i, s) m = Mul(r, by_channel) y = Add(m, shift)"""
INSTANCE_NORM = """m = ReduceMean<axes = [2, 3]>(x) d = Sub(x, m) q = Mul(d, d)
    v = ReduceMean<axes = [2, 3]>(q) e = Add(v, tiny) s = Sqrt(e) t = Div(d, s)
    u = Mul(t, by_channel) y = Add(u, shift)"""
PRELU = "r = Relu(x) n = Neg(x) t = Relu(n) m = Mul(t, by_channel) y = Sub(r, m)"

CASES = [
    case("Clip", "a = Relu(x) b = Min(k6, a) c = Max(b, k1) y = Clip(c, low, k3)"),
    case("Relu", "a = Relu(x) b = Max(a, low) y = Relu(b)"),
    case("Min", "a = Min(x, k1) y = Min(a, k2)"),
    case("Clip", 'a = Clip(x, "", k2) y = Relu(a)', opset=11),
    case("Clip", "a = Clip<max = 2.0>(x) y = Relu(a)", opset=9),
    case("Max Min", "a = Max(x, k2) y = Min(a, k1)"),
    case("HardSwish", "a = Add(k3, x) c = Clip(a, k0, k6) d = Mul(c, sixth) y = Mul(x, d)"),
    case("HardSwish", "a = Add(x, k3) r = Relu(a) c = Min(r, k6) m = Mul(x, c) y = Div(m, k6)"),
    case(
        "HardSigmoid Mul",
        "a = Add(x, k3) c = Clip(a, k0, k6) m = Mul(x, c) y = Div(m, k6)",
        opset=13,
    ),
    case("HardSigmoid", "a = Add(x, k3) c = Clip<min = 0.0, max = 6.0>(a) y = Div(c, k6)", opset=9),
    case("HardSigmoid", "m = Mul(x, sixth) a = Add(m, half) y = Clip(a, k0, k1)"),
    case("LeakyRelu", "m = Mul(half, x) y = Max(m, x)"),
    case("Max Mul", "m = Mul(k2, x) y = Max(m, x)"),
    case("PRelu", PRELU),
    case("PRelu", "c = Less(x, k0) m = Mul(x, by_column) y = Where(c, m, x)"),
    case("PRelu", "a = Max(x, k0) b = Min(x, k0) m = Mul(by_channel, b) y = Add(m, a)"),
    case("Add Min Mul Relu", "a = Relu(x) b = Min(x, k0) m = Mul(shift, b) y = Add(m, a)",
         x="float[n, 1, 6, 6]"),
    case("Div", "a = Div(x, by_channel) b = Mul(half, a) y = Div(b, k3)"),
    case("Mul Mul", "a = Mul(x, by_channel) y = Mul(a, by_column)"),
    case("InstanceNormalization", INSTANCE_NORM, x="float[n, 4, h, w]", opset=11),
    case("GroupNormalization", GROUP_NORM, opset=23),
    case("SpaceToDepth", """a = Reshape(x, [0, 4, 3, 2, 3, 2])
         b = Transpose<perm = [0, 3, 5, 1, 2, 4]>(a) y = Reshape(b, [0, 16, 3, 3])"""),
    case("Reshape Reshape Transpose", """a = Reshape(x, [0, 4, 2, 3, 3, 2])
         b = Transpose<perm = [0, 3, 5, 1, 2, 4]>(a) y = Reshape(b, [0, 16, 3, 3])"""),
    case("DepthToSpace", """a = Reshape(x, [-1, 1, 2, 2, 6, 6])
         b = Transpose<perm = [0, 1, 4, 2, 5, 3]>(a) y = Reshape(b, [-1, 1, 12, 12])"""),
    case("DepthToSpace", """a = Reshape(x, [-1, 2, 2, 2, 3, 3])
         b = Transpose<perm = [0, 3, 4, 1, 5, 2]>(a) y = Reshape(b, [-1, 2, 6, 6])""",
         x="float[n, 8, 3, 3]"),
    case("ReduceSum", "s = ReduceSum<keepdims = 0>(x, [3, 1]) y = Unsqueeze(s, [1, -1])"),
    case("ReduceL2", "s = ReduceL2<keepdims = 0, axes = [1]>(x) y = Reshape(s, [-1, 1, 6, 6])",
         opset=9),
    case("ReduceMin Unsqueeze", "s = ReduceMin<keepdims = 0>(x, [2]) y = Unsqueeze(s, [3])"),
    case("Conv", "p = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2]>(x) y = Conv(p, kernel)", opset=9),
    case("Conv", 'p = Pad(x, [1, 2], k0, [-1]) y = Conv<auto_pad = "VALID">(p, kernel)'),
    case("Conv Transpose", """p = Pad(x, [0, 1, 0, 0, 0, 1, 2, 0])
         t = Transpose<perm = [0, 3, 1, 2]>(p) y = Conv(t, kernel)""", x="float[n, 6, 6, 4]"),
    case("Conv Pad", "p = Pad(x, around, k1) y = Conv(p, kernel)"),
    case("Conv Pad", 'p = Pad<mode = "edge">(x, around) y = Conv(p, kernel)'),
    case("AveragePool", f"p = Pad(x, around) y = AveragePool{POOL}(p)"),
    case("AveragePool Pad", f"p = Pad(x, around) y = AveragePool{POOL}(p)", x="float[n, 4, h, w]"),
    case("AveragePool Pad", """p = Pad(x, around)
         y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(p)"""),
    case("LpPool", f"p = Pad(x, around) y = LpPool{POOL}(p)"),
    case("MaxPool", f"p = Pad(x, around, never) y = MaxPool{POOL}(p)"),
    case("MaxPool Relu", f"r = Relu(x) p = Pad(r, around) y = MaxPool{POOL}(p)"),
    case("MaxPool Pad", f"p = Pad(x, around) y = MaxPool{POOL}(p)"),
    case("Gemm", "t = Transpose(x) y = Gemm<alpha = 2.0, transA = 1>(t, matrix)",
         x="float[n, 6]", rank=2),
    case("Conv DequantizeLinear", """d = DequantizeLinear<axis = -1>(int8s, scales, zero_points)
         t = Transpose<perm = [3, 2, 0, 1]>(d) y = Conv(x, t)"""),
    case("Gemm", """m = MatMul(x, matrix) a = Add(m, row)
         y = BatchNormalization(a, row, row, row, row)""", x="float[n, 6]", rank=2),
    case("Neg", "v = Neg(x) y = ScatterND(x, grid, v)", x="float[2, 3, 4]", rank=3),
    case("Neg ScatterND", "v = Neg(x) y = ScatterND(x, backwards, v)", x="float[2, 3]", rank=2),
    case("Neg", """s = Shape(x) n = Gather(s, i0) r = Range(i0, n, i1) u = Unsqueeze(r, [-1])
         v = Neg(x) y = ScatterND(x, u, v)"""),
    case("Concat Neg", """n = Neg(x) a = SequenceConstruct(x, n, x) b = SequenceErase(a, i0)
         c = SequenceInsert(b, n, i1) y = ConcatFromSequence<axis = 0>(c)"""),
    case("Split Squeeze", """s = SplitToSequence<axis = 1, keepdims = 0>(x)
         y = SequenceAt(s, i2)""", rank=3),
    case("SequenceAt SplitToSequence", "s = SplitToSequence(x) y = SequenceAt(s, i0)"),
]  # fmt: skip


@pytest.mark.parametrize(("before", "left"), CASES)
def test_it_leaves_the_same_results_and_nothing_for_a_second_run(before, left):
    after = optimise_checked(before)
    assert sorted(operators(after).elements()) == left
    assert_same_results(before, after, 1e-5)
    graphir("opt", "out.onnx", "-o", "again.onnx")
    assert onnx.load("again.onnx").graph == after.graph


def test_a_flat_group_gives_no_nan():
    before = model_of(GROUP_NORM, opset=23)
    x = np.float32(300) + rng.uniform(-1, 1, (1, 4, 6, 6)).astype("f")
    assert_same_results(before, optimise_checked(before), 1e-3, x=x)


@pytest.mark.parametrize("nodes", [GROUP_NORM, PRELU])
def test_what_is_slower_in_onnx_runtime_is_not_fused_for_it(nodes):
    after = optimise(model_of(nodes, opset=23), "--target", "onnxruntime")
    assert not operators(after).keys() & {"PRelu", "GroupNormalization"}


def test_clamps_that_cross_by_little_stay_apart():
    text = """g (double[3] x) => (double[3] y) <double high = {1.5}, double low = {1.50000005}> {
                  a = Min(x, high) y = Max(a, low) }"""
    assert_same_results(parse(text), optimise(parse(text)))


def test_unbind_drops_its_axis_as_in_onnx_runtime():
    nodes = "s = SplitToSequence<axis = 1, keepdims = 0>(x, i1) a = SequenceAt(s, i0) y = Add(x, a)"
    before, x = model_of(nodes, x="float[3, 3]", rank=2), floats(3, 3)
    assert_same_results(before, optimise(before), x=x)
    np.testing.assert_array_equal(evaluate(before, x=x)[0], x + x[:, 0])


def test_a_sequence_that_is_read_within_a_branch_fails_no_check():
    text = """g (float[2] x, bool c) => (float[2] y) <int64 i = {0}> {
        s = SequenceConstruct(x, x)
        y = If(c) <then_branch = a () => (float[2] p) { p = SequenceAt(s, i) },
                   else_branch = b () => (float[2] q) { q = Abs(x) }> }"""
    assert_same_results(parse(text), optimise_checked(parse(text)))


@pytest.mark.parametrize(("size", "count"), [("3", 1), ("w", 0)])
def test_instance_norm_in_float16_needs_an_image_that_is_not_empty(size, count):
    text = f"g (float16[2, 4, 3, {size}] x) => (float16[2, 4, 3, {size}] y) {{ {INSTANCE_NORM} }}"
    arrays = {name: CONSTANTS[name].astype("e") for name in ("tiny", "by_channel", "shift")}
    after = optimise(with_initializers(parse(text), arrays))
    assert operators(after)["InstanceNormalization"] == count


@pytest.mark.parametrize(
    "nodes", ["y = HardSigmoid(x)", "a = Add(x, k3) c = Clip(a, k0, k6) y = Div(c, k6)"]
)
def test_what_a_conversion_decomposes_is_not_fused_again(nodes):
    before, x = model_of(nodes, x="float[1, 4, 6, 6]"), 8 * floats(1, 4, 6, 6) - 8
    graphir("opt", save(before), "-o", "out.tflite")
    tflite.assert_close(tflite.run_in_litert("out.tflite", [x]), run(before, {"x": x}).values())
