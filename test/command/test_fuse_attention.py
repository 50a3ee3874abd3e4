"""fuse-attention against ONNX Runtime, at batch 3 with padding and rows that are masked whole."""

import json
from functools import partial
from pathlib import Path

import attention_spellings as spell
import numpy as np
import onnx
import pytest
from attention_spellings import HEADS, HIDDEN, KEYS, WIDTH, Net
from harness import (
    assert_same_results,
    graphir,
    operators,
    optimise,
    report_of_pass,
    run,
    save,
)
from onnx import helper

MULTI_HEAD = "com.microsoft.MultiHeadAttention"
FLAGS = {"Attention": ("--opset", 23), MULTI_HEAD: ("--target", "onnxruntime")}
each_operator = pytest.mark.parametrize("op", FLAGS, ids=["standard", "runtime"])

# Results are below 1, after sums of a few roundings of 6e-8 or of 5e-4.
TOLERANCE = {"float32": 1e-5, "float16": 5e-3}


def report():
    return report_of_pass("fuse-attention")


def fuse(net, op, count=1):
    """The operators that are left, once the result is seen to be right and to be checked."""
    before = net.model()
    after = optimise(before, *FLAGS[op], "--report", "report.json")
    left = operators(after)
    assert (left[op], left["Softmax"]) == (count, 0), report()["refusals"]
    assert report()["checks"]["passed"] >= count
    assert not report()["checks"]["unchecked"]
    assert_same_results(before, after, TOLERANCE[net.dtype.name], **net.feeds)
    return left


def assert_left_as_slower(net, op, cause, *flags, remedy=False):
    after = optimise(net.model(), *FLAGS[op], *flags, "--report", "report.json")
    assert operators(after)["Softmax"] == 1
    reasons = json.dumps(report()["refusals"])
    assert "would be slower" in reasons
    assert cause in reasons
    assert ("--opset 23" in reasons) == remedy


@pytest.mark.parametrize(
    ("mask", "op"),
    [(mask, op) for mask in spell.MASKS for op in FLAGS if (mask, op) != ("several", MULTI_HEAD)],
)
def test_masks(mask, op):
    assert fuse(spell.plain(spell.MASKS[mask]), op)["Transpose"] == 0


@each_operator
@pytest.mark.parametrize(
    "build",
    [
        *(
            partial(spell.plain, spell.MASKS[mask], dtype=np.float16)
            for mask in ("none", "added lowest", "key padding", "keys filled with -1e4")
        ),
        partial(spell.sdpa, dtype=np.float16),
        spell.softmax_in_float32,
    ],
)
def test_float16(build, op):
    fuse(build(), op)


@each_operator
@pytest.mark.parametrize(
    ("build", "others"),
    [
        (spell.plain, ""),
        (spell.einsum, ""),
        (spell.packed, "Split"),
        (partial(spell.packed, "hdt"), "Reshape Gather"),
        (partial(spell.packed, "htd"), "Reshape Gather"),
        (spell.sdpa, "Where IsNaN MatMul Expand Shape Gather Concat"),
        (spell.folded, "Where Mul Expand Shape Gather Concat"),
        (spell.cached, "Where Mul Expand Shape Gather Add Concat"),
    ],
)
def test_layouts_are_absorbed(build, others, op):
    assert set(fuse(build(), op)) <= {op, *others.split()}


@each_operator
@pytest.mark.parametrize(
    "build",
    [
        partial(spell.positions_first, batch_first=True),
        partial(spell.windows, batch=1),
        spell.channels_first,
        partial(spell.operands, ["queries", WIDTH], [WIDTH, "keys"], ["keys", 2]),
        partial(spell.operands, ["batch", 2, 1, WIDTH], ["batch", 2, WIDTH, 7], ["batch", 2, 7, 9]),
        partial(spell.operands, [1, 2, 5, WIDTH], ["batch", 2, WIDTH, 7], ["batch", 2, 7, WIDTH]),
        partial(spell.operands, ["batch", 5, WIDTH], [("n", 1), WIDTH, 7], [("n", 1), 7, WIDTH]),
        partial(spell.operands, [("n", 1), 5, WIDTH], ["batch", WIDTH, 7], ["batch", 7, WIDTH]),
        partial(
            spell.operands,
            ["batch", "past", 2, "queries", WIDTH],
            ["batch", "past", 2, WIDTH, "keys"],
            ["batch", "past", 2, "keys", WIDTH],
        ),
    ],
)
def test_other_layouts(build, op):
    fuse(build(), op)


