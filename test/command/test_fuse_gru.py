"""fuse-gru on generated spellings, judged by ONNX Runtime with graphir's own check off."""

import contextlib
import dataclasses
import random

import numpy as np
import onnx
import pytest
from gru_spellings import Spelling
from harness import (
    assert_same_results,
    operators,
    optimise,
    parse,
    random_feeds,
    read_report,
    run,
    with_initializers,
)
from onnx import helper, numpy_helper

# Float32 rounding over a few steps, and the runtime's own approximations of the gates.
TOLERANCE = 1e-5
FUSE = ("--passes", "fuse-gru,dce")
# The pass must do as well on a graph that was tidied first.
PIPELINES = [FUSE, (), ("--passes", "simplify,fuse-gru,dce")]
LOOPS = ["for", "while", "scan"]
RIVALS = {
    "Add": "Sub",
    "Sub": "Add",
    "Mul": "Add",
    "Neg": "Abs",
    "Sigmoid": "Tanh",
    "Tanh": "Sigmoid",
    "Less": "Greater",
    "Greater": "Less",
}


def assert_fused(model, layers=1):
    counts = operators(model)
    assert counts["GRU"] == layers
    assert not counts.keys() & {"Sigmoid", "Tanh", "Loop", "Scan", "MatMul", "Gemm"}


def report_of(model, *arguments):
    optimise(model, "--passes", "fuse-gru", "--report", "report.json", *arguments)
    return read_report()["passes"][0]


@pytest.mark.parametrize("seed", range(120))
def test_any_spelling_is_fused(seed):
    spelling = Spelling.random(seed)
    before = spelling.model()
    after = optimise(before, "--check", "off", *PIPELINES[seed % 3])
    print(spelling)
    assert_fused(after, spelling.layers)
    assert_same_results(before, after, TOLERANCE)


@pytest.mark.parametrize("seed", range(150, 180))
def test_each_fusion_passes_the_numeric_check(seed):
    spelling = Spelling.random(seed)
    checks = report_of(spelling.model())["checks"]
    rewrites = spelling.layers if spelling.driver == "unrolled" else 1
    assert (checks["passed"], checks["failed"], checks["unchecked"]) == (rewrites, 0, 0), spelling


def mutate(model, rng):
    """Changes one operator, operand, attribute or whole number, as a slip of the pen might."""
    graphs = [model.graph, *(a.g for n in model.graph.node for a in n.attribute if a.HasField("g"))]
    graph = rng.choice(graphs)
    # A slip may make a loop endless.
    model.graph.initializer.append(numpy_helper.from_array(np.int64(20), "limit"))
    for loop in (node for node in model.graph.node if node.op_type == "Loop"):
        loop.input[0] = loop.input[0] or "limit"
    position = rng.randrange(len(graph.node))
    node = graph.node[position]
    numbers = [a for a in node.attribute if a.type == a.INT]
    lists = [t for t in model.graph.initializer if t.name in node.input and len(t.raw_data) <= 8]
    kind = rng.randrange(4)
    if kind == 0 and node.op_type in RIVALS:
        node.op_type = RIVALS[node.op_type]
    elif kind == 1 and numbers:
        rng.choice(numbers).i ^= 1
    elif kind == 2 and lists:
        old = rng.choice(lists)
        data = np.array(numpy_helper.to_array(old))
        data[...] = data + rng.choice([-1, 1])
        model.graph.initializer.append(numpy_helper.from_array(data, "changed"))
        node.input[list(node.input).index(old.name)] = "changed"
    elif node.input:
        near = [name for other in graph.node[:position][-8:] for name in other.output]
        node.input[rng.randrange(len(node.input))] = rng.choice([*near, *node.input])


@pytest.mark.parametrize("seed", range(100))
def test_a_slip_is_kept_without_the_help_of_the_check(seed):
    rng = random.Random(seed)
    while True:
        before = Spelling.random(rng.random()).model()
        mutate(before, rng)
        # Many slips leave a model that is not valid.
        with contextlib.suppress(Exception):
            onnx.checker.check_model(before, full_check=True)
            run(before, random_feeds(before))
            break
    after = optimise(before, "--check", "off", "--explain", *FUSE)
    assert_same_results(before, after, TOLERANCE)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("driver", ["for", "while"])
