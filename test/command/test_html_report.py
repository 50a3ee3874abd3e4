"""What `--report FILE.html` shows, with Graphviz and without."""

import os
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from compression import model_of, normal
from harness import ROOT, graphir, read_report, save

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")

CLAMP = "%r = Relu(%x) %y = Min(%r, 6.0)"


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag == "meta":
            self.tree.end(tag)

    def handle_endtag(self, tag):
        self.tree.end(tag)

    def handle_data(self, data):
        self.tree.data(data)


def source(body, inputs="%x: f32[4]"):
    Path("in.gir").write_text(f"opset 20 graph g({inputs}) {{ {body} return %y }}", "utf-8")
    return "in.gir"


def rules(text):
    Path("own.rules").write_text("rules 1\n" + text)
    return "--rules", "own.rules", "--passes", "rules"


def page(model, *arguments, **options):
    graphir("opt", model, "-o", "out.gir", "--report", "r.html", *arguments, **options)
    parser = Parser()
    parser.feed(Path("r.html").read_text("utf-8"))
    return parser.tree.close()


def texts(element, path):
    return ["".join(each.itertext()).strip() for each in element.iterfind(".//" + path)]


def labels(root):
    """Those of the nodes in each figure."""
    return [texts(figure, "g[@class='node']/text") for figure in root.iter("figure")]


def rows(root):
    return [texts(row, "td") for row in root.iter("tr") if row.find("td") is not None]


@needs_dot
def test_a_rewrite_is_drawn_before_and_after():
    root = page(source(CLAMP))
    assert "chain.clamp: 1 site" in texts(root, "summary")
    assert texts(root, "figcaption") == ["before", "after"]
    assert labels(root) == [
        ["%x0", "Relu", "Min", "1: f32[] {6.0}", "return y0"],
        ["%x0", "Clip", "1: f32[] {0.0}", "2: f32[] {6.0}", "return y0"],
    ]
    assert "#1 Min %y" in texts(root, "pre")


@needs_dot
def test_a_fold_shows_its_site():
    root = page(source("%c = Sqrt(f32[] {4.0}) %y = Pow(%c, %x)"))
    assert labels(root) == [["Sqrt", "f32[] {4.0}", "return y0"]]


@needs_dot
def test_a_counterexample_has_both_sides_and_its_inputs():
    wrong = rules("rule relu6(x) { match Clip(x, 0, 6) replace Relu(x) }")
    root = page(source("%y = Clip(%x, 0.0, 6.0)"), *wrong)
    assert "relu6 at Clip %y: x = 7 gives 6 against 7" in texts(root, "summary")
    assert [each[1] for each in labels(root)] == ["Clip", "Relu"]
    assert rows(root) == [["x", "f32[4] {7.0, 7.0, 7.0, 7.0}"]]


def test_near_misses_are_on_the_page_and_not_in_the_summary():
    model = source("%y = Clip(%x, 0.0, 5.0)")
    near = rules("rule relu6(x) { match Clip(x, 0, 6) replace Min(Relu(x), 6) }")
    [[_, _, expected, found]] = rows(page(model, *near))
    assert "6" in expected
    assert "5" in found
    command = "opt", model, "-o", "out.gir", "--report", "r.html", *near
    assert "near miss" not in graphir(*command).stdout
    assert "near miss" in graphir(*command, "--explain").stdout


def test_each_approximated_layer_has_its_error():
    text = "g (float[20, 64] x) => (float[20, 64] y) { a = MatMul(x, w) y = MatMul(a, v) }"
    save(model_of(text, w=(64, 64), v=(64, 64)))
    np.savez("in.npz", x=normal(20, 64))
    arguments = "--passes", "quantize", "--inputs", "in.npz"
    shown = {row[0]: row[5] for row in rows(page("in.onnx", *arguments))}
    graphir("opt", "in.onnx", "-o", "out.onnx", "--report", "report.json", *arguments)
    errors = read_report()["passes"][0]["deviations"]
    expected = {each["site"]: each for each in errors["sites"]}
    expected['output "y"'] = errors["outputs"][0]
    assert len(expected) == 3
    assert shown == {at: f"{each['relative_error']:.2e}" for at, each in expected.items()}


@pytest.mark.parametrize("path", [os.environ["PATH"], ""], ids=["usual", "no dot"])
def test_names_stay_text(path):
    name = "</svg></pre><script>alert(1)</script><img src=x>&lt;é"
    body = f'%"{name}" = Clip(%"{name}0", 0.0, 6.0) %y = Neg(%"{name}")'
    own = """rule relu6(x) { match Clip(x, 0, 6) replace Relu(x) }
             rule neg(x) { match Neg(x) replace Sub(0, x) }"""
    root = page(source(body, f'%"{name}0": f32["{name}"]'), *rules(own), env={"PATH": path})
    assert not {"script", "img"} & {each.tag for each in root.iter()}
    assert [name in each for each in texts(root, "figure")] == [True] * 4
    links = [each.get(key) for each in root.iter() for key in ("href", "xlink:href", "src")]
    assert all(link.startswith("#") for link in links if link)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (None, "cannot run Graphviz's dot: No such file or directory"),
        ("echo no fonts >&2; exit 1", "Graphviz's dot failed: no fonts"),
        ("exit 0", "Graphviz's dot drew 0 of 2 graphs"),
    ],
)
def test_without_a_working_dot_graphs_are_text(script, reason):
    if script:
        Path("dot").write_text("#!/bin/sh\n" + script)
        Path("dot").chmod(0o755)
    root = page(source(CLAMP), env={"PATH": str(Path.cwd())})
    assert texts(root, "p") == ["The graphs are shown as text: " + reason]
    before, after = texts(root, "figure/pre")
    assert "Relu(%x0)" in before
    assert "Clip(%x0" in after


@needs_dot
def test_like_sites_of_a_large_model_share_a_drawing():
    layers = [
        f"%r{i} = Relu(%x{i}) %m{i} = Min(%r{i}, 6.0) %s{i} = Sin(%m{i}) %x{i + 1} = Cos(%s{i})"
        for i in range(2500)
    ]
    root = page(source(" ".join(layers) + " %y = Neg(%x2500)", "%x0: f32[4]"))
    [clamps] = [each for each in root.iter("details") if each[0].text == "chain.clamp: 2500 sites"]
    assert len(labels(clamps)) == 2
    assert len(texts(clamps, "pre")[0].splitlines()) == 2500
    assert Path("r.html").stat().st_size < 500_000


@needs_dot
def test_a_graph_too_large_to_lay_out_is_text():
    model = source(f"%y = Concat({', '.join(['%x'] * 500)}) {{axis = 0}}")
    root = page(model, "--passes", "split-concat")
    assert texts(root, "p") == ["To keep this page light, 2 of its 2 graphs are shown as text."]
    assert all("Concat" in each for each in texts(root, "figure/pre"))


@pytest.mark.parametrize(("model", "to"), [("mlp.onnx", "tflite"), ("gru.tflite", "circle")])
def test_drawing_changes_no_result(model, to):
    graphir("opt", ROOT / "examples" / model, "-o", f"plain.{to}")
    graphir("opt", ROOT / "examples" / model, "-o", f"drawn.{to}", "--report", "r.html")
    assert "<figure>" in Path("r.html").read_text("utf-8")
    assert Path(f"plain.{to}").read_bytes() == Path(f"drawn.{to}").read_bytes()
