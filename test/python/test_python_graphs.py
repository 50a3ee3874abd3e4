"""Walking and editing graphs, and handles that outlive what they stand for."""

import contextlib
import gc
import inspect
import random

import graphir
import numpy as np
import onnx
import onnxruntime
import pytest
from graphir import Error, StaleHandleError, TensorType, op
from samples import GRU, MLP, branching, model, ops

SIGNED = """
module {
  signature0.key = "serve", signature0.graph = 0,
  signature0.input_names = ["in"], signature0.inputs = [0],
  signature0.output_names = ["negated", "size"], signature0.outputs = [0, 1]
}
opset circle 1
graph main(%x: f32[1]) {
  %a: f32[1] = circle.NEG(%x)
  %b: f32[1] = circle.ABS(%x)
  return %a, %b
}"""


def test_walking():
    module = branching()
    relu, branch = module.main.nodes
    region = branch.attributes["then_branch"]
    [difference] = region.nodes
    a, w = difference.inputs
    assert ops(module) == ["Relu", "Sub", "Neg", "If"]
    assert (a.name, a.producer, a.graph, a.data) == ("a", relu, module.main, None)
    assert [user.op for user in a.users] == ["Sub", "Neg"]
    assert a.type == TensorType(np.float32, ("n", 4))
    assert (region.parent, difference.graph, module.main.parent) == (branch, region, None)
    assert module.main.constants == (w,)
    assert w.data.tolist() == [1, 2, 3, 4]
    assert len({a, relu.outputs[0], branching().main.nodes[0].outputs[0]}) == 2
    assert (repr(relu), repr(a)) == ("<Node Relu %a>", "<Value %a>")


def test_a_model_built_from_nothing_runs_in_onnx_runtime():
    module = graphir.Module(opset=18)
    graph = module.main
    x = graph.add_input("x", np.float32, ["n", 4])
    left, right = graph.add_node("Split", [x], {"axis": 1, "num_outputs": 2}, num_outputs=2).outputs
    limit = graph.add_constant(np.float32(1))
    [clipped] = graph.add_node("Clip", [left, None, limit]).outputs
    graph.add_output("y", graph.add_node("Add", [clipped, right]).outputs[0])
    onnx.checker.check_model(module.to_proto(), full_check=True)
    inputs = {"x": np.array([[0, 5, 10, 20]], np.float32)}
    assert onnxruntime.InferenceSession(module.to_bytes()).run(None, inputs)[0].tolist() == [
        [10, 21]
    ]


def test_edits_keep_the_interface_and_refresh_types():
    module = model("%t = Transpose(%x)\n%y = Relu(%t)\nreturn %y")
    transpose, relu = module.main.nodes
    [y] = relu.outputs
    [negated] = module.main.add_node("Neg", [y]).outputs
    y.replace_uses(negated)
    assert (module.main.outputs, module.main.output_names) == ((negated,), ("y",))
    assert negated.type.shape == (4, "n")
    transpose.set_attribute("perm", [0, 1])
    assert negated.type.shape == ("n", 4)
    transpose.remove_attribute("perm")
    assert negated.type.shape == (4, "n")
    relu.set_input(0, module.main.inputs[0])
    assert negated.type.shape == ("n", 4)


def declared_types(module):
    graph = module.to_proto().graph
    return [onnx.helper.printable_value_info(each) for each in [*graph.value_info, *graph.output]]


def test_edits_revise_the_types_that_the_file_declares():
    source = onnx.shape_inference.infer_shapes(
        model("%t = Transpose(%x)\n%y = Relu(%t)\nreturn %y", "%x: f32[2, 4]").to_proto()
    )
    module = graphir.load(source)
    transpose, relu = module.main.nodes
    transpose.set_attribute("perm", [0, 1])
    assert declared_types(module.copy()) == ["%t[FLOAT, 2x4]", "%y[FLOAT, 2x4]"]
    cast = module.main.add_node("Cast", relu.outputs, {"to": onnx.TensorProto.DOUBLE})
    relu.outputs[0].replace_uses(*cast.outputs)
    assert declared_types(module)[-1] == "%y[DOUBLE, 2x4]"
    onnx.checker.check_model(module.to_proto(), full_check=True)


def test_edits_keep_the_declared_sizes_that_inference_cannot_give():
    source = model("%y = NonZero(%x)\nreturn %y").to_proto()
    source.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "found"
    graph = (module := graphir.load(source)).main
    [y] = graph.outputs
    y.replace_uses(*graph.add_node("Cast", [y], {"to": onnx.TensorProto.INT32}).outputs)
    assert declared_types(module) == ["%y[INT32, 2xfound]"]


def test_a_declared_input_type_reaches_the_outputs():
    module = graphir.load(model("%y = Neg(%x)\nreturn %y", "%x: f32[1, 4]").to_bytes())
    module.main.inputs[0].declared_type = TensorType(np.float32, ["batch", 4])
    assert declared_types(module) == ["%y[FLOAT, batchx4]"]