def test_an_empty_sequence_gives_the_initial_state(driver, reverse):
    before = Spelling(driver, steps="steps", reverse=reverse, layers=2).model()
    after = optimise(before, "--check", "off", *FUSE)
    assert_fused(after, layers=2)
    feeds = random_feeds(before, x=np.zeros((2, 0, 3), np.float32))
    first, second, every = run(after, feeds).values()
    np.testing.assert_array_equal(first, feeds["h0"], strict=True)
    np.testing.assert_array_equal(second, feeds["h1"], strict=True)
    assert every.shape == (2, 0, 5)


def test_appending_no_step_to_a_list_does_not_end_the_process():
    after = optimise(Spelling("for", steps="steps", joining="appended").model(), *FUSE)
    assert_fused(after)
    assert operators(after)["Pad"] == 1
    feeds = random_feeds(after, x=np.zeros((2, 0, 3), np.float32))
    assert [value.shape for value in run(after, feeds).values()] == [(2, 5), (2, 0, 5)]


def test_a_first_state_that_only_a_trip_would_broadcast_stays():
    before = Spelling("for", steps="steps", state="one_row", outputs="last").model()
    (refusal,) = report_of(before)["refusals"]
    assert "as its loop may make no trip" in refusal["reason"]
    feeds = random_feeds(before, x=np.zeros((2, 0, 3), np.float32))
    (last,) = run(optimise(before, *FUSE), feeds).values()
    np.testing.assert_array_equal(last, feeds["h0"], strict=True)


def with_second_input(model, shape, position):
    model.graph.input.insert(position, helper.make_tensor_value_info("w", 1, shape))
    return model


def only(graph, kind):
    (node,) = (node for node in graph.node if node.op_type == kind)
    return node


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("name", ["steps", "?"])
@pytest.mark.parametrize("counted", ["x", "w"])
def test_two_lengths_of_one_name_may_differ(counted, name, position):
    before = Spelling("for", steps=name, outputs="last").model()
    with_second_input(before, [2, name], position)
    only(before.graph, "Shape").input[0] = counted
    after = optimise(before, *PIPELINES[position])
    assert operators(after)["GRU"] == (counted == "x")
    assert after.graph.input == before.graph.input
    x = np.random.default_rng(0).random((2, 5, 3), np.float32)
    assert_same_results(before, after, TOLERANCE, x=x, w=np.zeros((2, 2), np.float32))


def test_a_count_that_may_stop_short_is_blamed():
    model = Spelling("for", steps="steps", outputs="last").model()
    loop = only(model.graph, "Loop")
    least = helper.make_node("Min", [loop.input[0], "three"], ["least"])
    loop.input[0] = "least"
    model.graph.initializer.append(numpy_helper.from_array(np.int64(3), "three"))
    model.graph.node.insert(list(model.graph.node).index(loop), least)
    (refusal,) = report_of(model)["refusals"]
    assert refusal["reason"].startswith("needs a trip count")


@pytest.mark.parametrize(
    ("steps", "cap", "fused"),
    [("steps", 2**24, 0), ("steps", 10**9, 0), ("steps", 2**31 - 1, 1), (4, 2**24, 1)],
)
def test_a_cap_on_the_trips_counts_if_a_sequence_can_reach_it(steps, cap, fused):
    model = Spelling("while", steps=steps, outputs="last").model()
    only(model.graph, "Loop").input[0] = "cap"
    model.graph.initializer.append(numpy_helper.from_array(np.int64(cap), "cap"))
    assert operators(optimise(model, *FUSE))["GRU"] == fused


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("steps", [4, "steps"])
def test_a_loop_may_read_a_list_of_slices(steps, reverse):
    before = Spelling("for", steps=steps, reverse=reverse).model()
    split = helper.make_node("SplitToSequence", ["x"], ["slices"], axis=1, keepdims=0)
    before.graph.node.insert(0, split)
    read = only(only(before.graph, "Loop").attribute[0].g, "Gather")
    read.CopyFrom(helper.make_node("SequenceAt", ["slices", read.input[1]], read.output))
    assert report_of(before)["checks"]["passed"] == 1
    after = optimise(before, *FUSE)
    assert_fused(after)
    assert_same_results(before, after, TOLERANCE)


