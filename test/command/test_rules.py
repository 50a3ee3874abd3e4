"""Rule files, and the ways to see what a pass did."""

import json
import os
import pty
import subprocess
from pathlib import Path

from harness import (
    GRAPHIR,
    ROOT,
    assert_same_results,
    graphir,
    operators,
    optimise,
    parse,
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
    (rules,) = (
        p for p in json.loads(Path("report.json").read_text())["passes"] if p["name"] == "rules"
    )
    assert rules["checks"]["passed"] == 3


def test_a_near_miss_of_a_rule_file_is_explained():
    result = graphir("opt", save(model(5)), "-o", "out.onnx", "--rules", TIDY, "--explain")
    assert "near miss: hard-swish" in result.stdout


def test_rules_run_first_unless_the_list_places_them():
    def order(passes):
        optimise(model(), "--rules", TIDY, "--passes", passes, "--report", "report.json")
        return [p["name"] for p in json.loads(Path("report.json").read_text())["passes"]]

    assert order("dce") == ["rules", "dce"]
    assert order("dce,rules") == ["dce", "rules"]


def test_bad_rules_are_refused():
    Path("bad.rules").write_text("rules 1\nrule r(x) { match Relu(x replace x }")
    command = ["opt", save(model()), "-o", "out.onnx"]
    assert "bad.rules:2:26: expected ',' or ')'" in refusal(*command, "--rules", "bad.rules")
    assert "missing.rules" in refusal(*command, "--rules", "missing.rules")
    assert "--rules FILE" in refusal(*command, "--passes", "rules")


def test_a_drawing_marks_fused_nodes_with_their_origins():
    optimise(model(), "--rules", TIDY)
    drawing = graphir("print", "out.onnx", "--format", "dot").stdout
    (line,) = (line for line in drawing.splitlines() if "LogSoftmax" in line)
    assert "filled" in line
    assert r"from shares\nfrom y" in line
    assert drawing.count("filled") == 2


def test_print_after_shows_the_graph():
    command = ["opt", save(model()), "-o", "out.onnx", "--rules", TIDY, "--print-after"]
    dump = graphir(*command, "rules").stderr
    assert dump.count("// After") == 1
    assert "LogSoftmax(" in dump
    assert "// After dce" in graphir(*command, "all").stderr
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
