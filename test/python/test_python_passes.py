"""Rules, passes and operators that are written in Python."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import graphir
import numpy as np
import pytest
from graphir import (
    Captured,
    Error,
    Input,
    Operator,
    Rule,
    Scalar,
    StaleHandleError,
    Variadic,
    one_of,
    op,
    optional,
)
from samples import GRU, MLP, ROOT, branching, model, ops

x, y = Input("x", float), Input("y")
half = Input("half", np.float16)
NEGATED = "%y = Neg(%x)\nreturn %y"
FLIP = Operator("acme.Flip", lambda x: -x, infer=lambda x: x)
TO_FLIP = Rule("flip", -x, op["acme.Flip"](x))


def applied(passes, source, **options):
    module, report = graphir.optimize(source, passes, require_checked=True, **options)
    assert report.refusals == []
    assert graphir.verify(source, module, operators=options.get("operators", ()))
    return module


def test_a_rule_reads_as_its_formula():
    gelu = Rule("gelu", 0.5 * x * (1 + op.Erf(x / np.sqrt(2))), op.Gelu(x))
    assert "com.microsoft.Gelu" in ops(applied(gelu, MLP, target="onnxruntime"))


def test_a_near_miss_is_explained():
    gelu = Rule("gelu", 0.5 * x * (1 + op.Erf(x / 1.5)), op.Gelu(x))
    assert "expected scale 0.666667" in str(graphir.optimize(MLP, gelu, explain=True).report)


def test_a_wrong_rule_is_reported_and_not_applied():
    module, report = graphir.optimize(model(NEGATED), Rule("wrong", -x, op.Abs(x)))
    assert ops(module) == ["Neg"]
    assert "failed the numeric check" in report.refusals[0]


@pytest.mark.parametrize(
    ("guard", "matches"),
    [
        ({"dtype": float, "rank": 2, "one_use": True}, True),
        ({"dtype": [np.float16, np.float32]}, True),
        ({"dtype": np.float64}, False),
        ({"rank": 0}, False),
        ({"constant": True}, False),
        ({"constant": False}, True),
        ({"dtype": int}, False),
    ],
)
def test_guards(guard, matches):
    for z in Input("z", **guard), Input("z").where(**guard):
        module = applied(Rule("negate", -z, 0 - z), model(NEGATED))
        assert ops(module) == ["Sub" if matches else "Neg"]


def test_guards_for_any_integer_and_for_what_varies():
    z = Input("z", int, constant=False)
    body = "%w = const i32[2] {1, 2}\n%a = Neg(%x)\n%b = Neg(%w)\nreturn %a, %b"
    assert ops(applied(Rule("negate", -z, 0 - z), model(body, "%x: i32[4]"))) == ["Sub", "Neg"]


def test_no_inputs_are_an_empty_list():
    rule = Rule("alone", op.Max(x, Variadic("rest", float)), x, where=lambda m: m["rest"] == [])
    assert ops(applied(rule, model("%y = Max(%x)\nreturn %y"))) == []


def test_a_replacement_function_may_look_through_casts():
    body = "%a = Cast(%x) {to = 1}\n%b = Relu(%a)\n%y = Relu(%b)\nreturn %y"
    rule = Rule("r", op.Relu(op.Relu(half)), lambda m: op.Relu(m["half"]), through_casts=True)
    assert ops(applied(rule, model(body, "%x: f16[4]"))) == ["Cast", "Relu"]


def test_attributes_alternatives_and_optional_parts():
    axis = Captured("axis")
    match = op.Log(optional(op.Identity(one_of(op.Softmax(x, axis=axis), op.Exp(x)))))
    seen = []
    rule = Rule("r", match, op.LogSoftmax(x, axis=axis), where=lambda m: seen.append(m) or True)
    module = applied(rule, model("%s = Softmax(%x) {axis = 0}\n%y = Log(%s)\nreturn %y"))
    [node] = module.walk()
    assert (node.op, node.attributes) == ("LogSoftmax", {"axis": 0})
    assert seen[0] == {"x": node.inputs[0], "axis": 0}


def test_several_results_and_variadic_inputs():
    halves = op.Split(x, axis=1, num_outputs=2).results(2)
    source = model(
        """%a, %b = Split(%x) {axis = 1, num_outputs = 2}
           %joined = Concat(%a, %b) {axis = 1}
           %y = Max(%joined, %x, %x)
           return %y"""
    )
    rules = [
        Rule("rejoin", op.Concat(*halves, axis=1), x),
        Rule("same", op.Max(x, Variadic("rest")), x, where=lambda m: set(m["rest"]) == {m["x"]}),
    ]
    assert ops(applied(rules, source)) == []


def test_a_replacement_function_computes_new_weights():
    w = Input("w", constant=True)
    rule = Rule(
        "fold-scale",
        Scalar("k") * (x @ w),
        lambda m: op.MatMul(m["x"], m["k"] * m["w"].data),
    )
    body = "%w = const f32[4, 1] {1, 2, 3, 4}\n%h = MatMul(%x, %w)\n%y = Div(%h, 4.0)\nreturn %y"
    [node] = applied(rule, model(body)).walk()
    assert node.inputs[1].data.ravel().tolist() == [0.25, 0.5, 0.75, 1]


def test_rule_files():
    path = ROOT / "examples/tidy.rules"
    source = model("%s = Softmax(%x)\n%y = Log(%s)\nreturn %y")
    for rules in graphir.load_rules(path), graphir.parse_rules(path.read_text()):
        assert "log-softmax" in [rule.name for rule in rules]
        assert ops(applied([*rules, "default"], source)) == ["LogSoftmax"]


def doubled(pattern, times):
    for _ in range(times):
        pattern = pattern + pattern
    return pattern


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: Rule("r", -x, y), Error, "does not bind"),
        (lambda: Rule("r", x, x), Error, "needs an operator"),
        (lambda: Rule("r", [], []), Error, "no pattern"),
        (lambda: Rule("r", -x, None), Error, "one value"),
        (lambda: Rule("r", x + "1", x), TypeError, "found str"),
        (lambda: Rule("r", doubled(x, 50), x), ValueError, "too large"),
        (lambda: Rule("r", -x, model(NEGATED).main.inputs[0]), TypeError, "use an Input"),
        (lambda: x.results(2), TypeError, "pattern of an operator"),
        (lambda: op.Relu(x, axis=None), TypeError, "axis"),
        (lambda: op.Elu(x, alpha=1e300), OverflowError, "float32"),
        (lambda: op.Sigmod, AttributeError, "not a standard operator"),
        (lambda: Rule("r", y + (2**63 - 1), y), ValueError, "np.int64"),
        (lambda: graphir.parse_rules("rules 1\nrule"), Error, "^2:"),
    ],
)
def test_a_bad_rule_is_refused_when_it_is_made(make, kind, message):
    with pytest.raises(kind, match=message):
        make()


@graphir.node_pass
def sub_to_add(node, rewrite):
    if node.op == "Sub":
        a, b = node.inputs
        rewrite.replace(node.outputs[0], a + op.Mul(b, -1))


def test_a_node_pass_reaches_regions_and_is_checked():
    assert ops(applied(sub_to_add, branching())) == ["Relu", "Mul", "Add", "Neg", "If"]
    report = graphir.optimize(branching(), sub_to_add).report
    assert report.counters["sub_to_add"] == report.to_dict()["passes"][0]["checks"]["passed"] == 1


def test_the_state_of_a_loop_needs_a_type():
    @graphir.node_pass
    def count(_, rewrite):
        rewrite.loop(2, [0.0], lambda _, total: [total + 1])

    with pytest.raises(TypeError, match="give a NumPy scalar"):
        graphir.optimize(branching(), count)


def test_a_node_pass_writes_an_if_and_a_loop():
    @graphir.node_pass
    def spell_out(node, rewrite):
        x = node.inputs[0]
        if node.op == "Pow":
            (cube,) = rewrite.loop(2, [x], lambda _, power: [power * x])
            rewrite.replace(node.outputs[0], cube)
        if node.op == "Where":
            (chosen,) = rewrite.branch(x, [op.Identity(node.inputs[1])], [node.inputs[2]])
            rewrite.replace(node.outputs[0], chosen)

    body = "%p = Pow(%x, 3.0)\n%y = Where(%c, %p, %x)\nreturn %y"
    result, report = graphir.optimize(model(body, "%x: f32[4], %c: bool[]"), spell_out)
    assert report.counters["spell_out"] == 2
    assert [node.op for node in result.main.nodes] == ["Loop", "If"]
    x = np.arange(4, dtype=np.float32)
    assert graphir.run(result, {"x": x, "c": np.array(True)})["y"].tolist() == [0, 1, 8, 27]


def test_a_node_pass_inserts_after_a_value():
    def after_abs(formula):
        def insert(node, rewrite):
            if node.op == "Abs":
                rewrite.insert_after(node.outputs[0], formula(node.outputs[0]))

        source = model("%a = Abs(%x)\n%y = Sqrt(%a)\nreturn %y")
        result, report = graphir.optimize(source, graphir.node_pass(insert))
        return ops(result), report.refusals

    assert after_abs(lambda a: op.Neg(op.Neg(a))) == (["Abs", "Neg", "Neg", "Sqrt"], [])
    kept, (refusal,) = after_abs(op.Neg)
    assert kept == ["Abs", "Sqrt"]
    assert "failed the numeric check" in refusal


def test_transposes_cancel_across_an_elementwise_operator_of_ones_own():
    body = "%a = Transpose(%x)\n%b = acme.Cube(%a)\n%y = Transpose(%b)\nreturn %y"
    source = graphir.parse(f"opset 18 opset acme 1 graph g(%x: f32[2, 3]) {{ {body} }}")
    for elementwise, left in [(True, 1), (False, 3)]:
        cube = graphir.Operator(
            "acme.Cube", lambda x: x**3, infer=lambda x: x, elementwise=elementwise
        )
        assert len(ops(graphir.optimize(source, "simplify", operators=[cube]).module)) == left


def test_a_node_pass_covers_what_it_relies_on():
    @graphir.node_pass
    def cancel(node, rewrite):
        if inner := node.inputs[0].producer:
            rewrite.cover(inner)
            rewrite.replace(node.outputs[0], inner.inputs[0])

    assert ops(applied(cancel, model("%a = Neg(%x)\n%y = Neg(%a)\nreturn %y"))) == []
    _, report = graphir.optimize(model("%a = Abs(%x)\n%y = Neg(%a)\nreturn %y"), cancel)
    assert "failed the numeric check" in report.refusals[0]


@pytest.mark.parametrize(
    ("new", "inputs", "reason"),
    [
        (lambda x: op.Mul(x, -1.5), "%x: i32[4]", "cannot hold it"),
        (lambda x: op.Mul(x, 1e9), "%x: f16[4]", "cannot hold it"),
        (lambda x: op.Mul(x, 4e-8), "%x: f16[4]", "cannot hold it"),
        (lambda x: op.Add(1, 2), "%x: f32[4]", "type that is not known"),
        (lambda x: op.Gelu(x).results(2)[1], "%x: f32[4]", "needs 2 results"),
        (lambda x: op["acme.Flip"](x), "%x: f32[4]", "does not allow that domain"),
        (lambda x: x.users[0].outputs[0], "%x: f32[4]", "depends on what it replaces"),
    ],
)
def test_a_replacement_that_cannot_be_written_is_refused(new, inputs, reason):
    step = graphir.node_pass(lambda node, r: r.replace(*node.outputs, new(*node.inputs)))
    module, report = graphir.optimize(model(NEGATED, inputs), step, target="onnxruntime")
    assert ops(module) == ["Neg"]
    assert reason in report.refusals[0]


def test_a_rewrite_is_lowered_for_circle():
    @graphir.node_pass
    def respell(node, rewrite):
        if node.op == "circle.SUB":
            rewrite.replace(node.outputs[0], node.inputs[0] + op.Mul(node.inputs[1], -1))

    assert "circle.SUB" in ops(graphir.load(GRU))
    assert "circle.SUB" not in ops(graphir.load(applied(respell, GRU).to_bytes()))


def test_a_module_pass_is_held_to_the_model_on_request():
    @graphir.module_pass
    def drop_all(module):
        for node in module.walk():
            node.outputs[0].replace_uses(node.inputs[0])
            node.erase()

    assert ops(applied(drop_all, model("%y = Identity(%x)\nreturn %y"), check="model")) == []
    with pytest.raises(Error, match="pass drop_all changed the model's results"):
        graphir.optimize(model(NEGATED), drop_all, check="model")


def test_an_operators_kernel_checks_the_rule_that_emits_it():
    module = applied(TO_FLIP, model(NEGATED), operators=[FLIP], check="model")
    assert (ops(module), module.main.opset("acme")) == (["acme.Flip"], 1)
    assert module.main.outputs[0].type.shape == ("n", 4)
    assert module.copy().to_bytes() == module.to_bytes()
    wrong = dataclasses.replace(FLIP, kernel=abs)
    _, report = graphir.optimize(model(NEGATED), TO_FLIP, operators=[wrong])
    assert "failed the numeric check" in report.refusals[0]
    with pytest.raises(Error, match=r"acme\.Flip"):
        graphir.run(module, {"x": np.ones((1, 4), np.float32)})


def test_a_copy_made_by_a_pass_outlives_the_operators():
    copies, calls = [], []
    flip = dataclasses.replace(FLIP, infer=lambda x: calls.append(x) or x)
    keep = graphir.module_pass(lambda module: copies.append(module.copy()))
    graphir.optimize(model(NEGATED), [TO_FLIP, keep], operators=[flip])
    calls.clear()
    assert "acme.Flip" in copies[0].summary()
    assert calls == []


def test_the_operators_of_a_domain_agree_on_its_version():
    with pytest.raises(Error, match="differ in version"):
        graphir.optimize(MLP, operators=[FLIP, Operator("acme.Flop", abs, version=2)])


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("place", ["node", "module", "where", "replace", "kernel", "infer"])
def test_an_exception_comes_back_and_no_half_changed_module_is_left(place, kind):
    raised, calls, leaked = kind(), [], []

    def fail(*_):
        calls.append(place)
        raise raised

    @graphir.module_pass
    def edit(module):
        module.main.add_constant(1)
        leaked.extend([module, module.main.nodes[0]])

    step = {
        "node": graphir.node_pass(fail),
        "module": graphir.module_pass(fail),
        "where": Rule("r", -x, 0 - x, where=fail),
        "replace": Rule("r", -x, fail),
    }.get(place, TO_FLIP)
    flip = dataclasses.replace(FLIP, **{place: fail}) if step is TO_FLIP else FLIP
    source = model("%a = Neg(%x)\n%b = Neg(%x)\nreturn %a, %b")
    before = source.to_text()
    with pytest.raises(kind) as caught:
        graphir.optimize(source, [edit, step, "default"], operators=[flip])
    assert caught.value is raised
    assert calls == [place]
    assert source.to_text() == before
    for use in leaked[0].to_bytes, lambda: leaked[1].op:
        with pytest.raises(StaleHandleError, match="its pipeline failed"):
            use()


def test_callbacks_cannot_pull_the_module_from_under_the_library():
    source = model(NEGATED)
    with pytest.raises(Error, match="cannot edit the module directly"):
        graphir.optimize(source, graphir.node_pass(lambda node, _: node.set_input(0, None)))
    with pytest.raises(Error, match="cannot edit the module directly"):
        graphir.optimize(source, Rule("r", -x, x, where=lambda m: m["x"].users[0].erase()))
    with ThreadPoolExecutor(1) as pool, pytest.raises(Error, match="being optimised"):
        graphir.optimize(source, graphir.module_pass(lambda m: pool.submit(m.to_text).result()))

    module = applied(TO_FLIP, source, operators=[FLIP])
    vandal = dataclasses.replace(FLIP, kernel=lambda _: module.main.remove_output("y"))
    with pytest.raises(Error, match="being run"):
        graphir.run(module, {"x": np.ones((1, 4), np.float32)}, operators=[vandal])
    module.main.remove_output("y")


def test_a_rewrite_lasts_for_one_call():
    kept = []
    module, _ = graphir.optimize(model(NEGATED), graphir.node_pass(lambda _, r: kept.append(r)))
    for use in lambda: kept[0].refuse("no"), lambda: kept[0].replace(*module.main.outputs, x):
        with pytest.raises(StaleHandleError, match="over"):
            use()


def test_a_returned_replacement_is_not_silently_dropped():
    with pytest.raises(TypeError, match="must return None"):
        graphir.optimize(model(NEGATED), graphir.node_pass(lambda node, _: node.inputs[0]))