@pytest.mark.parametrize("seed", range(12))
def test_an_empty_batch_gives_empty_states(seed):
    # With time second, the runtime's own Scan cannot take an empty batch.
    spelling = dataclasses.replace(
        Spelling.random(seed),
        batch="batch",
        state="input",
        weights="packed",
        parts="split",
        time_axis=0,
    )
    before = spelling.model()
    after = optimise(before)
    assert_fused(after, spelling.layers)
    assert_same_results(before, after, TOLERANCE)
    x = np.zeros((4, 0, 3), np.float32)
    states = {f"h{layer}": np.zeros((0, 5), np.float32) for layer in range(spelling.layers)}
    assert_same_results(before, after, x=x, **states)


@pytest.mark.parametrize("opset", [9, 10, 11])
def test_an_empty_batch_at_an_old_opset(opset):
    before = parse(
        """g (float[n, 3] x, float[n, 2] h) => (float[n, 2] y) {
            a = MatMul(x, w) ar, az, an = Split <axis = 1> (a)
            c = MatMul(h, u) cr, cz, cn = Split <axis = 1> (c)
            sr = Add(ar, cr) r = Sigmoid(sr) sz = Add(az, cz) z = Sigmoid(sz)
            reset = Mul(r, cn) sn = Add(an, reset) n = Tanh(sn)
            gap = Sub(h, n) kept = Mul(z, gap) y = Add(n, kept)
        }""",
        opset,
    )
    rng = np.random.default_rng(0)
    with_initializers(before, {"w": rng.random((3, 6), "f4"), "u": rng.random((2, 6), "f4")})
    after = optimise(before)
    assert_fused(after)
    assert_same_results(before, after, TOLERANCE)
    assert_same_results(before, after, x=np.zeros((0, 3), "f4"), h=np.zeros((0, 2), "f4"))


@pytest.mark.parametrize(("batch", "pads"), [(2, 0), ("batch", 2)])
def test_only_a_dynamic_batch_is_guarded(batch, pads):
    assert operators(optimise(Spelling(batch=batch, state="input").model()))["Pad"] == pads


@pytest.mark.parametrize("driver", ["unrolled", *LOOPS])
@pytest.mark.parametrize("sizes", [{"steps": 1}, {"hidden": 1, "features": 1, "batch": 1}])
def test_sizes_of_one(driver, sizes):
    before = Spelling(driver, **sizes).model()
    after = optimise(before, "--check", "off", *FUSE)
    assert_fused(after)
    assert_same_results(before, after, TOLERANCE)


@pytest.mark.parametrize("rows", [(1, 3), (3, 1), (3, 3)])
def test_batches_that_may_differ_are_broadcast(rows):
    before = Spelling(batch="batch").model()
    before.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "other"
    after = optimise(before, "--check", "off", *FUSE)
    assert_fused(after)
    rng = np.random.default_rng(0)
    x, h = (rng.random(shape, np.float32) for shape in [(rows[0], 4, 3), (rows[1], 5)])
    assert_same_results(before, after, TOLERANCE, x=x, h0=h)


def test_float16_is_fused():
    before = Spelling(dtype=np.float16).model()
    after = optimise(before, *FUSE)
    assert_fused(after)
    # States are below 4, where a float16's last place is 2e-3.
    assert_same_results(before, after, 4e-3)


def test_float64_stays_as_the_runtime_has_no_kernel():
    report = report_of(Spelling(dtype=np.float64).model())
    assert not report["changed"]
    assert "needs a kernel for f64" in report["refusals"][0]["reason"]


def test_a_thousand_steps():
    before = Spelling(steps=1000, outputs="all", layers=2, state="folded").model()
    after = optimise(before, "--check", "off", *FUSE)
    assert operators(after) == {"Transpose": 2, "GRU": 2, "Squeeze": 2}
    assert_same_results(before, after, TOLERANCE)
