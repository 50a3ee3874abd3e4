"""Rule files, and the ways to see what a pass did."""

import os
import pty
import subprocess
from pathlib import Path

import pytest
from harness import (
    GRAPHIR,
    ROOT,
    assert_same_results,
    graphir,
    operators,
    optimise,
    parse,
    read_report,
    refusal,
    save,
)

TIDY = ROOT / "examples/tidy.rules"


def model(bound=6):
    return parse(
        f"""g (float[n,8] x) => (float[n,8] y)
        <float zero = {{0}}, float three = {{3}}, float six = {{6}}, float bound = {{{bound}}}> {{
            gate = Sigmoid(x)  a = Mul(gate, x)
            raised = Add(three, a)  clipped = Clip(raised, zero, bound)
            share = Div(clipped, six)  b = Mul(a, share)
            shares = Softmax<axis=0>(b)  y = Log(shares) }}"""
    )


def test_the_example_rules_fuse_and_are_checked():
    after = optimise(model(), "--opset", 24, "--rules", TIDY, "--report", "report.json")
    assert operators(after) == {"Swish": 1, "HardSwish": 1, "LogSoftmax": 1}
    assert_same_results(model(), after, 1e-5)
    (rules,) = (p for p in read_report()["passes"] if p["name"] == "rules")
    assert rules["checks"]["passed"] == 3


def test_a_near_miss_of_a_rule_file_is_explained():
    result = graphir("opt", save(model(5)), "-o", "out.onnx", "--rules", TIDY, "--explain")
    assert "near miss: hard-swish" in result.stdout


def test_rules_run_first_unless_the_list_places_them():
    def order(passes):
        optimise(model(), "--rules", TIDY, "--passes", passes, "--report", "report.json")
        return [p["name"] for p in read_report()["passes"]]

    assert order("dce") == ["rules", "dce"]
    assert order("dce,rules") == ["dce", "rules"]


def test_bad_rules_are_refused():
    Path("bad.rules").write_text("rules 1\nrule r(x) { match Relu(x replace x }")
    command = ["opt", save(model()), "-o", "out.onnx"]
    assert "bad.rules:2:26: expected ',' or ')'" in refusal(*command, "--rules", "bad.rules")
    assert "missing.rules" in refusal(*command, "--rules", "missing.rules")
    assert "--rules FILE" in refusal(*command, "--passes", "rules")


def repeated(text, count=50_000):
    return "".join(text.format(i, i + 1) for i in range(count))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("let t: one_use = Relu(x0) match k * Relu(x0)", "2:29: 't' is never used"),
        ("match Relu(x0)", "2:12: 'k' is never used"),
        (repeated("let x{1}: float = x{0}\n") + "match x50000", "at most 1000 parts"),
        ("match Relu(x0) {" + repeated("a{0} = @a{0},\n") + "}", "at most 1000 parts"),
        ("match " + repeated("Relu(x0),\n") + "Relu(x0)", "at most 1000 parts"),
        ("match k * x0 " + repeated("where k > 0\n"), "too many conditions"),
    ],
    ids=["let", "parameter", "guards", "attributes", "patterns", "conditions"],
)
def test_idle_names_and_boundless_rules_are_refused(body, cause):
    Path("bad.rules").write_text(f"rules 1\nrule r(x0, k: scalar) {{ {body} replace x0 }}")
    assert cause in refusal("opt", save(model()), "-o", "out.onnx", "--rules", "bad.rules")


@pytest.mark.parametrize(
    ("element", "number", "bound", "holds"),
    [
        ("double", "1e-50", "0", False),
        ("int64", "16777216", "16777217", False),
        ("int64", "16777217", "16777217", True),
        ("float", "0.1", "0.1", True),
    ],
)
def test_a_condition_holds_a_whole_number_exactly(element, number, bound, holds):
    rule = f"rule r(x, k: scalar) {{ match Max(x, k) where k == {bound} replace Max(k, x, x) }}"
    Path("r.rules").write_text(f"rules 1 {rule}")
    source = parse(
        f"g ({element}[n] x) => ({element}[n] y) <{element} k = {{{number}}}> {{ y = Max(x, k) }}"
    )
    [node] = optimise(source, "--rules", "r.rules", "--passes", "rules").graph.node
    assert len(node.input) == (3 if holds else 2)


def test_a_drawing_marks_fused_nodes_with_their_origins():
    optimise(model(), "--rules", TIDY)
    drawing = graphir("print", "out.onnx", "--format", "dot").stdout
    (line,) = (line for line in drawing.splitlines() if "LogSoftmax" in line)
    assert "filled" in line
    assert "from shares, y" in line
    assert drawing.count("filled") == 2


def test_print_after_shows_the_graph():
    command = ["opt", save(model()), "-o", "out.onnx", "--rules", TIDY, "--print-after"]
    dump = graphir(*command, "rules").stderr
    assert dump.count("// After") == 1
    assert "LogSoftmax(" in dump
    assert "// After dce" in graphir(*command, "all").stderr
    command[3] = "out.tflite"
    assert "// After lower" in graphir(*command, "lower", "--input-shape", "x=2x8").stderr
    command[3] = "out.onnx"
    assert "no such pass" in refusal(*command, "rulez")


def test_a_terminal_shows_progress_while_the_work_lasts():
    endless = parse("""g () => (float y) <bool on = {1}, float start = {0}> {
        y = Loop("", on, start) <body = b (int64 i, bool c, float v) => (bool d, float w) {
            d = Identity(c)  w = Neg(v) }> }""")
    screen, terminal = pty.openpty()
    command = [GRAPHIR, "run", save(endless), "-o", "out.npz"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = os.read(screen, 200)
        process.kill()
    os.close(screen)
    assert b"running" in shown