@pytest.mark.parametrize("seed", range(12))
def test_random_layouts(seed):
    if seed % 2:
        fuse(spell.shuffled(seed, biased="qk"), MULTI_HEAD)
    else:
        fuse(spell.shuffled(seed), "Attention")


@each_operator
def test_positions_before_the_batch_stay(op):
    assert_left_as_slower(spell.positions_first(), op, "positions before the batch")


@pytest.mark.parametrize(
    "build",
    [
        spell.windows,
        partial(spell.plain, spell.several),
        partial(spell.plain, lambda net, s: net.Add(s, net.input("batch", HEADS, 1, "keys"))),
    ],
)
def test_mask_for_every_batch_and_head_needs_the_standard_operator(build):
    assert_left_as_slower(build(), MULTI_HEAD, "every batch and head", remedy=True)
    fuse(build(), "Attention")


@pytest.mark.parametrize("flags", [(), ("--opset", 23)])
def test_no_opset_helps_the_runtime_with_windows_in_float16(flags):
    net = spell.windows(dtype=np.float16)
    assert_left_as_slower(net, MULTI_HEAD, "every batch and head", *flags)


@pytest.mark.parametrize("build", [spell.grouped, spell.cached])
def test_grouped_heads_in_float16_get_the_standard_operator(build):
    net = build(2, dtype=np.float16)
    assert_left_as_slower(net, MULTI_HEAD, "grouped", remedy=True)
    after = optimise(net.model(), *FLAGS[MULTI_HEAD], "--opset", 23)
    attention = next(node for node in after.graph.node if node.op_type == "Attention")
    types = {value.name: value.type.tensor_type.elem_type for value in after.graph.value_info}
    assert types[attention.output[0]] == onnx.TensorProto.FLOAT
    assert_same_results(net.model(), after, TOLERANCE["float16"], **net.feeds)


@each_operator
def test_one_similarity_serves_two_attentions(op):
    assert fuse(spell.bidirectional(), op, count=2) == {op: 2}


@pytest.mark.parametrize("heads", [1, 2])
@pytest.mark.parametrize("build", [spell.grouped, spell.cached])
def test_grouped_heads_need_the_standard_operator(build, heads):
    assert_left_as_slower(build(heads), MULTI_HEAD, "grouped", remedy=True)
    # The cached mask's length is a symbol of its own, so it may be 1.
    expansion = {"Expand", "Shape", "Gather", "Add", "Concat"} if build is spell.cached else set()
    assert set(fuse(build(heads), "Attention")) <= {"Attention", "Where", "Mul", *expansion}


@each_operator
def test_empty_past(op):
    net = spell.cached()
    for name, data in net.feeds.items():
        if data.ndim == 4:
            net.feeds[name] = data[..., spell.PAST :] if data.dtype == bool else data[:, :, :0]
    fuse(net, op)


@each_operator
@pytest.mark.parametrize("width", [WIDTH, 2])
def test_past_of_cross_attention_that_is_no_output(width, op):
    net = Net()
    k, v = (
        net.Concat(net.input("batch", HEADS, "past", n), net.by_head("keys", width=n), axis=2)
        for n in (WIDTH, width)
    )
    left = fuse(net.output(net.attend(net.scores(net.by_head("queries"), k), v)), op)
    assert left == {op: 1} or (op == MULTI_HEAD and width != WIDTH)


@each_operator
def test_site_in_a_branch(op):
    net = Net()
    q, k, v = net.by_head("queries"), net.by_head("keys"), net.by_head("keys")
    mask = net.Where(net.visible(), 0.0, net.lowest)
    branches = {}
    for name, sign in (("then_branch", 1.0), ("else_branch", -1.0)):
        first = len(net.nodes)
        net.output(net.attend(net.Add(net.scores(net.Mul(q, sign), k), mask), v))
        branches[name] = helper.make_graph(net.nodes[first:], name, [], [net.outputs.pop()])
        del net.nodes[first:]
    fuse(net.output(net.If(net.input(data=np.array(False)), **branches)), op, count=2)


