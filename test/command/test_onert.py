"""The targets onert and onert-micro. The latter has no package, so the evaluator stands in."""

import numpy as np
import probe
import pytest
import tflite
from circle_conversion import Fed, convert, counts, single, weights
from harness import graphir, parse, random_feeds, refusal, run, save, with_initializers
from onert_judge import run_in_onert
from tflite import ints, normal, table

IMAGE = (1, 4, 5, 6)
LACKED = {
    "Atan": single("Atan", Fed(np.float32([0, 1e-20, -0.3, 1, -7, 1e4, -1e30]))),
    "Ceil": single("Ceil", IMAGE),
    "Clip": single("Clip", IMAGE, -1.0, 1.0),
    "Conv in 3-d": single("Conv", (2, 2, 5, 4, 4), weights(3, 2, 2, 3, 3), pads=[1] * 6),
    "ConvTranspose": single(
        "ConvTranspose", IMAGE, weights(4, 3, 3, 3), weights(6), strides=[2, 2], group=2
    ),
    "CumSum": single("CumSum", IMAGE, np.int64(2), reverse=1),
    "Gather of computed indices": single("Gather", weights(5, 3), Fed(np.int64([[4, -1, 0]]))),
    "GatherND": single("GatherND", (3, 4, 2), Fed(np.int64([[2, -1], [0, 1]]))),
    "HardSwish": single("HardSwish", IMAGE),
    "MatMul of a constant": single("MatMul", weights(2, 3, 4), (2, 4, 5)),
    "MatMul of rank 5": single("MatMul", (2, 2, 2, 3, 4), (2, 1, 2, 4, 5)),
    "Max of rank 5": single("Max", (2, 3, 2, 3, 2), (2, 1, 1, 3, 2)),
    "PRelu": single("PRelu", IMAGE, weights(4, 1, 1)),
    "Pad": single("Pad", IMAGE, np.int64([0, 0, 2, 1, 0, 0, 1, 3]), mode="reflect"),
    "ReduceMin": single("ReduceMin", IMAGE, np.int64([1])),
    "Resize": single("Resize", IMAGE, None, np.float32([1, 1, 2, 2])),
    "Sign": single("Sign", IMAGE),
    "Transpose of bools": single("Transpose", Fed(normal(2, 3) > 0)),
}


def assert_right_in_onert(model, feeds):
    path = convert(model, "--target", "onert", output="out.circle")
    tflite.assert_close(run_in_onert(path, feeds.values()), run(model, feeds).values())


def test_the_table_is_what_onert_has():
    assert probe.probe("onert") == probe.stored("onert")


@pytest.mark.parametrize("name", LACKED)
def test_what_onert_lacks_is_rewritten(name):
    assert_right_in_onert(*LACKED[name])


@pytest.mark.parametrize("name", ["Atan", "Clip", "HardSwish", "PRelu", "Pad", "Resize", "Sign"])
def test_onert_micro_gets_only_its_own_builtins(name):
    model, _ = LACKED[name]
    path = convert(model, "--target", "onert-micro", output="out.circle")
    assert set(counts(path)) <= set(probe.stored("onert-micro"))
    graphir("verify", "in.onnx", path)


@pytest.mark.parametrize("formula", ["Div(x, z)", "Reciprocal(z)", "Pow(z, minus)"])
def test_an_infinity_reaches_its_test(formula):
    model = parse(f"""g (float[3] x, float[3] z) => (float[3] y) <float minus = {{-1}}> {{
        q = {formula}  is = IsInf(q)  y = Where(is, x, q) }}""")
    assert_right_in_onert(model, {"x": np.float32([1, -1, 2]), "z": np.float32([0, 0, 1])})


@pytest.mark.parametrize("condition", [False, True])
def test_control_flow_runs_in_onert(condition):
    model = parse("""g (float[2] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[2] p) { p = HardSwish(x) },
                   else_branch = b () => (float[2] q) { q = Neg(x) }> }""")
    assert_right_in_onert(model, {"x": normal(2), "c": np.array(condition)})


