"""fuse-lstm, on cells that are spelt in many ways, judged by ONNX Runtime."""

import itertools

import numpy as np
import pytest
from harness import (
    assert_same_results,
    explanation,
    operators,
    optimise,
    optimise_checked,
    parse,
    with_initializers,
)

UNITS = 4


def weights(features, layers=1):
    rng = np.random.default_rng(0)
    arrays = {}
    for layer in range(layers):
        columns = UNITS if layer else features
        shapes = {"w": [columns], "u": [UNITS], "both": [columns + UNITS], "b": []}
        for name, rows in shapes.items():
            arrays[f"{name}{layer}"] = rng.uniform(-1, 1, [*rows, 4 * UNITS]).astype("f")
    return arrays | {"one": np.float32(1), "front": np.array([0]), "parts": np.array([UNITS] * 4)}


def cell(x, h, c, t, layer=0, order="ifgo", packed=False, next_c="Add(kept{t}, new{t})"):
    """It gives h<t> and c<t>."""
    if packed:
        sums = f"xh{t} = Concat<axis = 1>({x}, {h}) all{t} = Gemm(xh{t}, both{layer}, b{layer})"
    else:
        sums = f"""a{t} = Gemm({x}, w{layer}, b{layer}) p{t} = MatMul({h}, u{layer})
                   all{t} = Add(p{t}, a{t})"""
    return f"""
        {sums}
        {", ".join(f"s{gate}{t}" for gate in order)} = Split<axis = 1>(all{t}, parts)
        i{t} = Sigmoid(si{t})
        o{t} = Sigmoid(so{t})
        g{t} = Tanh(sg{t})
        biased{t} = Add(sf{t}, one)
        f{t} = Sigmoid(biased{t})
        kept{t} = Mul({c}, f{t})
        new{t} = Mul(i{t}, g{t})
        c{t} = {next_c.format(t=t)}
        squashed{t} = Tanh(c{t})
        h{t} = Mul(squashed{t}, o{t})
    """


def model_of(nodes, outputs, steps=3, batch=2, features=3, layers=1, zero=False):
    state = f"float[{batch}, {UNITS}]"
    inputs = f"float[{steps}, {batch}, {features}] x" + ("" if zero else f", {state} h, {state} c")
    results = ", ".join(f"float[{'?, ' * (name == 'y')}?, ?] {name}" for name in outputs)
    arrays = weights(features, layers)
    if zero:
        arrays |= dict.fromkeys("hc", np.zeros((batch, UNITS), "f"))
    return with_initializers(parse(f"g ({inputs}) => ({results}) {{ {nodes} }}"), arrays)


def unrolled(outputs=("h2",), edit=("", ""), layers=1, order="ifgo", packed=False, **sizes):
    nodes = ""
    for t in range(3):
        nodes += f"at{t} = Constant<value_int = {t}>() in{t} = Gather(x, at{t})"
        for layer in range(layers):
            now, before = (f"{step}{'_' * (layers - 1 - layer)}" for step in (t, t - 1))
            x = f"h{t}_" if layer else f"in{t}"
            h, c = (f"h{before}", f"c{before}") if t else "hc"
            nodes += cell(x, h, c, now, layer, order, packed)
        nodes += f" row{t} = Unsqueeze(h{t}, front) "
    nodes += "y = Concat<axis = 0>(row0, row1, row2)"
    return model_of(nodes.replace(*edit), outputs, layers=layers, **sizes)


def looped(outputs, steps="steps", batch=2, item="h0", **sizes):
    state = f"float[{batch}, {UNITS}]"
    nodes = f"""
        length = Shape<end = 1>(x)
        trips = Squeeze(length)
        last_h, last_c, y = Loop(trips, "", h, c) <body = trip (
                int64 at, bool go, {state} old_h, {state} old_c)
                => (bool more, {state} h0, {state} c0, {state} item) {{
            now = Gather(x, at)
            {cell("now", "old_h", "old_c", 0)}
            more = Identity(go)
            item = Identity({item})
        }}>
    """
    return model_of(nodes, outputs, steps=steps, batch=batch, **sizes)


def assert_fused(before, layers=1, **feeds):
    after = optimise_checked(before)
    counts = operators(after)
    assert (counts["LSTM"], counts["Sigmoid"], counts["Tanh"], counts["Loop"]) == (layers, 0, 0, 0)
    assert_same_results(before, after, 1e-5, **feeds)
    return after


@pytest.mark.parametrize("order", map("".join, list(itertools.permutations("ifgo"))[::5]))
@pytest.mark.parametrize("packed", [False, True])
def test_any_order_and_packing_of_the_gates(order, packed):
    assert_fused(unrolled(order=order, packed=packed))


@pytest.mark.parametrize("outputs", [["y"], ["c2"], ["h2", "c2"], ["y", "h1", "c2"]])
@pytest.mark.parametrize("zero", [False, True])
def test_one_state_or_all(outputs, zero):
    assert_fused(unrolled(outputs, zero=zero))


@pytest.mark.parametrize("zero", [False, True])
def test_a_state_is_told_from_an_input_of_its_width(zero):
    assert_fused(unrolled(["y"], features=UNITS, zero=zero))
    assert_fused(unrolled(["y"], layers=2, zero=zero), layers=2)
    assert_fused(looped(["y"], features=UNITS, zero=zero))


def test_it_is_found_in_what_simplify_has_left():
    simplified = optimise(unrolled(["y"], zero=True), "--passes", "simplify,dce")
    assert_fused(simplified)


@pytest.mark.parametrize("outputs", [["last_h"], ["y"], ["last_c"], ["last_h", "last_c", "y"]])
@pytest.mark.parametrize(("steps", "batch"), [(5, 2), (1, 1), (0, 2), (3, 0)])
def test_a_loop_of_any_length_and_batch(outputs, steps, batch):
    feeds = {name: np.full((batch, UNITS), 0.5, "f") for name in "hc"}
    x = np.random.default_rng(1).uniform(-1, 1, (steps, batch, 3)).astype("f")
    # ONNX Runtime does not know the shape of what an empty loop would have stacked.
    outputs = [name for name in outputs if steps or name != "y"] or ["last_h"]
    assert_fused(looped(outputs, batch="batch"), x=x, **feeds)


@pytest.mark.parametrize(
    "edit",
    [
        ("Mul(c0, f1)", "Mul(c0, i1)"),
        ("Mul(squashed1, o1)", "Mul(squashed1, o0)"),
        ("squashed1 = Tanh(c1)", "squashed1 = Tanh(c0)"),
        ("Add(kept1, new1)", "Sub(kept1, new1)"),
        ("g1 = Tanh", "g1 = Sigmoid"),
    ],
)
def test_a_miswired_step_ends_the_chain(edit):
    before = unrolled(["h2", "c2"], edit)
    after = optimise(before)
    assert operators(after)["LSTM"] == 0
    assert_same_results(before, after, 1e-5)


@pytest.mark.parametrize("edit", [("Mul(c0, f1)", "Mul(h0, f1)"), ("MatMul(h0,", "MatMul(c0,")])
def test_a_step_that_is_handed_the_wrong_state_does_not_go_on_from_the_one_before(edit):
    before = unrolled(["h2", "c2"], edit)
    after = optimise(before)
    assert operators(after)["LSTM"] + operators(after)["Tanh"] > 1
    assert_same_results(before, after, 1e-5)


def test_the_cell_state_of_every_step_cannot_be_had():
    before = looped(["y"], item="c0")
    assert "needs c of every step" in explanation(before)
    assert operators(optimise(unrolled(["c1", "h2"])))["LSTM"] == 0
