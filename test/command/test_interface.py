"""What the command accepts and prints."""

import re
from pathlib import Path

import onnx
import pytest
from harness import graphir, operators, parse, read_report, refusal, save


def gelus(count=2, divisor=1.4142135):
    body = "".join(
        f"""scaled{i} = Div(x{i}, k) erf{i} = Erf(scaled{i}) gate{i} = Add(erf{i}, one)
            halved{i} = Mul(x{i}, half) x{i + 1} = Mul(halved{i}, gate{i}) """
        for i in range(count)
    )
    return parse(f"""g (float[n, 8] x0) => (float[n, 8] x{count})
      <float k = {{{divisor}}}, float one = {{1}}, float half = {{0.5}}> {{ {body} }}""")


def opt(model, *arguments):
    return graphir("opt", save(model), "-o", "out.onnx", *arguments).stdout


def rows(text):
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ([], "opt print passes Exit"),
        (["opt"], "--passes --target --opset --explain --report webgpu Examples"),
        (["print"], "--format summary dot"),
    ],
)
def test_help(command, words):
    text = graphir(*command, "--help").stdout
    assert [word for word in words.split() if word not in text] == []


def test_passes_lists_options_and_pipelines():
    text = graphir("passes").stdout
    assert {"fuse-gelu", "split-concat", "dce"} <= set(text.splitlines())
    assert "{limit=7}" in text
    assert re.search(
        r"webgpu: .*,split-concat\{limit=7\},legalize,record-types$", text, re.MULTILINE
    )


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        (["--passes", "fuse-gleu"], ["fuse-gleu", "did you mean", "fuse-gelu"]),
        (["--target", "webgup"], ["webgup", "did you mean", "webgpu"]),
        (["--passes", "split-concat{limt=4}"], ["limt", "did you mean", "limit"]),
        (["--passes", "split-concat{limit=four}"], ["limit", "four"]),
        (["--passes", "split-concat{limit=1}"], ["at least 2"]),
        (["--passes", "split-concat{limit=4"], ["}"]),
        (["--explian"], ["--explian"]),
    ],
    ids=lambda words: words[-1],
)
def test_bad_usage(arguments, parts):
    message = refusal("opt", save(gelus()), "-o", "out.onnx", *arguments)
    assert [part for part in parts if part not in message] == []


def test_a_misspelt_subcommand_is_named():
    assert "optt" in refusal("optt")


def test_opt_ends_with_a_table_of_before_and_after():
    table = [row[:3] for row in rows(opt(gelus(), "--opset", 20))]
    for row in (["nodes", "10", "2"], ["Erf", "2", "0"], ["Gelu", "0", "2"]):
        assert row in table


def test_quiet_prints_nothing():
    assert opt(gelus(), "--opset", 20, "--quiet") == ""


def test_report():
    opt(gelus(), "--opset", 20, "--report", "report.json")
    report = read_report()
    before, after = report["before"], report["after"]
    assert report["target"] == "onnx"
    assert before["operators"] == {"Add": 2, "Div": 2, "Erf": 2, "Mul": 4}
    assert after["operators"] == operators(onnx.load("out.onnx")) == {"Gelu": 2}
    assert (before["opset"], before["nodes"], before["weight_bytes"]) == (17, 10, 12)
    assert (after["opset"], after["nodes"], after["weight_bytes"]) == (20, 2, 0)
    fusion = next(each for each in report["passes"] if each["name"] == "fuse-gelu")
    assert fusion["changed"]
    assert fusion["counters"]["gelu.erf"] == 2


def test_a_refusal_names_the_remedy():
    note = "3 GELU sites need opset 20: pass --opset 20 or --target onnxruntime"
    assert note in opt(gelus(3), "--report", "report.json")
    assert operators(onnx.load("out.onnx")) == operators(gelus(3))
    passes = read_report()["passes"]
    assert [each["message"] for report in passes for each in report["refusals"]] == [note]


def test_explain_gives_the_node_and_what_was_expected_and_found():
    model = gelus(1, divisor=1.5)
    assert "expected" not in opt(model, "--opset", 20)
    text = opt(model, "--opset", 20, "--explain")
    assert re.search(r"scaled0.*expected.*0\.707107.*found.*0\.666667", text)


def test_printed_text_parses_back():
    text = graphir("print", save(gelus())).stdout
    assert "%erf0 = Erf(%scaled0)" in text
    Path("m.gir").write_text(text)
    assert graphir("print", "m.gir").stdout == text
    Path("typed.gir").write_text(graphir("print", "in.onnx", "--types").stdout)
    assert graphir("print", "typed.gir").stdout == text


def test_the_input_format_is_told_from_its_content():
    text = graphir("print", save(gelus(), "binary.gir")).stdout
    Path("text.onnx").write_text(text)
    assert graphir("print", "text.onnx").stdout == text


def test_summary():
    table = rows(graphir("print", save(gelus()), "--format", "summary").stdout)
    for row in ("input x0 f32[n, 8]", "output x2 f32[n, 8]", "opset ai.onnx 17", "Mul 4 ? 4 B ?"):
        assert row.split() in table


def test_dot_keeps_hostile_names_within_labels():
    def structure(name):
        model = gelus(1)
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
        model.graph.output[0].name = model.graph.node[-1].output[0] = name
        for node in model.graph.node:
            node.name = name
        text = graphir("print", save(model), "--format", "dot").stdout
        assert "marker" in text
        return re.sub(r'"(?:[^"\\\n]|\\.)*"', "LABEL", text)

    plain = structure("marker")
    assert plain.startswith("digraph {")
    assert plain.count("->") == 7
    assert structure('marker"]; a -> b [label="\n}<&\\') == plain
