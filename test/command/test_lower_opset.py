"""--max-opset, and the two ends of --opset."""

import numpy as np
import onnx
import pytest
from circle_conversion import Fed, single, weights
from harness import (
    assert_same_outputs,
    assert_same_results,
    evaluate,
    function,
    graphir,
    operators,
    opset_of,
    optimise,
    parse,
    refusal,
    run,
    save,
)

X, IMAGE = (2, 3, 5), (1, 2, 4, 4)


def ints(*numbers):
    return np.int64(numbers)


NODES = {
    "AveragePool": single("AveragePool", IMAGE, kernel_shape=[2, 2], dilations=[1, 1], opset=22),
    "CastLike": single("CastLike", X, np.int32(0)),
    "Gelu": single("Gelu", X),
    "GridSample": single("GridSample", IMAGE, (1, 3, 3, 2), mode="nearest"),
    "GroupNormalization": single("GroupNormalization", IMAGE, (2,), (2,), num_groups=1),
    "HardSwish": single("HardSwish", X),
    "LayerNormalization": single("LayerNormalization", X, weights(5)),
    "LessOrEqual": single("LessOrEqual", X, (5,)),
    "Pad": single("Pad", X, ints(1, 2), None, ints(-1), mode="wrap"),
    "ReduceMax": single("ReduceMax", X, ints(-1), keepdims=0),
    "ReduceSum": single("ReduceSum", X, noop_with_empty_axes=1),
    "Resize": single("Resize", IMAGE, None, None, ints(1, 2, 6, 3), mode="linear"),
    "Shape": single("Shape", X, start=1),
    "Softmax": single("Softmax", X, axis=1),
    "Split": single("Split", X, outputs=2, axis=2, num_outputs=2),
    "Unsqueeze": single("Unsqueeze", X, ints(0, -1)),
}


@pytest.mark.parametrize("opset", [11, 13, 17, 19])
@pytest.mark.parametrize("name", NODES)
def test_a_lowered_node_gives_the_same(name, opset):
    model, feeds = NODES[name]
    after = optimise(model, "--max-opset", opset, "--passes", "none")
    assert opset_of(after) == opset
    assert after.ir_version == onnx.helper.find_min_ir_version_for(after.opset_import[:1])
    onnx.checker.check_model(after, full_check=True)
    assert_same_outputs(model, after, feeds, 1e-5, 1e-5)


@pytest.mark.parametrize("sizes", [(2, 3, 4), (6, -1, 1), (0, 5, 7), (3, 0, 0)])
def test_a_size_of_0_still_means_0(sizes):
    model = parse("""g (float[a, b, c] x, int64[3] to) => (float[?, ?, ?] y) {
        y = Reshape <allowzero = 1> (x, to) }""")
    x = np.ones((2, 0, 4) if 0 in sizes else (4, 3, 2), np.float32)
    assert_same_outputs(
        model, optimise(model, "--max-opset", 13), {"x": x, "to": ints(*sizes)}, 0, 0
    )


def test_functions_and_regions_follow():
    model = parse(
        """g (float[2, 3] x, bool c) => (float[2, 3] y) {
        y = If(c) <then_branch = a () => (float[2, 3] p) { p = local.F(x) },
                   else_branch = b () => (float[2, 3] q) { q = Softmax <axis = 0> (x) }> }"""
        + function("F (v) => (w) { w = Gelu(v) }", 20),
        20,
    )
    after = optimise(model, "--max-opset", 12)
    for condition in (False, True):
        assert_same_results(model, after, 1e-6, c=condition)


def test_all_that_cannot_follow_is_listed():
    model = parse(
        """g (int32[2] x, float[1, 1, 3] z) => (int32[2] y, float[1, 1, ?] p) {
        a = BitwiseNot(x)  y = BitwiseAnd(a, x)
        p = MaxPool <kernel_shape = [1], strides = [3], ceil_mode = 1> (z) }""",
        22,
    )
    message = refusal("opt", save(model), "-o", "out.onnx", "--max-opset", 17)
    assert all(f"1 {op} site needs" in message for op in ("BitwiseNot", "BitwiseAnd", "MaxPool"))


def test_an_opset_on_the_wrong_side_changes_nothing():
    model, _ = single("Relu", X, opset=17)
    summary = graphir("opt", save(model), "-o", "out.onnx", "--opset", 13).stdout
    assert "stays at opset 17, which is above 13; to lower it, pass --max-opset 13" in summary
    assert opset_of(optimise(model, "--max-opset", 20)) == 17
    command = "opt", "in.onnx", "-o", "out.onnx", "--opset", 20, "--max-opset", 18
    assert "lower the opset to 18 and raise it to 20" in refusal(*command)


def test_scales_are_folded_before_a_resize_is_raised():
    model = parse(
        """g (float[1, 1, 3, 3] x) => (float[1, 1, ?, ?] y) <float[4] to = {1, 1, 7, 6}> {
        sizes = Shape(x)  from = Cast <to = 1> (sizes)  k = Div(to, from)  y = Resize(x, k) }""",
        10,
    )
    assert_same_results(model, optimise(model, "--opset", 13, "--passes", "none"))


@pytest.mark.parametrize(
    "case",
    [
        single("Mod", Fed(np.float32([5.5, -5.5, 5.5, -4])), [2.0, 2, -2, 2], opset=28),
        single("SpaceToDepth", IMAGE, blocksize=2, mode="CRD", opset=28),
        *(
            single("BitShift", Fed(np.int8([-5, 5, -5, 65])), np.int8([1, 1, 9, 1]), **options)
            for options in ({"direction": way, "opset": 28} for way in ("LEFT", "RIGHT"))
        ),
    ],
)
def test_what_opset_28_changed_runs_as_in_the_runtime(case):
    model, feeds = case
    np.testing.assert_array_equal(evaluate(model, **feeds)[0], run(model, feeds)["y0"], strict=True)


def test_swiglu_is_spelt_out_for_a_runtime_that_lacks_it():
    model, feeds = single("SwiGLU", X, X, alpha=1.5, opset=28)
    a, b = feeds.values()
    expected = a / (1 + np.exp(-1.5 * a)) * b
    np.testing.assert_allclose(evaluate(model, **feeds)[0], expected, 1e-5)
    after = optimise(model, "--target", "onnxruntime")
    assert "SwiGLU" not in operators(after)
    np.testing.assert_allclose(run(after, feeds)["y0"], expected, 1e-5)