@each_operator
def test_mask_that_is_cut_to_the_presents(op):
    net = Net()
    k, v = (
        net.Concat(net.input("batch", HEADS, "past", WIDTH), net.by_head("queries"), axis=2)
        for _ in "kv"
    )
    mask = net.Slice(net.input("batch", 1, "queries", 20), [0], net.Shape(k, start=2, end=3), [3])
    y = net.attend(net.Add(net.scores(net.by_head("queries"), k), mask), v)
    fuse(net.output(y).output(k, 4).output(v, 4), op)


def masked(mask, mask_sizes, batch="batch", sizes=(3,), past=False):
    """`batch` names the axes before the heads, which have `sizes` in the run."""
    net = Net()

    def operand(length):
        data = net.random(*sizes, HEADS, length, WIDTH)
        return net.input(*batch.split(), HEADS, length, WIDTH, data=data)

    q, k, v = (operand("queries") for _ in "qkv")
    if past:
        k, v = (net.Concat(operand("past"), x, axis=2) for x in (k, v))
    rank = len(sizes) + 3
    scores = net.MatMul(q, net.Transpose(k, perm=[*range(rank - 2), rank - 1, rank - 2]))
    scores = net.Add(scores, net.input(*mask, data=net.random(*mask_sizes)))
    return net.output(net.MatMul(net.Softmax(scores), v), rank)


@each_operator
@pytest.mark.parametrize("past", [False, True])
def test_one_sample_under_several_masks(past, op):
    keys = "total" if past else "queries"
    fuse(masked(["masks", 1, 1, keys], [3, 1, 1, keys], sizes=[1], past=past), op)


@each_operator
@pytest.mark.parametrize("past", [False, True])
def test_mask_whose_keys_turn_out_to_be_one(past, op):
    fuse(masked(["batch", 1, "queries", "n"], ["batch", 1, "queries", 1], past=past), op)


@each_operator
def test_pasts_of_two_lengths_are_appended_first(op):
    net = Net()
    k, v = (
        net.Concat(net.input(2, HEADS, n, WIDTH), net.input(2, HEADS, 5 - n, WIDTH), axis=2)
        for n in (2, 3)
    )
    y = net.attend(net.scores(net.input(2, HEADS, 3, WIDTH), k), v)
    assert fuse(net.output(y), op)["Concat"] == 2


@each_operator
@pytest.mark.parametrize(
    "build",
    [
        partial(spell.operands, ["batch", ("n", 1), 5, 4], ["batch", 2, 4, 7], ["batch", 2, 7, 4]),
        partial(spell.operands, [3, ("n", 2), 5, 4], [3, ("n", 2), 4, 7], [3, ("m", 1), 7, 4]),
        partial(masked, ["m", 1, 1, "queries"], [2, 1, 1, "queries"], "batch windows", [3, 1]),
        partial(masked, [3, 1, 1, "queries"], [3, 1, 1, "queries"], sizes=[1]),
    ],
)
def test_outer_axes_may_be_broadcast_in_the_run(build, op):
    net = build()
    before = net.model()
    after = optimise(before, *FLAGS[op], "--check", "off")
    assert_same_results(before, after, TOLERANCE["float32"], **net.feeds)


@pytest.mark.parametrize("length", ["queries", 1])
@pytest.mark.parametrize("biased", ["qkv", "qv"])
def test_biases_go_into_the_runtimes_operator(biased, length):
    assert fuse(spell.projected(biased, length), MULTI_HEAD) == {"MatMul": 3, MULTI_HEAD: 1}


def test_mask_that_hides_nothing_is_dropped():
    net = Net()
    q, k, v = net.by_head("queries"), net.by_head("keys"), net.by_head("keys")
    visible = net.Expand(True, net.Concat(net.Shape(q, end=1), [1, 1, 1], axis=0))
    y = net.attend(net.Add(net.scores(q, k), net.Where(visible, 0.0, -np.inf)), v)
    assert fuse(net.output(y), "Attention") == {"Attention": 1}


def test_softmax_that_flattens():
    fuse(spell.plain(spell.key_padding, opset=11), MULTI_HEAD)


@pytest.mark.parametrize(("dtype", "op"), [(np.float32, "Attention"), (np.float16, MULTI_HEAD)])
def test_runtime_gets_its_faster_kernel(dtype, op):
    model = spell.plain(dtype=dtype, opset=23).model()
    assert operators(optimise(model, "--target", "onnxruntime")) == {op: 1}


