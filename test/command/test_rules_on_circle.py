"""Rule files on TFLite models, judged by LiteRT."""

from pathlib import Path

import numpy as np
import pytest
import tflite
from harness import graphir, parse, read_report, save, with_initializers

CONSTANTS = {"zero": np.float32(0), "six": np.float32(6), "last": np.array([-1])}


def apply(nodes, rule, rank=3):
    """The operators that are left, and the notes."""
    text = f"g (float[2, 3, 4] x) => (float[{', '.join('?' * rank)}] y) {{ {nodes} }}"
    arrays = {name: array for name, array in CONSTANTS.items() if name in nodes}
    graphir("opt", save(with_initializers(parse(text, 18), arrays)), "-o", "in.tflite")
    Path("my.rules").write_text(f"rules 1 rule r{rule}")
    flags = "--rules", "my.rules", "--passes", "rules,dce", "--report", "report.json"
    printed = graphir("opt", "in.tflite", "-o", "out.tflite", *flags).stdout
    feeds = [np.random.default_rng(0).uniform(-3, 9, (2, 3, 4)).astype("f")]
    before, after = (tflite.run_in_litert(f"{name}.tflite", feeds) for name in ("in", "out"))
    tflite.assert_close(after, before)
    names = read_report()["after"]["operators"]
    return " ".join(name.removeprefix("circle.") for name in names), printed


@pytest.mark.parametrize(
    ("nodes", "rule", "left"),
    [
        (
            "y = Abs(x)",
            "(x) { match Abs(x) replace circle.MAXIMUM(x, circle.NEG(x)) }",
            "MAXIMUM NEG",
        ),
        (
            "y = Abs(x)",
            "(x) { match Abs(x) replace circle.SQRT(circle.SQUARE(x)) }",
            "SQRT SQUARE",
        ),
        (
            "y = Clip(x, zero, six)",
            "(x, hi: scalar) { match Clip(x, 0, hi) replace Min(Max(x, 0), hi) }",
            "MAXIMUM MINIMUM",
        ),
        (
            "e = Exp(x) s = ReduceSum(e, last) y = Div(e, s)",
            """(x) { match Exp(x) / reduce(ReduceSum, Exp(x)) {axes = [-1]} replace Softmax(x) }""",
            "SOFTMAX",
        ),
        (
            "s = Softmax(x) y = Log(s)",
            "(x) { match Log(Softmax(x) {axis = @a}) replace LogSoftmax(x) {axis = @a} }",
            "LOG_SOFTMAX",
        ),
        (
            "t = Transpose<perm = [1, 2, 0]>(x) y = ReduceMax(t, last)",
            """(x, f: reduction) {
                match reduce(f, Transpose(x) {perm = @p}) {axes = @a}
                replace Transpose(reduce(f, x) {axes = gather(@p, @a)}) {perm = @p} }""",
            "REDUCE_MAX RESHAPE",
        ),
    ],
)
def test_standard_and_native_operators_mix(nodes, rule, left):
    assert apply(nodes, rule)[0] == left


def test_a_result_whose_type_cannot_be_found_leaves_the_site():
    left, printed = apply("y = Abs(x)", "(x) { match Abs(x) replace Relu(circle.DILATE(x)) }")
    assert left == "ABS"
    assert "note: 1 r site" in printed