def test_a_new_circle_node_is_given_its_type():
    graph = (module := graphir.parse(SIGNED)).main
    a = graph.outputs[0]
    [squared] = graph.add_node("circle.SQUARE", [a]).outputs
    squared.declared_type = a.declared_type
    a.replace_uses(squared)
    assert graphir.run(module.to_bytes(), {"x": np.float32([-3])})["a"] == [9]


def test_signatures_follow_the_outputs():
    module = graphir.parse(SIGNED)
    graph = module.main
    graph.remove_output("a")
    graph.add_output("again", graph.inputs[0])
    results = graphir.run(module.to_bytes(), {"in": np.float32([-2])}, signature="serve")
    assert results == {"size": [2], "again": [-2]}


def test_an_attribute_that_refers_to_a_function_gives_its_body():
    module = graphir.load(GRU)
    [loop] = (node for node in module.walk() if node.op == "circle.WHILE")
    assert loop.attributes["body_subgraph"] in module.functions.values()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('"pkg.torch.2+cpu"."aten::neg"', "pkg.torch.2+cpu.aten::neg"),
        ('"pkg.torch.2+cpu"."a.b"', '"pkg.torch.2+cpu"."a.b"'),
        ('"pkg.torch.2+cpu"."F":"v2"', '"pkg.torch.2+cpu"."F":"v2"'),
    ],
)
def test_any_operator_can_be_added_by_the_name_that_a_node_gives(text, name):
    module = model(f"%y = {text}(%x)\nreturn %y")
    module.import_domain("pkg.torch.2+cpu", 1)
    [node] = module.walk()
    module.main.add_node(node.op, node.inputs)
    assert ops(module) == [name, name]
    first, second = module.to_proto().graph.node
    assert (first.op_type, first.overload) == (second.op_type, second.overload)


@pytest.mark.parametrize("value", [1, 0.5, "é", [1, 2], [1, 0.5], ["a"], [], np.eye(2)], ids=repr)
def test_attributes_come_back(value):
    [node] = model("%y = Relu(%x)\nreturn %y").main.nodes
    node.set_attribute("a", value)
    np.testing.assert_array_equal(node.attributes["a"], value, strict=True)


def test_a_handle_keeps_its_module_alive():
    value = graphir.load(MLP).main.outputs[0]
    gc.collect()
    assert value.producer.op == "Concat"


def test_handles_to_what_is_erased_raise():
    module = branching()
    branch = module.main.nodes[1]
    region = branch.attributes["then_branch"]
    inner, w = region.nodes[0], module.main.constants[0]
    gone = [branch, branch.outputs[0], region, inner, *inner.outputs, region.add_constant(1)]
    walk = module.walk()
    module.main.remove_output("y")
    branch.erase()
    for _ in range(20):  # These take the memory that was freed.
        module.main.add_node("Neg", [w])

    assert [node.op for node in walk] == ["Relu"]
    assert not w.erased
    for handle in gone:
        assert handle.erased
        assert "stale" in repr(handle)
        assert handle in set(gone)
        for name, member in inspect.getmembers(type(handle)):
            if isinstance(member, property) and name != "erased":
                with pytest.raises(StaleHandleError, match="has been erased"):
                    getattr(handle, name)
    for call in branch.erase, lambda: w.replace_uses(gone[1]), lambda: region.add_constant(1):
        with pytest.raises(StaleHandleError):
            call()


def test_handles_follow_what_builtin_passes_erase():
    seen = []
    source = graphir.load(MLP)
    remember = graphir.node_pass(lambda node, _: seen.extend([*node.inputs, *node.outputs]))
    module, _ = graphir.optimize(source, [remember, "fuse-gelu,dce"], opset=20)
    alive = {value for node in module.walk() for value in node.inputs + node.outputs}
    assert {value for value in seen if not value.erased} == alive & set(seen)
    assert len(set(seen) - alive) == 9  # Five results and three constants of GELU; a Relu.


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda g, relu, branch, inner: relu.erase(), "still used"),
        (lambda g, relu, branch, inner: branch.erase(), "still used"),
        (lambda g, relu, branch, inner: relu.set_input(0, relu.outputs[0]), "not defined before"),
        (lambda g, relu, branch, inner: inner.set_input(0, branch.outputs[0]), "not defined"),
        (lambda g, relu, branch, inner: relu.set_input(2**40, None), "at most"),
        (lambda g, relu, branch, inner: relu.set_input(0, branching().main.inputs[0]), "another"),
        (lambda g, relu, branch, inner: relu.outputs[0].replace_uses(*inner.outputs), "not defin"),
        (lambda g, relu, branch, inner: branch.remove_attribute("then_branch"), "is a region"),
        (lambda g, relu, branch, inner: g.add_output("z", inner.outputs[0]), "not defined"),
        (lambda g, relu, branch, inner: g.add_output("y", relu.outputs[0]), "already has"),
        (lambda g, relu, branch, inner: g.add_input("x", np.float32, []), "already has"),
        (lambda g, relu, branch, inner: g.add_node('"a', []), "not the name"),
        (lambda g, *_: setattr(g.constants[0], "declared_type", TensorType(None)), "a constant"),
        (lambda g, relu, branch, inner: g.remove_output("z"), "no output"),
        (lambda g, relu, branch, inner: g.add_node("Neg", [], before=inner), "another graph"),
        (lambda g, relu, branch, inner: g.add_node("Neg", relu.outputs, before=relu), "not defin"),
        (lambda g, relu, branch, inner: g.add_node("acme.Op", []), "does not import"),
        (lambda g, relu, branch, inner: g.add_node("", []), "not the name"),
    ],
)
def test_a_bad_edit_raises_and_changes_nothing(edit, message):
    module = branching()
    before = module.to_text()
    relu, branch = module.main.nodes
    with pytest.raises(Error, match=message):
        edit(module.main, relu, branch, branch.attributes["then_branch"].nodes[0])
    assert module.to_text() == before


