"""How a module and a report show themselves."""

import shutil

import graphir
import pytest
from samples import GRU, MLP, branching, model

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def test_repr_gives_the_format_the_size_and_the_interface():
    assert repr(branching()) == "<Module onnx, opset 18, 4 nodes: (x, flag) -> (y)>"
    assert repr(graphir.Module(opset=20)) == "<Module onnx, opset 20, 0 nodes: () -> ()>"
    assert repr(graphir.load(GRU)).startswith("<Module tflite, ")
    wide = model("%y = Neg(%a) return %y", ", ".join(f"%{name}: f32[]" for name in "abcdef"))
    assert repr(wide).endswith("1 node: (a, b, c, d, and 2 more) -> (y)>")


@needs_dot
def test_a_notebook_draws_a_module_and_its_names_stay_text():
    module = model('%y = Neg(%"<b>") return %y', '%"<b>": f32[]')
    assert module.to_svg().startswith("<svg")
    assert ">Neg</text>" in module.to_svg()
    assert module.to_svg() in module._repr_html_()
    assert "<b>" not in module._repr_html_()


def test_a_notebook_sums_up_a_large_module():
    chain = " ".join(f"%v{i + 1} = Neg(%v{i})" for i in range(301))
    shown = model(chain + " return %v301", "%v0: f32[]")._repr_html_()
    assert "Neg" in shown
    assert "Not drawn: it has over 300 nodes" in shown


def test_without_graphviz_a_notebook_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(graphir.Error, match="cannot run Graphviz's dot"):
        branching().to_svg()
    assert "Not drawn: cannot run Graphviz" in branching()._repr_html_()


def test_a_report_has_a_page_if_asked():
    page = graphir.optimize(MLP, "fuse-gelu,split-concat", html=True).report.to_html()
    assert "<figcaption>after</figcaption>" in page
    assert "pass opset=20" in page
    with pytest.raises(graphir.Error, match="pass html=True"):
        graphir.optimize(MLP).report.to_html()