@pytest.mark.parametrize(
    ("name", "operands", "options"),
    [
        ("HARD_SWISH", [], None),
        ("PRELU", [normal(1, 1, 3)], None),
        ("RELU_0_TO_1", [], None),
        ("REDUCE_MIN", [ints(1, 2)], table("ReducerOptions")),
        ("MIRROR_PAD", [ints(0, 0, 1, 2, 2, 0, 0, 0).reshape(4, 2)], table("MirrorPadOptions")),
        (
            "MIRROR_PAD",
            [ints(0, 0, 1, 2, 2, 0, 0, 0).reshape(4, 2)],
            table("MirrorPadOptions", mode=1),
        ),
        ("RESIZE_NEAREST_NEIGHBOR", [ints(7, 3)], table("ResizeNearestNeighborOptions")),
        (
            "RESIZE_NEAREST_NEIGHBOR",
            [ints(7, 9)],
            table("ResizeNearestNeighborOptions", alignCorners=True),
        ),
    ],
)
def test_a_tflite_file_is_legalised_too(name, operands, options):
    model, main = tflite.start()
    inputs = [main.input(normal(2, 4, 5, 3)), *map(main.constant, operands)]
    main.returns(main.op(name, inputs, [main.tensor()], options))
    expected = tflite.run_in_litert(tflite.save(model), main.feeds)
    main.table.tensors[-1].shape = list(expected[0].shape)
    graphir("opt", tflite.save(model), "-o", "out.circle", "--target", "onert")
    tflite.assert_close(run_in_onert("out.circle", main.feeds), expected)


@pytest.mark.parametrize("shape", [(3, 8), (2, 3, 8), (2, 1, 2, 3, 8)])
def test_an_rms_formula_becomes_the_builtin_where_the_runtime_has_it(shape):
    model = parse(f"""g (float{list(shape)} x) => (float{list(shape)} y) <float e = {{1e-6}}> {{
        square = Mul(x, x)  mean = ReduceMean <axes = [-1]> (square)  sum = Add(mean, e)
        root = Sqrt(sum)  unit = Div(x, root)  y = Mul(unit, w) }}""")
    with_initializers(model, {"w": normal(8)})
    assert_right_in_onert(model, random_feeds(model))
    assert counts("out.circle")["RMS_NORM"] == 1
    assert "RMS_NORM" not in counts(convert(model, "--target", "onert-micro", output="out.circle"))


@pytest.mark.parametrize(
    ("direction", "index", "num_grus"),
    [("forward", -1, 1), ("forward", 4, 1), ("reverse", 0, 1), ("forward", 3, 0)],
)
def test_the_last_step_of_a_gru_is_its_builtin(direction, index, num_grus):
    model = parse(f"""g (float[1, 5, 3] x) => (float[1, 2] y)
        <int64[1] one = {{1}}, int64 i = {{{index}}}> {{
        t = Transpose <perm = [1, 0, 2]> (x)
        all = GRU <hidden_size = 2, linear_before_reset = 1, direction = "{direction}"> (t, w, r)
        s = Squeeze(all, one)  u = Transpose <perm = [1, 0, 2]> (s)
        y = Gather <axis = 1> (u, i) }}""")
    with_initializers(model, {"w": normal(1, 6, 3), "r": normal(1, 6, 2)})
    path = convert(model, "--target", "onert-micro", output="out.circle")
    assert counts(path)["GRU"] == num_grus
    graphir("verify", "in.onnx", path)
    assert_right_in_onert(model, random_feeds(model))


def test_what_has_no_other_form_is_refused_and_the_default_notes_it():
    model, _ = single("TopK", (2, 5), np.int64([2]), outputs=2)
    command = "opt", save(model), "-o", "out.circle"
    assert "TOPK_V2, which onert-micro lacks" in refusal(*command, "--target", "onert-micro")
    summary = graphir(*command).stdout
    assert "1 TOPK_V2 site would not run in onert-micro: pass --target onert-micro" in summary
    assert "TOPK_V2 site would not run in onert:" not in summary