OPERATORS = (
    "Add Mul Neg Relu Gelu Swish Erf Split Concat Reshape Transpose Slice Squeeze Unsqueeze Cast "
    "MatMul Gemm GRU If Loop Constant Shape Softmax Identity graphir.ShiftMax circle.ADD"
)
ATTRIBUTES = [{}, {}, {}, {"axis": -7}, {"axis": 0.5}, {"to": 999}, {"perm": [1, 1]}, {"value": 1}]
ARRAYS = [np.float32(2), np.ones((2, 4), np.float32), np.array([-1, 0]), np.array("a"), np.zeros(0)]


@pytest.mark.parametrize("seed", range(60))
def test_random_misuse_never_crashes_or_breaks_the_module(seed):
    rng = random.Random(seed)
    pick = rng.choice
    nodes, values, graphs = [], [], []

    def look(module):
        for node in module.walk():
            nodes.append(node)
            graphs.append(node.graph)
            values.extend(value for value in node.inputs + node.outputs if value)

    def edit():
        inputs = rng.choices([*values[-40:], None], k=rng.randrange(4))
        name, count = pick(OPERATORS.split()), pick([0, 1, 1, 1, 2])
        match rng.randrange(7):
            case 0:
                pick(nodes).erase()
            case 1:
                pick(nodes).set_input(rng.randrange(4), pick([pick(values), None]))
            case 2:
                pick(values).replace_uses(pick(values))
            case 3:
                values.append(pick(graphs).add_constant(pick(ARRAYS)))
            case 4:
                pick(graphs).add_output(str(rng.random()), pick(values))
            case 5:
                pick(graphs).remove_output(pick([*pick(graphs).output_names, ""]))
            case 6:
                node = pick(graphs).add_node(name, inputs, pick(ATTRIBUTES), num_outputs=count)
                values.extend(node.outputs)

    def formula(node, depth):
        if depth == 0:
            return pick([*node.inputs, *node.inputs, *node.outputs, pick(ARRAYS), 0.5, None])
        inputs = [formula(node, rng.randrange(depth)) for _ in range(rng.randrange(4))]
        return pick(
            op[pick(OPERATORS.split())](*inputs, **pick(ATTRIBUTES)).results(pick([1, 1, 2]))
        )

    @graphir.module_pass
    def edit_at_random(module):
        look(module)
        for _ in range(20):
            with contextlib.suppress(Error):
                edit()

    @graphir.node_pass
    def rewrite_at_random(node, rewrite):
        rewrite.cover(*rng.choices(node.graph.nodes, k=rng.randrange(3)))
        for output in filter(None, node.outputs):
            rewrite.replace(output, formula(node, 2))

    source, target = [(MLP, "onnx"), (branching(), "webgpu"), (GRU, "circle")][seed % 3]
    module, _ = graphir.optimize(source, [rewrite_at_random, edit_at_random], target=target)
    for use in module.to_bytes, lambda: graphir.verify(module, module):
        with contextlib.suppress(Error):
            use()
    # Pipelines verify the module after each pass.
    graphir.optimize(module, [rewrite_at_random, "default"], target=target)
    assert ops(graphir.parse(module.to_text())) == ops(module)


@pytest.mark.parametrize("seed", range(20))
def test_random_rules_are_applied_or_refused(seed):
    rng = random.Random(seed)
    pick = rng.choice
    x, k = graphir.Input("x"), graphir.Scalar("k")
    matches = [x * k, x + graphir.Input("y") * k, op.Tanh(k * x), graphir.optional(op.Relu(x * k))]

    def formula(depth):
        if depth == 0:
            return pick([x, x, x, k, 0.5, float("nan"), 1e300, None, pick(ARRAYS)])
        inputs = [formula(rng.randrange(depth)) for _ in range(rng.randrange(4))]
        attributes = pick([*ATTRIBUTES, {"axis": graphir.Captured("k")}])
        return pick(op[pick(OPERATORS.split())](*inputs, **attributes).results(pick([1, 1, 2])))

    source, target = [(MLP, "onnxruntime"), (GRU, "circle")][seed % 2]
    for _ in range(5):
        try:
            rule = graphir.Rule("random", pick(matches), formula(2))
            module, _ = graphir.optimize(source, rule, target=target, require_checked=True)
        except Error as error:
            if "rule random" not in str(error):
                raise
        else:
            assert graphir.verify(source, module)
