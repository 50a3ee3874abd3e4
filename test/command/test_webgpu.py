"""What the target webgpu writes is right on that provider, and leaves the CPU no more to do."""

import numpy as np
import pytest
import webgpu_judge
from circle_conversion import Fed, single, weights
from harness import operators, optimise, parse, random_feeds, refusal, run, save, with_initializers


def assert_right_on_webgpu(model, feeds, tolerance=1e-3):
    """Returns the result, none of whose nodes is on the CPU."""
    after = optimise(model, "--target", "webgpu")
    session = webgpu_judge.session_of(after)
    assert not webgpu_judge.on_cpu(session)
    for actual, wanted in zip(session.run(None, feeds), run(model, feeds).values(), strict=True):
        np.testing.assert_allclose(actual, wanted, tolerance, tolerance, strict=True)
    return after


def recurrent(op, directions, *, has_state=False, opset=21, **attributes):
    rows = {"GRU": 3, "LSTM": 4}[op] * 5
    parameters = [weights(directions, *shape) for shape in [(rows, 4), (rows, 5), (2 * rows,)]]
    state = [None, (directions, 2, 5)] if has_state else []
    way = "bidirectional" if directions == 2 else "forward"
    attributes |= {"hidden_size": 5, "direction": way}
    return single(op, (3, 2, 4), *parameters, *state, outputs=2, opset=opset, **attributes)


@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize(
    ("op", "attributes"), [("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})]
)
def test_a_layer_with_a_bias_and_all_states_stays_one_operator(
    op, attributes, has_state, directions
):
    model, feeds = recurrent(op, directions, has_state=has_state, **attributes)
    assert operators(assert_right_on_webgpu(model, feeds))[op] == 1


FALLING_BACK = {
    "Attention": single("Attention", *[(1, 2, 40, 8)] * 3, is_causal=1, opset=23),
    "Einsum": single("Einsum", *[(2, 2)] * 8, equation=",".join(["ij"] * 8) + "->ji"),
    "Flatten": single("Flatten", (2, 3, 4), opset=23),
    "GRU": recurrent("GRU", 1, opset=22),
    "GlobalAveragePool": single("GlobalAveragePool", (2, 3, 4, 4), opset=22),
    "IsNaN": single("IsNaN", Fed(np.float32([1, np.nan, np.inf]))),
    "Mean": single("Mean", (4,), (4,), (4,)),
    "Selu": single("Selu", (4,)),
    "Sign": single("Sign", (4,)),
    "Split": single("Split", (18, 2), outputs=9, num_outputs=9),
    "Sum": single("Sum", (4,), (4,), (4,)),
}


@pytest.mark.parametrize("name", FALLING_BACK)
def test_what_would_fall_back_or_fail_is_rewritten(name):
    assert_right_on_webgpu(*FALLING_BACK[name])


def test_a_fused_norm_survives_a_flat_row():
    model = parse("""g (float[2, 96] x) => (float[2, 96] y) <float e = {1e-12}> {
        mean = ReduceMean <axes = [-1]> (x)  c = Sub(x, mean)  square = Mul(c, c)
        variance = ReduceMean <axes = [-1]> (square)  sum = Add(variance, e)  root = Sqrt(sum)
        unit = Div(c, root)  y = Mul(unit, w) }""")
    with_initializers(model, {"w": weights(96)})
    x = random_feeds(model)["x"] + np.float32([[0], [3000]])
    assert operators(assert_right_on_webgpu(model, {"x": x}, 5e-3))["LayerNormalization"] == 1


@pytest.mark.parametrize("opset", [17, 23])
def test_a_fused_rotation_runs_there(opset):
    model = parse(
        """g (float[1, 2, 6, 8] x, float[1, 1, 6, 4] cos, float[1, 1, 6, 4] sin)
        => (float[1, 2, 6, 8] y) <int64[2] halves = {4, 4}> {
        a, b = Split <axis = -1> (x, halves)  ac = Mul(a, cos)  bs = Mul(b, sin)  p = Sub(ac, bs)
        bc = Mul(b, cos)  as = Mul(a, sin)  q = Add(bc, as)  y = Concat <axis = -1> (p, q) }""",
        opset,
    )
    assert "Mul" not in operators(assert_right_on_webgpu(model, random_feeds(model)))


def test_raising_the_opset_moves_nothing_to_the_cpu():
    model, _ = single("Sin", (4,), opset=17)
    message = refusal("opt", save(model), "-o", "out.onnx", "--target", "webgpu", "--opset", 23)
    assert "webgpu would no longer run Sin" in message
    assert "pass --opset 21" in message
