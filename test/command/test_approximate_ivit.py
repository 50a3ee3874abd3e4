"""approximate-ivit, whose reported errors are held to what ONNX Runtime computes."""

from collections import Counter

import numpy as np
import onnx
import pytest
from harness import (
    evaluate,
    function,
    graphir,
    parse,
    random_feeds,
    read_report,
    refusal,
    run,
    save,
)

BLOCK = """
    block (float[n, 4, 16] x) => (float[n, 4, 16] y)
    <float[16] gamma = {1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, -1}> {
      normal = LayerNormalization(x, gamma, gamma)
      active = Gelu(normal)
      y = Softmax(active)
    }"""


def approximate(model, options="", *arguments, then="", **given):
    """Returns the operators outside functions, the pass's report, and the summary."""
    feeds = random_feeds(model, **given)
    np.savez("calibration.npz", **feeds)
    passes = f"approximate-ivit{{calibration=calibration.npz,{options}}}{then}"
    arguments += ("--passes", passes, "--report", "report.json", "--verify-each")
    summary = graphir("opt", save(model), "-o", "out.onnx", *arguments).stdout
    result = onnx.load("out.onnx")
    onnx.checker.check_model(result, full_check=True)
    whole = read_report()
    report = whole["passes"][0]
    assert whole["approximated"] == report["approximated"] == report["changed"]
    assert ("not equivalent" in summary) == report["changed"]
    assert report["checks"]["passed"] == 0
    if report["changed"]:
        (exact,) = np.float64(evaluate(model, **feeds))
        error = run(result, feeds)["y"] - exact
        (output,) = report["deviations"]["outputs"]
        relative = np.linalg.norm(error) / np.linalg.norm(exact)
        found = [output[key] for key in ("max_error", "rms_error", "relative_error")]
        expected = [abs(error).max(), np.sqrt(np.mean(error**2)), relative]
        # The operators that stay differ between the runtimes by a few float32 roundings.
        assert found == pytest.approx(expected, abs=1e-6)
        assert 0 < relative < 0.1
    return Counter(node.op_type for node in result.graph.node), report, summary


def reasons(report):
    return [refused["message"] for refused in report["refusals"]]


@pytest.mark.parametrize("check", ["off", "rewrites", "model"])
def test_a_block_is_replaced_and_never_called_equivalent(check):
    counts, report, summary = approximate(parse(BLOCK, 20), "", "--check", check, then=",default")
    assert counts == {"ILayerNorm": 1, "ShiftGELU": 1, "ShiftMax": 1}
    assert [site["replaced"] for site in report["deviations"]["sites"]] == [True] * 3
    assert "now ShiftGELU at scale" in summary
    graphir("verify", "in.onnx", "out.onnx", status=1)


def test_no_default_pipeline_approximates():
    assert "ivit" not in graphir("passes").stdout.split("\ndefault\n")[1]


@pytest.mark.parametrize(
    ("bound", "key"), [("max-error", "max_error"), ("max-relative-error", "relative_error")]
)
def test_a_site_past_the_bound_stays(bound, key):
    counts, report, _ = approximate(parse(BLOCK, 20), f"{bound}=0.002")
    assert counts == {"ILayerNorm": 1, "Gelu": 1, "Softmax": 1}
    assert f"1 GELU site would exceed {bound}=0.002" in reasons(report)
    for site in report["deviations"]["sites"]:
        assert site["replaced"] == (site[key] <= 0.002)


def test_a_gelu_with_large_row_maxima_stays_by_default():
    x = np.float32([[12] + [-3] * 15])
    model = parse("g (float[1, 16] x) => (float[1, 16] y) { y = Gelu(x) }", 20)
    counts, report, _ = approximate(model, x=x)
    assert counts == {"Gelu": 1}
    assert report["deviations"]["sites"][0]["max_error"] > 1