@pytest.mark.parametrize("target", ["onnx", "onnxruntime"])
def test_operator_of_the_model_absorbs_its_layouts(target):
    net = Net(opset=23)
    k, v = (net.repeat(net.by_head("keys", 2), 2) for _ in "kv")
    y = net.Attention(net.by_head("queries"), k, v, net.visible(), is_causal=1)
    before = net.output(net.merge_heads(y)).model()
    after = optimise(before, "--target", target)
    assert operators(after) == {"Attention": 1}
    assert_same_results(before, after, TOLERANCE["float32"], **net.feeds)


def test_rotary_embedding_is_looked_through():
    net = Net(opset=23)
    cos, sin = (net.input("batch", "queries", WIDTH // 2) for _ in "cs")
    q, k = (net.RotaryEmbedding(net.by_head("queries", heads), cos, sin) for heads in (HEADS, 2))
    v = net.repeat(net.by_head("queries", 2), 2)
    net.output(net.attend(net.scores(q, net.repeat(k, 2)), v))
    assert fuse(net, "Attention") == {"Attention": 1, "RotaryEmbedding": 2}


def weights_are_an_output():
    net = Net()
    weights = net.Softmax(net.scores(net.by_head("queries"), net.by_head("keys")))
    return net.output(net.MatMul(weights, net.by_head("keys")), 4).output(weights, 4)


def with_weights(change, axis=-1):
    net = Net()
    q, k, v = (net.by_head("keys") for _ in "qkv")
    return net.output(net.MatMul(change(net, net.Softmax(net.scores(q, k), axis=axis)), v), 4)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (weights_are_an_output, "the scores or the weights have another use"),
        (partial(with_weights, lambda net, w: w, axis=2), "a Softmax over the keys"),
        (partial(with_weights, lambda net, w: net.Mul(w, net.input(HEADS, 1, 1))), "found Mul"),
        (
            partial(spell.plain, lambda net, s: net.Tanh(s)),
            "that the rule looks through, found Tanh",
        ),
        (partial(spell.plain, spell.filled(-3.0)), "a Where that fills in minus infinity"),
        (partial(spell.plain, spell.filled(-1e4)), "a Where that fills in minus infinity"),
        (partial(spell.plain, spell.filled(-1e30)), "a Where that fills in minus infinity"),
        (partial(spell.plain, lambda net, s: net.Max(s, -0.5)), "a lower bound on the scores"),
        (partial(spell.plain, lambda net, s: net.Add(s, net.Abs(s))), "not computed from"),
        (partial(spell.plain, dtype=np.float64), "float32 or a narrower float"),
        (
            partial(spell.plain, lambda net, s: net.Cast(net.Cast(s, to=10), to=1)),
            "the rounding to a narrower type",
        ),
        (partial(spell.plain, spell.filled(None), dtype=np.float16), "or the lowest float32"),
    ],
)
def test_site_that_is_left_is_explained(build, reason):
    source = save(build().model())
    result = graphir("opt", source, "-o", "out.onnx", "--opset", 23, "--check", "off", "--explain")
    assert reason in result.stdout + result.stderr
    assert result.stdout.count("near miss: attention") <= 1
    assert b"Softmax" in Path("out.onnx").read_bytes()


def test_report_names_the_flags_and_no_other_product():
    source = save(spell.projected().model())
    result = graphir("opt", source, "-o", "out.onnx", "--explain")
    text = result.stdout + result.stderr
    assert "1 attention site needs opset 23: pass --opset 23 or --target onnxruntime" in text
    assert "near miss: attention" not in text


def test_evaluator_agrees_with_the_runtimes_kernel():
    net = Net()
    x = [net.input("batch", "queries", HIDDEN) for _ in "qkv"]
    pasts = [net.input("batch", HEADS, "past", WIDTH) for _ in "kv"]
    mask = net.input(1, HEADS, "queries", KEYS)
    results = net.MultiHeadAttention(
        *x, net.random(3 * HIDDEN), "", mask, *pasts, outputs=3, num_heads=HEADS
    )
    net.nodes[-1].domain = "com.microsoft"
    model = net.output(results[0]).output(results[1], 4).output(results[2], 4).model()
    model.opset_import.add(domain="com.microsoft", version=1)
    np.savez("in.npz", **net.feeds)
    graphir("run", save(model), "--inputs", "in.npz", "-o", "out.npz")
    with np.load("out.npz") as outputs:
        for name, expected in run(model, net.feeds).items():
            np.testing.assert_allclose(outputs[name], expected, atol=TOLERANCE["float32"])
