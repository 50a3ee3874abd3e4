"""What the command does with a counterexample: --dump-failed, --inputs, --seed and test-rules."""

from pathlib import Path

import numpy as np
import pytest
from harness import graphir, refusal

RELU6 = "opset 20 graph g(%x: {}[n, 4]) {{ %y = Clip(%x, 0.0, 6.0) return %y }}"
AS_RELU = "rule relu6(x) { match Clip(x, 0, 6) replace Relu(x) }"


def write(name, text):
    Path(name).write_text(text)
    return name


def rules(text):
    return write("some.rules", f"rules 1\n{text}\n")


@pytest.mark.parametrize("element", ["f32", "bf16"])
def test_verify_replays_a_dumped_failure(element):
    model = write("m.gir", RELU6.format(element))
    for run in (1, 2):
        done = graphir(
            "opt", model, "-o", "o.gir", "--rules", rules(AS_RELU), "--dump-failed", "a/b"
        )
        assert "rule relu6 at Clip %y: x = 7 gives 6 against 7" in done.stdout
        folder = Path(f"a/b/relu6-{run}")
        sides = folder / "before.gir", folder / "after.gir"
        replay = graphir("verify", *sides, "--inputs", folder / "inputs.npz", status=1)
        assert "is 6 against 7" in replay.stdout


def test_a_folder_that_cannot_be_made_stops_the_run():
    model = write("m.gir", RELU6.format("f32"))
    message = refusal(
        "opt", model, "-o", "o.gir", "--rules", rules(AS_RELU), "--dump-failed", model
    )
    assert "cannot create a folder in m.gir" in message


def test_verify_hands_over_its_counterexample():
    first = write("a.gir", RELU6.format("f32"))
    second = write("b.gir", RELU6.format("f32").replace("Clip(%x, 0.0, 6.0)", "Relu(%x)"))
    done = graphir("verify", first, second, "--dump-failed", "out", "--seed", 5, status=1)
    assert "counterexample: x = 7 gives 6 against 7" in done.stdout
    assert np.load("out/verify-1/inputs.npz")["x"].tolist() == [[7] * 4]


def test_verify_takes_a_model_that_is_defined_in_more_places():
    text = "opset 20 graph g(%x: f32[4]) {{ %e = Exp(%x) {} return %y }}"
    naive = write("a.gir", text.format("%s = ReduceSum(%e) %y = Div(%e, %s)"))
    stable = write("b.gir", text.format("%y = Softmax(%x)"))
    graphir("verify", naive, stable)
    assert "against nan" in graphir("verify", stable, naive, status=1).stdout


def test_inputs_check_the_whole_model():
    model = write(
        "m.gir", "opset 20 graph g(%x: f32[2], %i: i64[]) { %y = Gather(%x, %i) return %y }"
    )
    np.savez("good.npz", x=np.ones(2, "f"), i=np.int64(1))
    np.savez("bad.npz", x=np.ones(2, "f"), i=np.int64(5))
    graphir("opt", model, "-o", "o.gir", "--inputs", "good.npz")
    assert "cannot check the whole model" in refusal(
        "opt", model, "-o", "o.gir", "--inputs", "bad.npz"
    )
    assert "--check off" in refusal(
        "opt", model, "-o", "o.gir", "--inputs", "good.npz", "--check", "off"
    )


def test_an_unchecked_rewrite_needs_the_flag():
    model = write(
        "m.gir", "opset 20 graph g(%x: f32[2, 2]) { %d = Det(%x) %y = Neg(%d) return %y }"
    )
    arguments = (
        "opt",
        model,
        "-o",
        "o.gir",
        "--rules",
        rules("rule r(x) { match -Det(x) replace Det(x) }"),
    )
    assert "pass --allow-unchecked" in graphir(*arguments).stdout
    assert "Neg" in Path("o.gir").read_text()
    assert "1 unchecked" in graphir(*arguments, "--allow-unchecked").stdout
    assert "Neg" not in Path("o.gir").read_text()


RIGHT = [
    "(x, w: constant, b, k: scalar) { match k * Conv(x, w, b) replace Conv(x, k * w, k * b) }",
    "(x, s, e, a) { match Relu(Slice(x, s, e, a)) replace Slice(Relu(x), s, e, a) }",
    "(x, s) { match Neg(Reshape(x, s)) replace Reshape(Neg(x), s) }",
    "(c, a, b) { match Where(Not(c), a, b) replace Where(c, b, a) }",
    "(x) { match Relu(Transpose(x) {perm = @p}) replace Transpose(Relu(x)) {perm = @p} }",
    "(a, b) { match Neg(Concat(a, b) {axis = @n}) replace Concat(Neg(a), Neg(b)) {axis = @n} }",
    "(x, k: scalar) { match Relu(Max(x, k)) where k < -40 replace Relu(x) }",
    "(x) { match Relu(MaxPool(x) {kernel_shape = [2, 2]}) "
    "replace MaxPool(Relu(x)) {kernel_shape = [2, 2]} }",
    "(q: i8, s, z) { match QuantizeLinear(DequantizeLinear(q, s, z), s, z) replace q }",
    "(x) { match HardSwish(x) replace x * Clip(x + 3, 0, 6) / 6 }",
    "(x) { match Gelu(x) replace com.microsoft.Gelu(x) }",
]
WRONG = [
    "(x) { match Clip(x, 0, 6) replace Relu(x) }",
    "(x, w: constant, b, k: scalar) { match k * Conv(x, w, b) replace Conv(x, k * w, b) }",
    "(x, k: scalar) { match Abs(Max(x, k)) replace Max(x, k) }",
    "(x) { match LeakyRelu(Neg(x)) {alpha = @a} replace LeakyRelu(0 - x) }",
    "(a, b, n: constant) { match (a + b) / n replace a / n + b / n }",
    "(x) { match Squeeze(Unsqueeze(x, i64[1] {0})) replace x }",
]


@pytest.mark.parametrize("rule", RIGHT)
def test_test_rules_finds_inputs_that_fit_a_right_rule(rule):
    assert (
        "rules: 1 passed, 0 wrong, 0 untested"
        in graphir("test-rules", rules("rule r" + rule)).stdout
    )


@pytest.mark.parametrize("rule", WRONG)
def test_test_rules_shows_where_a_rule_is_wrong(rule):
    output = graphir("test-rules", rules("rule r" + rule), status=1).stdout
    assert "failed the numeric check of rule r" in output
    assert "0 passed, 1 wrong" in output


def test_test_rules_says_what_it_could_not_test():
    output = graphir("test-rules", rules("rule r(x) { match -Det(x) replace Det(x) }")).stdout
    assert "Det is not supported" in output
    assert "0 passed, 0 wrong, 1 untested" in output
    assert "some.rules:2" in refusal("test-rules", rules("rule r(x) { match Relu(x) }"))
