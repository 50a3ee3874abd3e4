"""record-types declares only what holds in every run."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import (
    assert_same_outputs,
    assert_same_results,
    optimise,
    parse,
    run,
    with_initializers,
)
from onnx import TensorProto, helper
from onnxruntime.quantization import quantize_dynamic

ALONE = ("--passes", "record-types")


def declared(graph):
    """By name: a list of sizes, with None for an unknown one; or None without a rank."""
    return {
        value.name: [dim.dim_param or dim.dim_value or None for dim in tensor.shape.dim]
        if (tensor := value.type.tensor_type).HasField("shape")
        else None
        for value in graph.value_info
    }


def chain():
    return parse("""g (float[n, 4] x) => (float[?, 4] y) {
        a = Tanh(x) b = Concat <axis = 0> (a, x) y = Sin(b) }""")


@pytest.mark.parametrize("target", ["onnx", "onnxruntime", "webgpu"])
def test_the_default_passes_declare_sizes_and_symbols_but_no_formula(target):
    after = optimise(chain(), "--target", target)
    assert declared(after.graph) == {"a": ["n", 4], "b": [None, 4]}
    assert_same_results(chain(), after)
    first = Path("out.onnx").read_bytes()
    optimise(after, "--target", target)
    assert Path("out.onnx").read_bytes() == first


@pytest.mark.parametrize("passes", ["none", "simplify"])
def test_other_pass_lists_declare_nothing(passes):
    assert not optimise(chain(), "--passes", passes).graph.value_info


def test_a_symbol_that_two_inputs_share_may_have_two_sizes():
    model = parse("""g (float[n, 4] x, float[n, 4] u) => (float[?, 4] y) {
        a = Tanh(x) b = Sin(u) c = Concat <axis = 0> (a, b) y = Cos(c) }""")
    after = optimise(model)
    assert list(declared(after.graph).values()) == [[None, 4]] * 3
    feeds = {"x": np.ones((2, 4), np.float32), "u": np.ones((5, 4), np.float32)}
    assert_same_outputs(model, after, feeds, 0, 0)


def test_a_symbol_that_the_model_gives_to_another_size_is_not_spread():
    model = chain()
    model.graph.value_info.append(helper.make_tensor_value_info("b", TensorProto.FLOAT, ["n", 4]))
    assert declared(optimise(model).graph) == {"a": [None, 4], "b": ["n", 4]}


def test_a_stale_shape_is_replaced():
    model = chain()
    model.graph.value_info.append(helper.make_tensor_value_info("a", TensorProto.FLOAT, [1, 7]))
    after = optimise(model, *ALONE)
    assert declared(after.graph)["a"] == ["n", 4]
    assert_same_results(chain(), after)


def test_a_false_output_is_not_shown_to_the_checker():
    model = parse("""g (float[2, 4] x) => (float[2, 5] y) {
        a = com.microsoft.Gelu(x) y = Sin(a) }""")
    model.opset_import.add(domain="com.microsoft", version=1)
    after = optimise(model)
    assert declared(after.graph) == {"a": None}
    assert_same_results(model, after)


def test_a_branch_that_cannot_run_is_not_shown_to_the_runtime():
    model = parse("""g (float[2, 6] x, bool c) => (float[?, ?] y) {
        s = Shape(x) u = Add(s, zeros) a = Reshape(x, u)
        y = If(c) <then_branch = t () => (float[?, ?] p) { p = MatMul(a, a) },
                   else_branch = e () => (float[?, ?] q) { h = Tanh(x) q = Sin(h) }> }""")
    with_initializers(model, {"zeros": [0, 0]})
    after = optimise(model, *ALONE)
    assert declared(after.graph)["a"] is None
    assert declared(helper.get_node_attr_value(after.graph.node[-1], "else_branch"))["h"] == [2, 6]
    feeds = {"x": np.ones((2, 6), np.float32), "c": np.array(False)}
    assert_same_outputs(model, after, feeds, 0, 0)


def test_a_size_that_a_reshape_may_copy_is_not_declared():
    model = parse("""g (float[b, s, 8] x) => (float[?, ?, 8] y) {
        f = Flatten <axis = 2> (x) sizes = Shape(x) r = Reshape(f, sizes) t = Tanh(r)
        m = Sin(x) y = Concat <axis = 1> (t, m) }""")
    # With no batch and no length, r is [0, 8, 8].
    found = declared(optimise(model, *ALONE).graph)
    assert (found["r"], found["t"], found["m"]) == ([None, None, 8], [None, None, 8], ["b", "s", 8])


@pytest.mark.parametrize(("trips", "shape"), [("n", None), ("two", [2, 3])])
def test_a_stack_of_no_items_keeps_its_shape(trips, shape):
    model = parse(f"""g (float[2, 3] x, int64 n) => (float[?, ?, ?] y) {{
        s = Shape(x) u = Add(s, zeros) a = Reshape(x, u)
        rows = Loop({trips}, "") <body = b (int64 i, bool c) => (bool d, float[?, ?] row) {{
            d = Identity(c) row = Tanh(a) }}>
        y = Sin(rows) }}""")
    with_initializers(model, {"zeros": [0, 0], "two": 2})
    after = optimise(model, *ALONE)
    assert declared(after.graph)["a"] == shape
    assert_same_results(model, after, n=0)


def test_the_runtime_s_quantiser_takes_its_own_operators():
    model = parse("""g (float[n, 3, 8] x) => (float[n, 3, 8] y) {
        a = MatMul(x, w) s = Sigmoid(a) m = Mul(a, s) p = MatMul(m, w) r = Add(p, x)
        y = MatMul(r, w) }""")
    with_initializers(model, {"w": np.eye(8, dtype=np.float32)})
    quantize_dynamic(optimise(model, "--target", "onnxruntime"), "int8.onnx")
    feeds = {"x": np.linspace(-1, 1, 24, dtype=np.float32).reshape(1, 3, 8)}
    # Each of three layers rounds a range of about 3 to 8 bits.
    np.testing.assert_allclose(
        run(onnx.load("int8.onnx"), feeds)["y"], run(model, feeds)["y"], atol=3 * 3 / 255
    )