@pytest.mark.parametrize(
    ("element", "body", "expected"),
    [
        ("float", "y = Softmax <axis = 1> (x)", {"ShiftMax": 1, "Transpose": 2}),
        ("float", "y = Softmax <axis = 2> (x)", {"ShiftMax": 1}),
        ("double", "y = Softmax(x)", {"ShiftMax": 1}),
        ("float16", "y = Softmax(x)", {"ShiftMax": 1, "Cast": 2}),
        ("float", 'y = Gelu <approximate = "tanh"> (x)', {"ShiftGELU": 1}),
        ("float", "y = Swish <alpha = 1.702> (x)", {"ShiftGELU": 1}),
        ("float", "y, mean = LayerNormalization(x, gamma)", {"ILayerNorm": 1}),
        ("float16", "y = LayerNormalization(x, gamma, gamma)", {"ILayerNorm": 1, "Cast": 4}),
    ],
)
def test_forms(element, body, expected):
    model = parse(f"g ({element}[n, 5, 8] x) => ({element}[n, 5, 8] y) {{ {body} }}", 24)
    gamma = np.linspace(-1, 2, 8).astype("f2" if element == "float16" else "f4")
    model.graph.initializer.append(onnx.numpy_helper.from_array(gamma, "gamma"))
    counts, report, _ = approximate(model)
    assert counts == expected
    (site,), (output,) = report["deviations"].values()
    assert site["max_error"] == output["max_error"]


@pytest.mark.parametrize("mask", [-100, -1e4, np.finfo(np.float32).min, -np.inf])
@pytest.mark.parametrize("axis", [0, 1])
def test_masked_scores_do_not_set_the_scale(mask, axis):
    model = parse(f"g (float[a, b] x) => (float[a, b] y) {{ y = Softmax <axis = {axis}> (x) }}")
    hidden = mask if -np.inf < mask < -1000 else 0
    x = np.float32([[1.1, 2, mask, mask], [0.5, -1, 3, mask], [hidden] * 4])
    _, report, _ = approximate(model, x=x if axis else x.T.copy())
    (site,) = report["deviations"]["sites"]
    assert site["replaced"]
    assert float(site["replacement"].split()[-1]) < 0.3


def test_sites_in_regions_and_functions():
    text = """g (float[3, 8] x, bool c) => (float[3, 8] y) {
      y = If(c) <then_branch = a () => (float[3, 8] t) { u = Softmax(x)  t = local.F(u) },
                 else_branch = b () => (float[3, 8] e) { e = Softmax(x) }>
    }""" + function("F (p) => (q) { q = Softmax(p) }")
    _, report, _ = approximate(parse(text), c=True)
    assert report["counters"] == {"ivit.ShiftMax": 2}
    assert reasons(report) == ["1 Softmax site needs calibration inputs that reach it"]


@pytest.mark.parametrize(
    ("body", "opset", "given", "arguments", "reason"),
    [
        ("y = Softmax(x)", 13, {}, [], "needs opset 15: pass --opset 15"),
        ("y = Softmax(x)", 17, {}, ["--target", "webgpu"], "which webgpu lacks"),
        ("y = LayerNormalization <axis = 0> (x, gamma)", 17, {}, [], "the last axis alone"),
        ("z, m = LayerNormalization(x, gamma)  y = Add(z, m)", 17, {}, [], "needs the mean"),
        ("y = LayerNormalization(x, gamma)", 17, {}, [], "needs a constant gamma"),
        (
            "g = Constant <value = float[2] {1, 0}> ()  y = LayerNormalization(x, g)",
            17,
            {},
            [],
            "not be zero",
        ),
        ("y = Gelu(x)", 20, {"x": np.zeros((3, 2), "f4")}, [], "a finite number other than 0"),
        ("y = Softmax(x)", 20, {"x": np.full((3, 2), np.nan, "f4")}, [], "a finite number"),
    ],
)
def test_sites_that_stay(body, opset, given, arguments, reason):
    model = parse(f"g (float[n, 2] x, float[2] gamma) => (float[n, 2] y) {{ {body} }}", opset)
    _, report, _ = approximate(model, "", *arguments, **given)
    assert not report["changed"]
    (found,) = reasons(report)
    assert reason in found


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("approximate-ivit", "needs calibration inputs: pass --inputs FILE.npz"),
        ("approximate-ivit{calibration=absent.npz}", "absent.npz"),
        ("approximate-ivit{calibration=other.npz}", "on the calibration inputs: unknown input"),
        ("approximate-ivit{calibration=other.npz,max-error=nan}", "max-error must be at least 0"),
        ("approximate-ivit{calibration=other.npz,gelu-bits=32}", "gelu-bits must be from 2 to 16"),
        ("repeat(approximate-ivit{calibration=other.npz})", "cannot be repeated"),
    ],
)
def test_bad_options(passes, message):
    np.savez("other.npz", z=np.zeros(1))
    assert message in refusal("opt", save(parse(BLOCK, 20)), "-o", "out.onnx", "--passes", passes)
