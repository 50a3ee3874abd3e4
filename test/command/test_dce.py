"""dce removes what nothing needs, and no more."""

import numpy as np
import pytest
from harness import assert_same_results, function, operators, optimise, parse


def sweep(model):
    return optimise(model, "--passes", "dce")


def test_dead_nodes_weights_and_functions_go():
    model = parse(
        """g (float[2] x, float[2] spare = {1, 2}) => (float[2] y) <float[2] w = {3, 4}> {
          a = Add(x, w) b = local.Dead(a) y = local.Outer(x)
        }"""
        + function("Inner (p) => (q) { unused = Exp(p) q = Neg(p) }")
        + function("Outer (p) => (q) { q = local.Inner(p) }")
        + function("Dead (p) => (q) { q = Abs(p) }")
    )
    result = sweep(model)
    assert operators(result) == {"local.Outer": 1, "local.Inner": 1, "Neg": 1}
    assert [tensor.name for tensor in result.graph.initializer] == ["spare"]
    assert result.graph.input == model.graph.input
    assert_same_results(model, result)


@pytest.mark.parametrize("flag", [False, True])
def test_an_unused_if_result_takes_its_producers_with_it(flag):
    model = parse("""g (float[2] x, bool flag) => (float[2] y) {
      only_for_unused = Exp(x)
      captured = Abs(x)
      unused, y = If(flag) <
        then_branch = a () => (float[2] p, float[2] q) { p = Sin(only_for_unused) q = Neg(x) },
        else_branch = b () => (float[2] r, float[2] s) { r = Cos(x) s = Sqrt(captured) }>
    }""")
    result = sweep(model)
    assert operators(result) == {"If": 1, "Abs": 1, "Neg": 1, "Sqrt": 1}
    assert_same_results(model, result, flag=flag)


def test_a_loop_loses_unused_scan_outputs_but_not_what_it_carries():
    model = parse("""g (float[2] x) => (float[3, 2] y) <int64 trips = {3}> {
      last, unused, y = Loop(trips, "", x) <body = step (int64 i, bool go, float[2] acc)
          => (bool more, float[2] next, float[2] sine, float[2] item) {
        more = Identity(go) next = Add(acc, x) sine = Sin(acc) item = Neg(acc)
      }>
    }""")
    result = sweep(model)
    assert operators(result) == {"Loop": 1, "Identity": 1, "Add": 1, "Neg": 1}
    assert list(result.graph.node[0].output) == ["last", "y"]
    assert_same_results(model, result)


@pytest.mark.parametrize(
    ("node", "kept"),
    [
        ("y, at = MaxPool <kernel_shape = [2]> (x)", ["y"]),
        ("y, mask = Dropout(x)", ["y"]),
        ("y, mean, deviation = LayerNormalization(x, c)", ["y"]),
        ("z, mean, y = LayerNormalization(x, c)", ["z", "", "y"]),
        ("all, y, cell = LSTM <hidden_size = 1> (x, w, r)", ["", "y"]),
        # These outputs are required, or their number is part of the meaning.
        ("y, at = TopK(x, k)", ["y", "at"]),
        ("y, rest = Split <axis = 2> (x)", ["y", "rest"]),
        ("y, m, v = BatchNormalization <training_mode = 1> (x, c, c, c, c)", ["y", "m", "v"]),
    ],
)
def test_unused_outputs(node, kept):
    model = parse(f"""
      g (float[2, 4, 4] x, float[4] c, float[1, 4, 4] w, float[1, 4, 1] r) => (float[?, ?, ?] y)
      <int64[1] k = {{2}}> {{ {node} }}""")
    result = sweep(model)
    assert list(result.graph.node[0].output) == kept
    assert_same_results(model, result, c=np.float32([1, 2, 3, 4]))


def test_an_unknown_operator_may_have_effects_and_stays():
    model = parse("g (float[2] x) => (float[2] y) { a = Abs(x) b = com.example.Log(a) y = Neg(x) }")
    model.opset_import.add(domain="com.example", version=1)
    assert operators(sweep(model)) == operators(model)
