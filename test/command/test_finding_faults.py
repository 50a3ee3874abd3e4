"""What finds the rewrite that broke a model: the report, bisecting, diff and explanations."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import (
    ROOT,
    assert_same_results,
    explanation,
    function,
    graphir,
    operators,
    optimise,
    parse,
    read_report,
    save,
    with_initializers,
)


def sample():
    nodes = """
        six = Mul(two, three)
        a = Relu(x) b = Min(a, six) c = Neg(b) d = Neg(c)
        e = Transpose(d) f = Transpose(e) g = Abs(f) h = Abs(f) y = Add(g, h)
    """
    model = parse(f"g (float[2, 3] x) => (float[2, 3] y) {{ {nodes} }}")
    return with_initializers(model, {"two": np.float32(2), "three": np.float32(3)})


def rewrites(*flags, model=None):
    optimise(model or sample(), "--report", "report.json", *flags)
    listed = [each for row in read_report()["passes"] for each in row["rewrites"]]
    return sorted(listed, key=lambda each: each["number"])


def test_the_report_lists_each_rewrite():
    assert [tuple(each.values()) for each in rewrites()] == [
        (1, "fold", "Mul %six"),
        (2, "chain.clamp", "Min %b"),
        (3, "chain.negation", "Neg %d"),
        (4, "chain.transpose", "Transpose %f"),
        (5, "cse", "Abs %h"),
    ]


@pytest.mark.parametrize("most", range(7))
def test_a_limit_keeps_the_first_rewrites(most):
    first = rewrites()[:most]
    assert rewrites("--max-rewrites", most) == first
    assert_same_results(sample(), onnx.load("out.onnx"))
    if 0 < most <= len(first):
        assert f"after rewrite {most}, by {first[-1]['rule']}" in read_report()["warnings"][0]


def test_a_limit_spares_what_the_target_needs():
    save(sample())
    graphir("opt", "in.onnx", "-o", "out.circle", "--target", "onert", "--max-rewrites", 0)
    graphir("verify", "in.onnx", "out.circle")


def test_a_rule_is_turned_off_by_its_name_or_its_family():
    def rules_without(*names):
        return [each["rule"] for each in rewrites(*(f"--disable-rule={name}" for name in names))]

    assert rules_without("chain.clamp", "cse") == ["fold", "chain.negation", "chain.transpose"]
    assert rules_without("chain") == ["fold", "cse"]
    assert len(rules_without("chai")) == 5
    assert 'no rule called "chai"' in read_report()["warnings"][0]


def diff(before, after, status=1):
    return graphir("diff", save(before, "a.onnx"), save(after, "b.onnx"), status=status).stdout


def graph(nodes, functions=""):
    return parse(f"g (float[2] x, bool c) => (float[2] y) {{ {nodes} }} {functions}")


def test_diff_shows_only_what_a_fusion_changed():
    source = ROOT / "examples/mlp.onnx"
    graphir("opt", source, "-o", "out.gir", "--opset", 20, "--passes", "fuse-gelu")
    printed = graphir("diff", source, "out.gir", status=1).stdout
    assert "- %gelu = Mul(%h, %gate)\n+ %gelu = Gelu(%h)\n" in printed
    assert printed.endswith("nodes: 5 removed, 1 added, 9 kept\n")


def test_diff_ignores_inner_names_and_the_order_of_nodes():
    before = graph("a = Abs(x) b = Neg(x) y = Sub(a, b)")
    assert diff(before, graph("q = Neg(x) p = Abs(x) y = Sub(p, q)"), status=0) == ""
    swapped = diff(before, graph("a = Abs(x) b = Neg(x) y = Sub(b, a)"))
    assert swapped.startswith("- %y = Sub(%a, %b)\n+ %y = Sub(%b, %a)\n")


def test_diff_finds_one_change_in_a_long_chain_of_equal_nodes():
    def chain(middle):
        ops = ["Abs", "Neg"] * 50 + [middle] + ["Abs", "Neg"] * 50
        nodes = " ".join(f"v{i + 1} = {op}(v{i})" for i, op in enumerate(ops))
        return graph(f"v0 = Relu(x) {nodes} y = Relu(v{len(ops)})")

    assert diff(chain("Sin"), chain("Cos")).endswith("nodes: 1 removed, 1 added, 202 kept\n")


def test_diff_sees_weights_attributes_regions_and_functions():
    def weighted(last):
        model = graph("s = ReduceMax(w) y = Add(x, s)")
        return with_initializers(model, {"w": np.array([*[1] * 99, last], "f")})

    def branching(op):
        return graph(f"""y = If(c) <then_branch = a () => (float[2] p) {{ p = {op}(x) }},
                                    else_branch = b () => (float[2] q) {{ q = Abs(x) }}>""")

    def calling(op):
        return graph("y = local.F(x)", function(f"F (a) => (b) {{ b = {op}(a) }}"))

    assert "- %s = ReduceMax(f32[100] #" in diff(weighted(1), weighted(2))
    assert "{alpha = 0.5}" in diff(graph("y = Elu(x)"), graph("y = Elu<alpha = 0.5>(x)"))
    for make in (branching, calling):
        assert diff(make("Neg"), make("Neg"), status=0) == ""
        assert diff(make("Neg"), make("Sin")).endswith(
            f"1 added, {operators(make('Sin')).total() - 1} kept\n"
        )


def test_diff_sees_where_a_node_runs():
    def drawing(outside, inside):
        return graph(f"""{outside} y = If(c) <
            then_branch = a () => (float[2] p) {{ {inside} p = Abs(r) }},
            else_branch = b () => (float[2] q) {{ q = Abs(x) }}>""")

    node = "r = RandomNormalLike(x)"
    assert "RandomNormalLike" in diff(drawing(node, ""), drawing("", node))


def test_diff_sees_the_opset_of_a_function_and_each_tensor_of_a_list():
    def calling(opset, last):
        model = graph("y = local.F(x)", function("F (a) => (b) { b = Softmax(a) }", opset))
        tensor = onnx.numpy_helper.from_array(np.array([*[1] * 400, last], "f"))
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("list", [tensor]))
        return model

    assert "of local.F" in diff(calling(11, 1), calling(17, 1))
    assert "list = [f32[401] #" in diff(calling(17, 1), calling(17, 2))


def test_real_near_misses_come_first_and_inputs_are_none():
    Path("my.rules").write_text("""rules 1
        rule twice(x) { match Relu(Relu(x)) replace Relu(x) }
        rule leaky(x) { match Neg(Elu(x) {alpha = 2.0}) replace x }""")
    model = graph("a = Relu(x) b = Abs(a) d = Relu(b) e = Elu(d) y = Neg(e)")
    printed = explanation(model, "--rules", "my.rules", "--passes", "rules")
    assert [line for line in printed.splitlines() if "near miss" in line] == [
        "near miss: leaky: %e: expected alpha = 2.0, found 1.0",
        "near miss: twice: %b: expected Relu, found Abs",
    ]
