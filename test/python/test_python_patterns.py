"""The pattern language beyond plain formulas."""

import graphir
import numpy as np
import pytest
from graphir import Captured, Computed, Input, Operators, Rule, Scalar, Variadic, fn, op

x = Input("x")


def module_of(nodes):
    return graphir.parse(f"opset 18 graph main(%x: f32[4, 6]) {{ {nodes} return %y: f32[?, ?] }}")


def rewritten(nodes, *passes, **options):
    before = module_of(nodes)
    after, report = graphir.optimize(before, [*passes, "fold-constants,dce"], **options)
    assert report.refusals == []
    assert report.to_dict()["approximated"] or graphir.verify(before, after)
    return " ".join(node.op for node in after.main.nodes)


def test_conditions_computed_bounds_and_optional_inputs():
    low, high = Scalar("low"), Scalar("high")
    rule = Rule(
        "clip",
        op.Clip(op.Relu(x), graphir.or_omitted(low), graphir.or_omitted(high)),
        op.Clip(x, fn.max(low, 0), high),
        where=~fn.has(high) | (high >= 0),
    )
    assert graphir.self_test(rule)
    assert rewritten("%r = Relu(%x) %y = Clip(%r, _, 2.0)", rule) == "Clip"
    assert rewritten("%r = Relu(%x) %y = Clip(%r, _, -2.0)", rule) == "Relu Clip"
    with pytest.raises(TypeError, match=r"write &, \| and ~"):
        bool(high >= 0)
    with pytest.raises(graphir.Error, match="did you mean 'rank'"):
        Rule("typo", op.Relu(x), x, where=fn.rnak(x) == 2)


def test_computed_and_forwarded_attributes():
    flag = Captured("flag")
    rule = Rule(
        "gemm",
        op.Gemm(x, op.Transpose(Input("w")), transB=flag).with_other_attributes("others"),
        op.Gemm(x, Input("w"), transB=Computed(flag) == 0).with_other_attributes("others"),
    )
    assert rewritten("%t = Transpose(%x) %y = Gemm(%x, %t) {alpha = 2.0}", rule) == "Gemm"


def test_sets_of_operators_and_chains():
    moves = Operators("moves", "Transpose", "reshapes")
    seen = []
    rule = Rule(
        "hoist",
        op.Relu(graphir.through(op.Abs(x), moves)),
        graphir.through(op.Abs(x), moves),
        where=lambda match: seen.append([node.op for node in match["moves"]]) or True,
    )
    nodes = "%a = Abs(%x) %t = Transpose(%a) %f = Flatten(%t) {axis = 0} %y = Relu(%f)"
    assert rewritten(nodes, rule) == "Abs Transpose Flatten"
    assert seen == [["Transpose", "Flatten"]]


def test_all_users_and_all_results():
    k = Input("k", constant=True)
    siblings = Rule(
        "siblings",
        graphir.users(x, op.Gather(x, k)),
        op.Split(op.Gather(x, op.Concat(k, axis=0)), fn.dim(k, 0)),
        where=fn.count(fn.shape(k)) > 1,
    )
    parts = op.Split(x, Variadic("sizes")).all_results("parts")
    rejoin = Rule("rejoin", op.Concat(parts, axis=0), x)
    nodes = (
        "%a = Gather(%x, i64[1] {2}) %b = Gather(%x, i64[2] {0, 1}) %y = Concat(%a, %b) {axis = 0}"
    )
    assert rewritten(nodes, siblings) == "Gather Split Concat"
    assert rewritten(nodes, siblings, rejoin) == "Gather"


def test_reductions_in_any_spelling():
    axes = Captured("axes")
    rule = Rule(
        "l1",
        graphir.reduce("ReduceSum", op.Abs(x), axes=axes),
        graphir.reduce("ReduceL1", x, axes=axes),
        example={axes: [0], "x": graphir.TensorType(np.float32, (3, 5))},
    )
    assert graphir.self_test(rule)
    nodes = (
        "%a = Abs(%x) %s = ReduceSum(%a, i64[1] {1}) {keepdims = 0} %y = Unsqueeze(%s, i64[1] {-1})"
    )
    assert rewritten(nodes, rule) == "ReduceL1"


def test_wrapping_and_lossy_rules():
    y = op.Tanh(x)
    halves = op.Cast(op.Cast(y, to=10), to=1)
    assert rewritten("%y = Tanh(%x)", Rule("half", y, halves, once=True, approximate=1e-3)) == (
        "Tanh Cast Cast"
    )
    strict = Rule("half", y, halves, once=True, approximate=1e-6)
    assert "above 1e-06" in graphir.optimize(module_of("%y = Tanh(%x)"), strict).report.refusals[0]


def test_an_operator_of_ones_own():
    rsqrt = graphir.define("npu.Rsqrt", lambda v: 1 / op.Sqrt(v))
    rule = Rule("rsqrt", 1 / op.Sqrt(x), rsqrt(x))
    assert graphir.self_test(rule)
    assert rewritten("%e = Exp(%x) %s = Sqrt(%e) %y = Div(1.0, %s)", rule) == "Exp npu.Rsqrt"


def test_a_recurrent_cell_of_ones_own():
    h = Input("h")

    def emit(layer):
        w, r, bias = layer.weights["a"]
        both = np.concatenate([bias, np.zeros_like(bias)])
        rnn = op.RNN(layer.sequence, w[None], r[None], both[None], hidden_size=len(bias))
        return rnn.results(2)

    rnn = graphir.recurrence("rnn", x, [(h, op.Tanh(graphir.affine("a", x, h)))], emit)
    nodes = """%w = const f32[2, 2] {1, -2, 0.5, 1} %u = const f32[2, 2] {0.25, 1, -1, 2}
               %steps = Reshape(%x, i64[3] {3, 4, 2})"""
    for t in range(3):
        nodes += f" %x{t} = Gather(%steps, i64[] {{{t}}}) %a{t} = MatMul(%x{t}, %w)"
        if t:
            nodes += f" %p{t} = MatMul(%h{t - 1}, %u) %s{t} = Add(%a{t}, %p{t})"
        nodes += f" %h{t} = Tanh({f'%s{t}' if t else '%a0'})"
    assert rewritten(f"{nodes} %y = Neg(%h2)", rnn) == "Reshape RNN Squeeze Neg"


def test_bisecting_and_diff():
    before = module_of("%a = Neg(%x) %b = Neg(%a) %c = Relu(%b) %y = Relu(%c)")
    after, report = graphir.optimize(before, max_rewrites=1)
    assert report.counters == {"chain.negation": 1}
    assert graphir.diff(before, after).endswith("nodes: 2 removed, 0 added, 2 kept\n")
    assert graphir.diff(before, before) == ""
    assert graphir.optimize(before, disabled_rules="chain.negation").report.counters == {
        "chain.clamp": 1
    }
