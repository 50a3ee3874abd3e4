"""split-concat moves the same data with the fewest operators that fit the limit."""

import math

import numpy as np
import pytest
from harness import all_nodes, assert_same_results, function, graphir, operators, optimise, parse


def names(count, prefix=""):
    return ", ".join(f"{prefix}v{i}" for i in range(count))


def narrow(model, op, count, limit):
    result = optimise(model, "--passes", f"split-concat{{limit={limit}}}")
    assert_fits(result, op, count, limit)
    return result


def assert_fits(model, op, count, limit):
    nodes = [node for node in all_nodes(model) if node.op_type == op]
    assert max(len(node.input if op == "Concat" else node.output) for node in nodes) <= limit
    assert len(nodes) == math.ceil((count - 1) / (limit - 1))


def concat(count):
    inputs = ", ".join(f"float[n, {1 + i % 4}] v{i}" for i in range(count))
    return parse(f"g ({inputs}) => (float[n, ?] y) {{ y = Concat <axis = -1> ({names(count)}) }}")


def split(inputs, count, call, opset):
    outputs = names(count, "float[?, ?] ")
    return parse(f"g ({inputs}) => ({outputs}) {{ {names(count)} = Split {call} }}", opset)


def columns(count):
    return np.arange(2 * count, dtype=np.float32).reshape(2, count)


@pytest.mark.parametrize(("count", "limit"), [(3, 2), (7, 7), (8, 7), (17, 4), (50, 7), (200, 3)])
def test_concat(count, limit):
    model = concat(count)
    assert_same_results(model, narrow(model, "Concat", count, limit))


def test_only_webgpu_narrows_by_default():
    assert_fits(optimise(concat(20), "--target", "webgpu"), "Concat", 20, 7)
    assert operators(optimise(concat(20), "--target", "onnxruntime")) == {"Concat": 1}


def test_concat_in_a_region_of_a_function():
    model = parse(
        "g (float[2] x, bool flag) => (float[?] y) { y = local.F(x, flag) }"
        + function("""F (x, flag) => (y) {
          m = Neg(x)
          y = If(flag) <
            then_branch = a () => (float[?] t) { t = Concat <axis = 0> (x, m, m, x, m, x, x) },
            else_branch = b () => (float[?] e) { e = Abs(x) }>
        }""")
    )
    assert_same_results(model, narrow(model, "Concat", 7, 3), flag=True)


def test_split_with_sizes_given_at_run_time():
    model = split("float[2, m] x, int64[9] sizes", 9, "<axis = 1> (x, sizes)", 13)
    result = narrow(model, "Split", 9, 3)
    for sizes in ([1, 0, 3, 2, 5, 1, 0, 0, 4], [2] * 9):
        assert_same_results(model, result, x=columns(sum(sizes)), sizes=sizes)


@pytest.mark.parametrize(("opset", "count"), [(13, ""), (18, ", num_outputs = 10")])
def test_split_into_equal_parts_of_a_symbolic_axis(opset, count):
    model = split("float[2, m] x", 10, f"<axis = -1{count}> (x)", opset)
    result = narrow(model, "Split", 10, 4)
    for size in (10, 30):
        assert_same_results(model, result, x=columns(size))


@pytest.mark.parametrize("axis", ["28", "m"])
def test_split_whose_last_part_is_smaller(axis):
    model = split(f"float[2, {axis}] x", 10, "<axis = 1, num_outputs = 10> (x)", 18)
    assert_same_results(model, narrow(model, "Split", 10, 3), x=columns(28))


@pytest.mark.parametrize("sizes", ["", ", split = [1, 2, 3, 4, 1, 2, 3, 2, 0]"])
def test_split_at_opset_11(sizes):
    model = split("float[2, 18] x", 9, f"<axis = 1{sizes}> (x)", 11)
    result = narrow(model, "Split", 9, 4)
    assert set(operators(result)) == {"Split"}
    assert_same_results(model, result)


def test_split_of_a_symbolic_axis_at_opset_11_names_the_remedy():
    model = split("float[2, m] x", 9, "<axis = 1> (x)", 11)
    assert operators(optimise(model, "--target", "webgpu")) == {"Split": 1}
    assert "--opset 13" in graphir("opt", "in.onnx", "-o", "out.onnx", "--target", "webgpu").stdout
    result = optimise(model, "--target", "webgpu", "--opset", 13)
    assert_fits(result, "Split", 9, 7)
    assert_same_results(model, result, x=columns(18))


def test_split_after_pooling_whose_size_onnx_infers_wrongly():
    # Before opset 22 inference counts 7 windows here, and runtimes compute 6.
    model = parse(
        """g (float[1, 1, 11] x) => (float[?, ?, ?] a, float[?, ?, ?] b, float[?, ?, ?] c) {
          h = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)
          a, b, c = Split <axis = 2, num_outputs = 3> (h)
        }""",
        opset=18,
    )
    assert_same_results(model, narrow(model, "Split", 3, 2))
