"""Counterexamples, unchecked rewrites and self-tests from Python."""

import graphir
import numpy as np
import pytest
from graphir import Error, Input, Rule, op
from samples import model, ops

x = Input("x")
RELU6 = "%y = Clip(%x, 0.0, 6.0)\nreturn %y"
AS_RELU = Rule("relu6", op.Clip(x, 0, 6), op.Relu(x))


def test_a_failed_check_is_named_and_saved(tmp_path):
    module, report = graphir.optimize(model(RELU6), AS_RELU, dump_failed=tmp_path, seed=3)
    assert ops(module) == ["Clip"]
    assert report.refusals[0].endswith("x = 7 gives 6 against 7")
    folder = tmp_path / "relu6-1"
    inputs = dict(np.load(folder / "inputs.npz"))
    assert not graphir.verify(folder / "before.gir", folder / "after.gir", inputs)


def test_verify_hands_over_the_failing_inputs():
    first, second = model(RELU6), model("%y = Relu(%x)\nreturn %y")
    inputs = graphir.verify(first, second, seed=1).failing_inputs
    assert graphir.run(first, inputs)["y"].max() == 6
    assert graphir.run(second, inputs)["y"].max() == 7
    assert graphir.verify(first, first).failing_inputs is None
    with pytest.raises(ValueError, match="a seed is"):
        graphir.verify(first, first, seed=-1)


def test_inputs_check_the_whole_model():
    @graphir.module_pass
    def drop_the_cap(module):
        module.main.nodes[0].set_input(2, None)

    def optimize(value, **options):
        inputs = {"x": np.full((1, 4), value, np.float32)}
        return graphir.optimize(model(RELU6), drop_the_cap, inputs=inputs, **options)

    optimize(5)
    with pytest.raises(Error, match="is 6 against 8"):
        optimize(8)
    with pytest.raises(ValueError, match="inputs are for the whole model"):
        optimize(8, check="off")


def test_what_cannot_be_checked_is_made_only_on_request():
    source = model("%d = Det(%x)\n%y = Neg(%d)\nreturn %y", "%x: f32[2, 2]")
    formulas = -op.Det(x), op.Det(x)
    module, report = graphir.optimize(source, Rule("r", *formulas))
    assert ops(module) == ["Det", "Neg"]
    assert report.refusals[0].endswith("pass require_checked=False")

    @graphir.node_pass
    def by_hand(node, rewrite):
        if node.op == "Neg":
            rewrite.cover(node.inputs[0].producer)
            rewrite.replace(node.outputs[0], node.inputs[0])
            rewrite.allow_unchecked()

    for module, _ in (
        graphir.optimize(source, Rule("r", *formulas), require_checked=False),
        graphir.optimize(source, Rule("r", *formulas, allow_unchecked=True)),
        graphir.optimize(source, by_hand),
    ):
        assert ops(module) == ["Det"]


def test_a_rule_tests_itself():
    wrong = graphir.self_test(AS_RELU)
    assert not wrong
    assert "x = 7 gives 6 against 7" in str(wrong)
    flip = graphir.Operator("acme.Flip", lambda x: -x, infer=lambda x: x)
    rule = Rule("flip", -x, op["acme.Flip"](x))
    assert graphir.self_test(rule, operators=[flip])
    untested = graphir.self_test(rule)
    assert untested.never_wrong
    assert not untested
    with pytest.raises(ValueError, match="has a function"):
        graphir.self_test(Rule("r", -x, x, where=lambda match: True))
