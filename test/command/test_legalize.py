"""Target files, each built-in decomposition, parts and extracts, judged by ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import onnx
import probe
import pytest
from circle_conversion import Fed, single, weights
from harness import (
    assert_same_outputs,
    assert_same_results,
    graphir,
    operators,
    optimise,
    optimise_checked,
    parse,
    random_feeds,
    refusal,
    run,
    save,
    with_initializers,
)

X, IMAGE, DEEP = (3, 4, 6), (3, 4, 6, 4), (2, 3, 2, 3, 2, 4)
WHOLE, FLAGS = Fed(np.int32([[7, -7, 0], [-1, 5, 9]])), Fed(np.array([[True, False], [False] * 2]))


def ints(*numbers):
    return np.int64(numbers)


def target_file(legal, **fields):
    if isinstance(legal, str):
        legal = {name: {} for name in legal.split()}
    description = {"version": 1, "name": "npu", "format": "onnx", "operators": legal, **fields}
    Path("npu.json").write_text(json.dumps(description, indent=1))
    return "npu.json"


def without(names, **limits):
    """What ONNX Runtime has but these operators, so that it can judge the result."""
    table = probe.stored("onnxruntime").items()
    return target_file(
        {
            op: [form | limits for form in forms]
            for op, forms in table
            if op not in names.split() and "." not in op
        }
    )


def layer(op, gates, directions=1, **attributes):
    shapes = [(gates * 2, 6), (gates * 2, 2), (gates * 4,)]
    parameters = [weights(directions, *shape) for shape in shapes]
    return single(op, X, *parameters, outputs=2, hidden_size=2, **attributes)


# The node, and the other operators that are taken away to leave one way. The first axis of the
# first input is dynamic, unless the name ends in "!".
CASES = {
    "Abs": (single("Abs", X), ""),
    "Abs by Relu": (single("Abs", X), "Max Min Where"),
    "And": (single("And", FLAGS, FLAGS), ""),
    "ArgMax": (single("ArgMax", WHOLE, axis=1, keepdims=0), ""),
    "ArgMin": (single("ArgMin", Fed(np.float32([[1, 0, 0]] * 2)), axis=1, select_last_index=1), ""),
    "AveragePool": (single("AveragePool", IMAGE, kernel_shape=[3, 2], pads=[1, 0, 2, 1]), ""),
    "Attention": (single("Attention", IMAGE, *[(3, 2, 5, 4)] * 2, is_causal=1, opset=23), "!"),
    "Ceil": (single("Ceil", X), ""),
    "Clip": (single("Clip", X, -1.0, 2.0), "Max"),
    "ConvTranspose": (
        single(
            "ConvTranspose",
            IMAGE,
            weights(4, 3, 3, 2),
            weights(6),
            group=2,
            strides=[2, 3],
            pads=[3, 0, 0, 1],
            output_padding=[1, 0],
            dilations=[1, 2],
        ),
        "",
    ),
    "CumSum": (single("CumSum", X, np.int64(1), exclusive=1), ""),
    "CumSum backwards": (single("CumSum", X, np.int64(-1), reverse=1, exclusive=1), ""),
    "CumSum of a later infinity": (
        single("CumSum", Fed(np.float32([[1, -np.inf]])), np.int64(1)),
        "",
    ),
    "DFT": (single("DFT", (3, 6, 1), onesided=1), ""),
    "DepthToSpace": (single("DepthToSpace", IMAGE, blocksize=2, mode="CRD"), ""),
    "Div": (single("Div", X, weights(6)), ""),
    "Einsum": (single("Einsum", X, (6, 5), equation="bij,jk->kbi"), ""),
    "Elu": (single("Elu", X, alpha=0.7), ""),
    "Expand": (single("Expand", (3, 1, 2), ints(5, 1, 4, 1)), ""),
    "Expand by Gather": (single("Expand", (3, 1, 2), ints(4, 1)), "Mul"),
    "Flatten": (single("Flatten", X, axis=2), ""),
    "GRU": (layer("GRU", 3, 2, direction="bidirectional", linear_before_reset=1), ""),
    "Gather": (single("Gather", X, ints(1, 2, -1, 0).reshape(2, 2), axis=1), ""),
    "GatherElements": (single("GatherElements", X, Fed(ints(1, -1)[None, None]), axis=2), ""),
    "GatherND": (single("GatherND", X, Fed(ints([1, -1], [0, 2]))), ""),
    "Gelu": (single("Gelu", X), "Erf"),
    "Gelu by tanh": (single("Gelu", X, approximate="tanh"), ""),
    "Gemm": (single("Gemm", (3, 4), weights(2, 4), weights(2), transB=1, alpha=2.0, beta=0.5), ""),
    "GreaterOrEqual": (single("GreaterOrEqual", X, (6,)), "LessOrEqual Greater"),
    "GridSample": (single("GridSample", IMAGE, (3, 2, 5, 2)), ""),
    "GroupNormalization": (single("GroupNormalization", X, (4,), (4,), num_groups=2), ""),
    "InstanceNormalization": (single("InstanceNormalization", X, (4,), (4,)), ""),
    "IsInf": (single("IsInf", Fed(np.float32([[1, np.inf], [-np.inf, np.nan]]))), ""),
    "LSTM": (layer("LSTM", 4), ""),
    "LayerNormalization": (single("LayerNormalization", X, (6,), (6,)), "ReduceMean MatMul Gemm"),
    "LeakyRelu": (single("LeakyRelu", X, alpha=1.5), ""),
    "LogSoftmax": (single("LogSoftmax", X, axis=1), ""),
    "LpNormalization": (single("LpNormalization", Fed(np.float64([[3e-100, 4e-100]]))), ""),
    "MatMul": (single("MatMul", X, weights(6, 2)), ""),
    "Max": (single("Max", X, (6,), (4, 1)), "Min"),
    "Min": (single("Min", X, 0.0), "Max Clip"),
    "Mod": (single("Mod", WHOLE, np.int32([3, -4, -2])), ""),
    "Pad": (single("Pad", X, ints(0, 2, -1, 0, 1, 3), 1.5), ""),
    "Pad by reflection": (single("Pad", X, ints(0, 2, 1, 0, 3, 0), mode="reflect"), "Gather"),
    "Pad by edges": (single("Pad", X, ints(2, 2, 0, 1, 1, 0), mode="edge"), ""),
    "Pow": (single("Pow", X, -3.0), ""),
    "Pow of a fraction": (single("Pow", Fed(np.float32([[0, 0.1], [2, 300]])), 0.75), ""),
    "ReduceL2": (single("ReduceL2", Fed(np.float64([[3e100, 4e100]])), ints(1)), ""),
    "ReduceLogSumExp": (single("ReduceLogSumExp", Fed(np.float64([[1e39, 0]])), ints(1)), ""),
    "ReduceMean": (single("ReduceMean", X, ints(0, 2), keepdims=0), ""),
    "ReduceMin": (single("ReduceMin", X, ints(1)), ""),
    "ReduceSum": (single("ReduceSum", X, ints(1, 2), keepdims=0), ""),
    "Resize": (single("Resize", IMAGE, None, None, ints(3, 4, 9, 3), mode="cubic"), "!"),
    "Resize of some axes": (single("Resize", IMAGE, None, np.float32([2]), axes=[2]), ""),
    "STFT": (single("STFT", (2, 20, 1), np.int64(3), weights(8)), ""),
    "RotaryEmbedding": (
        single("RotaryEmbedding", IMAGE, (3, 6, 2), (3, 6, 2), interleaved=1, opset=23),
        "!",
    ),
    "Sigmoid": (single("Sigmoid", X), "Reciprocal"),
    "Slice": (single("Slice", X, ints(-1), ints(0), ints(2), ints(-2)), ""),
    "Softmax": (single("Softmax", X), "Sub"),
    "SpaceToDepth": (single("SpaceToDepth", IMAGE, blocksize=2), ""),
    "Split": (single("Split", (5, 2), outputs=2, num_outputs=2), ""),
    "Tile": (single("Tile", X, ints(2, 1, 3)), ""),
    "Trilu": (single("Trilu", (3, 4), np.int64(1), upper=0), ""),
    "Where": (single("Where", Fed(np.array([True, False, True])), WHOLE, np.int32(4)), "!"),
    "Xor": (single("Xor", FLAGS, FLAGS), ""),
}


@pytest.mark.parametrize("name", CASES)
def test_a_decomposition_gives_the_same(name):
    (model, feeds), others = CASES[name]
    lacked = f"{model.graph.node[0].op_type} {others}"
    if others != "!":
        for value in model.graph.input[: 2 if name in ("And", "GridSample", "Xor") else 1]:
            value.type.tensor_type.shape.dim[0].dim_param = "n"
    after = optimise_checked(model, "--target", without(lacked), "--passes", "legalize")
    assert not set(operators(after)) & set(lacked.split())
    assert_same_outputs(model, after, feeds, 2e-5, 2e-5)


@pytest.mark.parametrize(
    "body",
    [
        "a = Transpose <perm = [5, 3, 1, 4, 2, 0]> (d)",
        "r = ReduceMax <axes = [2]> (d)  a = Sub(d, r)",
        "s = Softmax <axis = 3> (d)  a = Concat <axis = 1> (s, d)",
        "t = Transpose <perm = [0, 1, 2, 3, 5, 4]> (d)  a = MatMul(d, t)",
    ],
)
def test_axes_are_merged_down_to_the_limit(body):
    model = parse(f"""g (float[288] x) => (float[?] y) <int64[1] flat = {{-1}}> {{
        d = Reshape(x, deep)  {body}  y = Reshape(a, flat) }}""")
    with_initializers(model, {"deep": np.int64(DEEP)})
    after = optimise(model, "--target", without("", max_rank=4))
    assert_same_results(model, after, 1e-5)
    values = onnx.shape_inference.infer_shapes(after).graph.value_info
    assert max(len(value.type.tensor_type.shape.dim) for value in values) <= 4


@pytest.mark.parametrize("count", [4, 5, 8, 9, 30])
def test_a_wide_concat_becomes_the_fewest_narrow_ones(count):
    model, feeds = single("Concat", *[(2,)] * count, axis=0)
    after = optimise(model, "--target", target_file({"Concat": {"max_inputs": 3}}))
    assert operators(after) == {"Concat": count // 2}
    assert_same_outputs(model, after, feeds, 0, 0)


def test_a_volume_is_convolved_by_planes_at_any_batch():
    model = parse("g (float[n, 2, 4, 3, 3] x) => (float[n, 3, 3, 2, 2] y) { y = Conv(x, w) }")
    with_initializers(model, {"w": weights(3, 2, 2, 2, 2)})
    legal = {op: {} for op in probe.stored("onnxruntime") if "." not in op}
    after = optimise(model, "--target", target_file(legal | {"Conv": {"max_rank": 4}}))
    assert operators(after)["Conv"] == 2
    assert_same_outputs(model, after, {"x": weights(2, 2, 4, 3, 3)}, 2e-5, 2e-5)


def test_a_window_that_holds_only_padding_averages_to_0():
    model = parse(
        """g (float[1, 1, n] x) => (float[1, 1, m] y) {
        y = AveragePool <kernel_shape = [2], dilations = [2], pads = [1, 1]> (x) }""",
        opset=19,
    )
    after = optimise(model, "--max-opset", 18)
    assert_same_outputs(model, after, {"x": np.float32([[[5]]])}, 0, 0)


def test_the_mean_of_nothing_stays_0():
    model = parse("g (float[2, n] x) => (float[2, 1] y) { y = ReduceMean <axes = [1]> (x) }", 13)
    after = optimise(model, "--target", without("ReduceMean"))
    assert_same_outputs(model, after, {"x": np.zeros((2, 0), np.float32)}, 0, 0)


@pytest.mark.parametrize(
    ("pool", "lacked"),
    [
        ("AveragePool <kernel_shape = [3], strides = [2]>", {"AveragePool": []}),
        (
            "MaxPool <kernel_shape = [2], dilations = [2], pads = [1, 1]>",
            {"MaxPool": [{"attributes": {"pads": [[0, 0], [0] * 4]}}]},
        ),
    ],
)
def test_a_pool_that_would_differ_on_a_short_input_is_refused(pool, lacked):
    model = parse(f"g (float[1, 1, n] x) => (float[1, 1, m] y) {{ y = {pool} (x) }}")
    table = {op: forms for op, forms in (probe.stored("onnxruntime") | lacked).items() if forms}
    command = "opt", save(model), "-o", "o.onnx", "--target", target_file(table)
    assert "npu cannot run the model" in refusal(*command)
    graphir(*command, "--input-shape", "x=1x1x8")


def test_a_nan_coordinate_leaves_the_other_samples():
    model, feeds = single("GridSample", (1, 1, 3, 3), Fed(np.float32([[[[np.nan, 0], [0, 0]]]])))
    (samples,) = run(optimise(model, "--target", without("GridSample")), feeds).values()
    assert samples[0, 0, 0, 1] == feeds["x0"][0, 0, 1, 1]


def test_nan_gives_an_index_that_exists():
    model, feeds = single("ArgMax", Fed(np.float32([np.nan, 1, 2])))
    (index,) = run(optimise(model, "--target", without("ArgMax")), feeds).values()
    assert 0 <= index < 3


def test_a_loop_that_draws_random_numbers_is_not_unrolled():
    model = parse(
        """g (float[2] x) => (float[3, 2] z) <int64 n = {3}, bool t = {1}> {
        z = Loop(n, t) <body = b (int64 i, bool c) => (bool d, float[2] s) {
            d = Identity(c)  s = RandomUniformLike <seed = 1.0> (x) }> }""",
        opset=18,
    )
    assert "needs Loop" in refusal("opt", save(model), "-o", "o.onnx", "--target", without("Loop"))


@pytest.mark.parametrize(
    ("stated", "allowed", "is_legal"),
    [
        ({}, {"strides": [[1, 1]], "kernel_shape": [[3, 3]], "pads": [[0] * 4]}, True),
        ({}, {"strides": [[2, 2]]}, False),
        ({}, {"kernel_shape": [[1, 1]]}, False),
        ({"auto_pad": "SAME_UPPER"}, {"pads": [[0] * 4]}, False),
        ({}, {"gruop": [1]}, False),
    ],
)
def test_an_omitted_attribute_is_held_to_its_limit(stated, allowed, is_legal):
    model, _ = single("Conv", IMAGE, weights(2, 4, 3, 3), **stated)
    target = target_file({"Conv": {"attributes": allowed}})
    graphir("opt", save(model), "-o", "o.onnx", "--target", target, status=0 if is_legal else 2)


@pytest.mark.parametrize("copy", ["Reshape", "Concat", "Transpose", "Mul", "Add"])
def test_an_output_that_is_an_input_needs_no_identity(copy):
    model = parse("g (float[n, 2] x) => (float[n, 2] y) { y = Identity(x) }")
    after = optimise(model, "--target", target_file(copy))
    assert list(operators(after)) == [copy]
    assert_same_outputs(model, after, {"x": weights(3, 2)}, 0, 0)
    command = "opt", save(model), "-o", "o.onnx", "--target", target_file("Relu")
    assert "output y needs Identity" in refusal(*command)


def test_an_old_meaning_is_refused_with_the_opset_that_helps():
    model, _ = single("Softmax", X, opset=11)
    assert "--opset 13" in refusal(
        "opt", save(model), "-o", "o.onnx", "--target", without("Softmax")
    )


def test_a_type_that_is_lacked_is_widened():
    model, feeds = single("Softmax", Fed(np.float16([[1, 2, 3]])))
    after = optimise(model, "--target", target_file({"Softmax": {"types": ["f32"]}, "Cast": {}}))
    assert operators(after) == {"Cast": 2, "Softmax": 1}
    assert_same_outputs(model, after, feeds, 1e-3, 0)


def test_a_target_file_brings_its_rules_and_its_opset():
    Path("own").mkdir()
    Path("own/npu.rules").write_text(
        "rules 1 rule odds(x) { match Exp(x) replace Sigmoid(x) / Sigmoid(-x) }"
    )
    Path(target_file("Div Mul Sigmoid", rules="npu.rules", max_opset=13)).rename("own/npu.json")
    model, feeds = single("Exp", X)
    after = optimise(model, "--target", "own/npu.json")
    assert after.opset_import[0].version == 13
    assert_same_outputs(model, after, feeds, 1e-5, 0)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"// The NPU, rev. B\n{text}\n\n".encode(),
    ],
)
def test_a_target_file_is_read_as_editors_save_it(respell):
    path = Path(target_file("Mul"))
    path.write_bytes(respell(path.read_text()))
    assert operators(optimise(single("Neg", X)[0], "--target", path)) == {"Mul": 1}


def test_a_bad_target_file_is_named_with_the_line():
    command = "opt", save(single("Neg", X)[0]), "-o", "out.onnx", "--target"
    assert "npu.json:7: unknown operator 'relu'" in refusal(*command, target_file("Mul relu"))
    assert "absent.json: " in refusal(*command, "absent.json")


def network():
    model = parse("""g (float[n, 4] x, float[4] z) => (float[n, 4] y, float[4] other) {
        a = Gemm <transB = 1> (x, w)  s = Sin(a)  b = MatMul(s, w)  y = Add(b, a)
        other = Neg(z) }""")
    return with_initializers(model, {"w": weights(4, 4)})


def test_parts_run_in_the_model_and_by_themselves():
    model = network()
    model.ir_version = 7
    after = optimise(model, "--target", target_file("Add MatMul Mul"), "--partition")
    assert [node.op_type for node in after.graph.node] == ["part_0", "Sin", "part_1"]
    assert_same_results(model, after, 1e-6)
    graphir("verify", "in.onnx", "out.onnx")

    feeds = random_feeds(model)
    graphir("extract", "out.onnx", "-o", "first.onnx", "--part", "part_0")
    first = onnx.load("first.onnx")
    onnx.checker.check_model(first, full_check=True)
    assert not first.functions
    results = run(first, feeds)
    np.testing.assert_allclose(results["a"], feeds["x"] @ weights(4, 4).T, 1e-5, 1e-6)
    assert "unknown part 'part_7'" in refusal(
        "extract", "out.onnx", "-o", "bad.onnx", "--part", "part_7"
    )


def test_a_parts_weights_go_to_the_side_file():
    model, feeds = single("MatMul", (2, 64), weights(64, 64))
    expected = run(model, feeds)["y0"]
    onnx.save(model, "in.onnx", save_as_external_data=True, location="in.data")
    graphir("opt", "in.onnx", "-o", "out.onnx", "--target", target_file("MatMul"), "--partition")
    assert Path("out.onnx").stat().st_size < 1000
    np.testing.assert_array_equal(run("out.onnx", feeds)["y0"], expected)


def test_a_head_and_a_tail_make_the_whole():
    model = network()
    graphir("extract", save(model), "-o", "head.onnx", "--to", "s", "--to", "a")
    graphir("extract", "in.onnx", "-o", "tail.onnx", "--from", "s", "--from", "a")
    head, tail = onnx.load("head.onnx"), onnx.load("tail.onnx")
    assert [value.name for value in head.graph.input] == ["x"]
    assert [value.name for value in tail.graph.input] == ["z", "s", "a"]
    feeds = random_feeds(model)
    middle = run(head, {"x": feeds["x"]})
    np.testing.assert_equal(run(tail, {"z": feeds["z"], **middle}), run(model, feeds))


def test_a_piece_of_a_tflite_model_is_one_too():
    graphir("opt", save(network()), "-o", "whole.tflite", "--input-shape", "x=2x4")
    graphir("extract", "whole.tflite", "-o", "piece.tflite", "--to", "y")
    graphir("extract", "in.onnx", "-o", "piece.onnx", "--to", "y")
    graphir("verify", "piece.onnx", "piece.tflite", "--input-shape", "x=2x4")
