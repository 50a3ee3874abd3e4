"""tie-weights stores a language model's embedding once."""

from pathlib import Path

import numpy as np
import pytest
from harness import (
    assert_same_results,
    operators,
    optimise,
    optimise_checked,
    parse,
    with_initializers,
)
from onnx import TensorProto, helper

RUNTIME = ("--target", "onnxruntime")
WORDS, WIDTH = 70, 8
HEAD = "y = MatMul(h, head)"
# The runtime may add a row's 8 products in another order.
TOLERANCE = {"float": 1e-5, "float16": 1e-2}


def language_model(body=HEAD, *, tokens="2, 3", element="float", change=lambda head: None):
    table = np.random.default_rng(0).normal(size=(WORDS, WIDTH))
    table = table.astype("f4" if element == "float" else "f2")
    table[0] = 0
    head = table.T.copy()
    change(head)
    model = parse(f"""g (int64[{tokens}] ids) => ({element}[{tokens}, {WORDS}] y) {{
        e = Gather(table, ids) h = Tanh(e) {body} }}""")
    return with_initializers(model, {"table": table, "head": head})


def matrices(model):
    return sorted(tensor.name for tensor in model.graph.initializer if len(tensor.dims) == 2)


def assert_same(model, after, element="float"):
    shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
    ids = np.random.default_rng(1).integers(0, WORDS, shape)
    assert_same_results(model, after, TOLERANCE[element], ids=ids)


@pytest.mark.parametrize("element", TOLERANCE)
def test_the_runtime_multiplies_by_the_table(element):
    model = language_model(element=element)
    after = optimise_checked(model, *RUNTIME)
    assert matrices(after) == ["table"]
    assert operators(after) == {"Gather": 1, "Tanh": 1, "com.microsoft.FusedMatMul": 1}
    assert_same(model, after, element)
    first = Path("out.onnx").read_bytes()
    optimise(after, *RUNTIME)
    assert Path("out.onnx").read_bytes() == first


def test_a_gemm_transposes_the_table_itself():
    model = language_model("y = Gemm(h, head)", tokens="3")
    after = optimise_checked(model, "--passes", "tie-weights")
    assert (matrices(after), operators(after)) == (["table"], operators(model))
    assert_same(model, after)


def test_standard_onnx_gets_a_transpose_if_the_pass_is_named():
    model = language_model()
    assert matrices(optimise(model)) == ["head", "table"]
    after = optimise(model, "--passes", "default,tie-weights")
    assert (matrices(after), operators(after)["Transpose"]) == (["table"], 1)
    assert_same(model, after)


def test_a_layer_in_a_branch_reads_the_table_outside():
    model = language_model("""s = ReduceSum <keepdims = 0> (h) z = Constant <value_float = 0.0> ()
        c = Greater(s, z)
        y = If(c) <then_branch = a () => (float[2, 3, 70] p) { p = MatMul(h, head) },
                   else_branch = b () => (float[2, 3, 70] q) { q = MatMul(e, head) }>""")
    after = optimise_checked(model, *RUNTIME)
    assert (matrices(after), operators(after)["com.microsoft.FusedMatMul"]) == (["table"], 2)
    assert_same(model, after)


@pytest.mark.parametrize("place", [(0, 1), (WIDTH - 1, WORDS - 1), (0, WORDS // 2)])
def test_weights_that_differ_in_one_bit_stay(place):
    def nudge(head):
        head.view(np.int32)[place] ^= 1

    assert matrices(optimise(language_model(change=nudge), *RUNTIME)) == ["head", "table"]


def test_weights_with_another_use_stay():
    model = language_model("p = MatMul(h, head) r = Gather(head, ids) y = Add(p, r)")
    assert matrices(optimise(model, *RUNTIME)) == ["head", "table"]


@pytest.mark.parametrize(("name", "shape"), [("table", [WORDS, WIDTH]), ("head", [WIDTH, WORDS])])
def test_a_default_that_the_caller_may_override_stays(name, shape):
    model = language_model()
    model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    assert matrices(optimise(model, *RUNTIME)) == ["head", "table"]
