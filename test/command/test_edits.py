"""The edits of `opt` on ONNX models, judged by ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import (
    assert_same_results,
    function,
    graphir,
    operators,
    optimise,
    parse,
    refusal,
    run,
    save,
    with_initializers,
)
from tflite import normal, run_in_litert


def shapes(values):
    return {
        value.name: [d.dim_param or d.dim_value or None for d in value.type.tensor_type.shape.dim]
        for value in values
    }


def refused(model, *arguments):
    return refusal("opt", save(model), "-o", "out.onnx", *arguments)


def assert_computes(model, feeds, expected):
    onnx.checker.check_model(model, full_check=True)
    results = run(model, feeds)
    assert list(results) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(results[name], value, rtol=1e-5, atol=1e-6, strict=True)


SUM = "g (float[n, h, w] a, float[n, h, 1] b) => (float[n, h, w] y) { y = Add(a, b) }"


@pytest.mark.parametrize("flags", [["--dim", "h=4", "--dim", "w=5"], ["--input-shape", "a=?x4x5"]])
def test_some_sizes_are_fixed_and_the_others_stay(flags):
    after = optimise(parse(SUM), *flags)
    assert shapes(after.graph.input) == {"a": ["n", 4, 5], "b": ["n", 4, 1]}
    assert shapes(after.graph.output) == {"y": ["n", 4, 5]}
    a, b = normal(7, 4, 5), normal(7, 4, 1)
    assert_computes(after, {"a": a, "b": b}, {"y": a + b})


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--dim", "height=4"], 'unknown dimension "height"'),
        (["--dim", "h"], "SYMBOL=8"),
        (["--dim", "h=-1"], "SYMBOL=8"),
        (["--dim", "h=1", "--dim", "h=2"], "given twice"),
        (["--input-shape", "a=?x4"], "is f32[n, h, w], not f32[?, 4]"),
        (["--input-shape", "a=??x4x5"], "NAME=?x3"),
        (["--input-value", "c=1"], 'unknown input "c"'),
        (["--input-value", "a="], "NAME=0.5"),
        (["--input-value", "a=1"], "no fixed shape to fill"),
        (["--drop-output", "y"], "no output would be left"),
        (["--drop-output", "z"], 'unknown output "z"'),
        (["--rename-output", "y=a"], 'an input is called "a"'),
        (["--rename-output", "y="], "OLD=NEW"),
    ],
)
def test_a_bad_edit_is_refused(flags, cause):
    assert cause.replace('"', "") in refused(parse(SUM), *flags).replace('"', "").replace("'", "")


@pytest.mark.parametrize("passes", ["none", "default"])
def test_a_changed_size_reaches_every_declared_type(passes):
    model = parse(
        """g (float[1, 4] x, bool c) => (float[1, 8] y, float[2, 1, 4] all)
        <float[1, 4] a, float[1, 4] b, float[1, 4] last, int64 two = {2}, bool go = {1}> {
          a = local.Twice(x)
          b = If(c) <then_branch = t () => (float[1, 4] p) { p = Neg(a) },
                     else_branch = e () => (float[1, 4] q) { q = Abs(a) }>
          last, all = Loop(two, go, b) <body = l (int64 i, bool on, float[1, 4] s) =>
              (bool more, float[1, 4] next, float[1, 4] each) {
            more = Identity(on)  next = Add(s, x)  each = Neg(s) }>
          y = Concat<axis = 1>(last, x) }"""
        + function("Twice (v) => (w) <float[1, 4] u> { u = Neg(v)  w = Sub(v, u) }")
    )
    after = optimise(model, "--input-shape", "x=?x6", "--passes", passes)
    assert shapes(after.graph.output) == {"y": [1, 12], "all": [None, 1, 6]}
    assert "[1,4]" not in onnx.printer.to_text(after)
    x = normal(1, 6)
    expected = {"y": np.hstack([0 * x, x]), "all": np.stack([2 * x, x])}
    assert_computes(after, {"x": x, "c": np.array(True)}, expected)


def image_model(body, shape="1, 2, 4, 4"):
    """`k` is a list of sizes, and `w` a dense layer's weights."""
    sizes, nodes = body
    model = parse(f"g (float[{shape}] x) => (float[?] y) {{ {nodes} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return with_initializers(model, {"k": sizes, "w": normal(32, 3), "zeros": [0] * len(sizes)})


@pytest.mark.parametrize(
    ("body", "shape", "node"),
    [
        (([1, 32], "y = Reshape(x, k)"), "1x2x8x8", "Reshape"),
        (([0], "f = Flatten(x)  y = MatMul(f, w)"), "1x2x8x8", "MatMul"),
        (([1, 2, 4, 4], "c = ConstantOfShape(k)  y = Add(x, c)"), "1x2x8x8", "Add"),
        (([2, 2], "y, z = Split<axis = 3>(x, k)"), "1x2x4x8", "Split"),
    ],
)
def test_a_size_at_which_the_model_fails_is_refused(body, shape, node):
    for flags in ([], ["--allow-unchecked"]):
        message = refused(image_model(body), "--input-shape", f"x={shape}", *flags)
        assert f"does not run at the new size: {node}" in message


@pytest.mark.parametrize(
    ("body", "shape", "node"),
    [
        (([-1, 32], "f = Reshape(x, k)  y = MatMul(f, w)"), "1x2x8x8", "Reshape"),
        (([1, -1, 4], "y = Reshape(x, k)"), "3x2x4x4", "Reshape"),
        (([1, 1, 4, 4], "y = Slice(x, zeros, k)"), "1x2x8x8", "Slice"),
        (([1, 1, 4, 4], "y = Slice(x, zeros, k)"), "3x2x4x4", "Slice"),
        (
            ([1, 2, 4, 4], "p = MaxPool<kernel_shape = [2, 2]>(x)  y = Resize(p, , , k)"),
            "1x2x8x8",
            "Resize",
        ),
        (
            ([0], "y = AveragePool<kernel_shape = [4, 4], strides = [4, 4]>(x)"),
            "1x2x6x6",
            "Average",
        ),
        (([0], "p = MaxPool<kernel_shape = [4, 4]>(x)  y = Flatten(p)"), "1x2x6x6", "MaxPool"),
        (([4, 4], "c = ConstantOfShape(k)  y = Add(c, x)"), "1x2x1x4", "Add"),
    ],
)
def test_an_old_size_that_does_not_fail_is_refused_unless_allowed(body, shape, node):
    flags = "--input-shape", f"x={shape}"
    assert f"seems to hold the old size: {node}" in refused(image_model(body), *flags)
    optimise(image_model(body), *flags, "--allow-unchecked")


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        (([-1, 32], "f = Reshape(x, k)  y = MatMul(f, w)"), (3, 2, 4, 4)),
        (([1, 2, -1], "y = Reshape(x, k)"), (1, 2, 8, 6)),
        (([1, 2, 4, 4], "y = Resize(x, , , k)"), (1, 2, 8, 8)),
        (([0], "p = GlobalAveragePool(x)  y = Flatten(p)"), (3, 2, 8, 8)),
        (([0], "y = AveragePool<kernel_shape = [4, 4]>(x)"), (3, 2, 4, 4)),
        (([2, 1, 1], "c = ConstantOfShape(k)  y = Add(c, x)"), (1, 2, 1, 4)),
    ],
)
def test_constants_that_suit_the_new_size_do_not_stop_it(body, shape):
    after = optimise(image_model(body), "--input-shape", "x=" + "x".join(map(str, shape)))
    feeds = {"x": normal(*shape)}
    assert_computes(after, feeds, run(image_model(body, "?, ?, ?, ?"), feeds))


def test_an_old_size_is_found_beside_a_dynamic_batch():
    model = image_model(([-1, 32], "y = Reshape(x, k)"), "n, 2, 4, 4")
    assert "seems to hold" in refused(model, "--input-shape", "x=?x2x8x8")


@pytest.mark.parametrize(
    "body",
    [
        "a = Gather<axis = 1>(x, zero)  b = Gather<axis = 1>(x, one)  y = Add(a, b)",
        """first = Gather<axis = 1>(x, zero)
        y = Loop(two, , first) <body = l (int64 i, bool on, float[3] s) => (bool more, float[3] t) {
          more = Identity(on)  step = Gather<axis = 1>(x, i)  t = Add(s, step) }>""",
    ],
)
def test_steps_that_stop_at_the_old_length_are_refused(body):
    model = parse(f"""g (float[3, 2] x) => (float[3] y, float[3, 2] all)
      <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}> {{ all = Neg(x)  {body} }}""")
    assert "only the first 2 entries along axis 1" in refused(model, "--input-shape", "x=3x5")


def test_taking_the_first_or_the_last_step_suits_any_length():
    model = parse("""g (float[3, 2] x) => (float[3] a, float[3] b) <int64 i = {0}, int64 j = {-1}> {
      a = Gather<axis = 1>(x, i)  b = Gather<axis = 1>(x, j) }""")
    after, x = optimise(model, "--input-shape", "x=3x5"), normal(3, 5)
    assert_computes(after, {"x": x}, {"a": x[:, 0], "b": x[:, -1]})


def test_an_inner_size_of_1_grows_only_if_allowed():
    model = image_model(([1, 4], "c = ConstantOfShape(k)  y = Add(x, c)"), "1, 1, 4")
    flags = "--input-shape", "x=1x5x4"
    assert "axis 1 of input" in refused(model, *flags)
    x = normal(1, 5, 4)
    assert_computes(optimise(model, *flags, "--allow-unchecked"), {"x": x}, {"y": x})


def test_a_size_that_cannot_be_checked_is_changed_only_if_allowed():
    model = parse("g (float[1, 4] x) => (float[1, 4] y) { y = local.Mystery(x) }")
    assert "cannot be checked" in refused(model, "--input-shape", "x=1x6")
    after = optimise(model, "--input-shape", "x=1x6", "--allow-unchecked")
    assert shapes(after.graph.output) == {"y": [None, None]}


def two_rates(shape):
    model = parse(f"""g (float[{shape}] x, int64 sr) => (float[?, ?] y) <int64 high = {{16000}}> {{
      c = Equal(sr, high)
      y = If(c) <then_branch = t () => (float[?, ?] p) {{ p = MatMul(x, w) }},
                 else_branch = e () => (float[?, ?] q) {{ q = MatMul(x, v) }}> }}""")
    return with_initializers(model, {"w": normal(6, 2), "v": normal(4, 2)})


@pytest.mark.parametrize("shape", ["b, n", "1, 4"])
def test_a_fixed_value_removes_the_branch_that_cannot_take_the_size(shape):
    flags = "--input-shape", "x=1x6", "--input-value", "sr=16000"
    after, x = optimise(two_rates(shape), *flags), normal(1, 6)
    assert operators(after) == {"MatMul": 1}
    assert_computes(after, {"x": x}, {"y": x @ normal(6, 2)})
    graphir("opt", "in.onnx", "-o", "out.tflite", *flags)
    np.testing.assert_allclose(run_in_litert("out.tflite", [x])[0], x @ normal(6, 2), atol=1e-5)


def test_a_branch_that_may_run_must_take_the_new_size():
    assert "MatMul %q" in refused(two_rates("1, 4"), "--input-shape", "x=1x6")


def passing_on(declared):
    return parse(f"g ({declared} v) => ({declared} y) {{ y = Identity(v) }}")


@pytest.mark.parametrize(
    ("declared", "text", "value"),
    [
        ("int64", "9007199254740993", np.int64(9007199254740993)),
        ("int32[1]", "-7", np.int32([-7])),
        ("uint8", "2e2", np.uint8(200)),
        ("bool", "true", np.True_),
        ("bool[2]", "False,1", np.array([False, True])),
        ("float", "0.1", np.float32(0.1)),
        ("float16", "-inf", np.float16(-np.inf)),
        ("float[2, 3]", "2", np.full((2, 3), 2, "f4")),
        ("double[2, 2]", "1,2.5,3,4", np.array([[1, 2.5], [3, 4]])),
        ("int64[n]", "[1, 2, 3]", np.array([1, 2, 3])),
        ("int64[n]", "[]", np.array([], np.int64)),
        ("string[1]", "en", np.array(["en"], object)),
    ],
)
def test_a_value_takes_the_type_of_its_input(declared, text, value):
    after = optimise(passing_on(declared), "--input-value", f"v={text}")
    assert not after.graph.input
    np.testing.assert_array_equal(run(after, {})["y"], value, strict=True)


@pytest.mark.parametrize(
    ("declared", "text", "cause"),
    [
        ("int64", "1.5", "i64[], which cannot hold 1.5"),
        ("int64", "9223372036854775808", "cannot hold"),
        ("int32", "nan", "cannot hold nan"),
        ("uint8", "256", "cannot hold 256"),
        ("uint64", "-1", "cannot hold -1"),
        ("bool", "2", "cannot hold 2"),
        ("float16", "1e6", "cannot hold 1"),
        ("double", "1e999", "cannot hold"),
        ("float", "fast", 'cannot hold "fast"'),
        ("float[2]", "1,2,3", "cannot hold f32[3]"),
        ("float[100000, 100000, 100000]", "0", "too large"),
        ("seq(float[2])", "1", "is no tensor"),
    ],
)
def test_a_value_that_its_input_cannot_hold_is_refused(declared, text, cause):
    assert cause in refused(passing_on(declared), "--input-value", f"v={text}")


def listed_weights():
    model = parse(
        """g (float[1, 2, 3, 3] x, float[2, 2, 1, 1] w, float[2] s, float[2] b) =>
            (float[1, 2, 3, 3] y) { c = Conv(x, w)  v = Abs(s)
          y = BatchNormalization(c, s, b, b, v) }""",
        opset=11,
        ir_version=6,
    )
    return with_initializers(model, {"w": normal(2, 2, 1, 1), "s": normal(2), "b": -normal(2)})


def test_weights_that_are_listed_as_inputs_fold_once_frozen():
    model = listed_weights()
    summary = graphir("opt", save(model), "-o", "out.onnx").stdout
    assert "1 fold site needs constant weights" in summary
    assert "pass --freeze-defaults" in summary
    assert len(onnx.load("out.onnx").graph.input) == 4
    after = optimise(model, "--freeze-defaults")
    assert (list(shapes(after.graph.input)), operators(after)) == (["x"], {"Conv": 1})
    assert_same_results(model, after, 1e-5)


def test_a_norm_that_defaults_keep_from_its_layer_is_noted():
    model = listed_weights()
    del model.graph.input[2:]
    assert "--freeze-defaults" in graphir("opt", save(model), "-o", "out.onnx").stdout
    del model.graph.node[2]
    model.graph.node[0].output[0] = "y"
    assert "--freeze-defaults" not in graphir("opt", save(model), "-o", "out.onnx").stdout


def test_state_is_not_frozen_and_follows_its_output():
    model = parse("""g (float[2] x, float[2] h) => (float[2] y, float[2] next)
      <float[2] h = {0, 0}> { next = Add(x, h)  y = Neg(next) }""")
    onnx.helper.set_model_props(model, {"graphir.state.h": "next", "author": "me"})
    after = optimise(model, "--freeze-defaults", "--rename-output", "next=h1", "--strip-metadata")
    assert list(shapes(after.graph.input)) == ["x", "h"]
    assert [(each.key, each.value) for each in after.metadata_props] == [("graphir.state.h", "h1")]
    assert [each.key for each in optimise(model, "--drop-output", "next").metadata_props] == [
        "author"
    ]


HEADS = """g (float[2] x) => (float[2] a, float[2] b, float[2] c) <float[2] k = {1, 2}> {
  t = Neg(x)  a = Abs(t)  b = Relu(t)  u = Add(t, k)  c = local.Mystery(u) }"""


def test_a_dropped_output_takes_along_what_only_it_needs():
    after = optimise(parse(HEADS), "--drop-output", "c", "--drop-output", "a", "--passes", "none")
    assert (operators(after), list(after.graph.initializer)) == ({"Neg": 1, "Relu": 1}, [])
    assert_computes(after, {"x": normal(2)}, {"b": np.maximum(-normal(2), 0)})


@pytest.mark.parametrize("names", [("b", "a"), ("t", "x2")])
def test_outputs_may_trade_names_or_take_inner_ones(names):
    renames = [f"--rename-output={old}={new}" for old, new in zip("ab", names, strict=True)]
    after = optimise(parse(HEADS), "--drop-output", "c", *renames, "--passes", "none")
    x = np.float32([1, -2])
    assert_computes(after, {"x": x}, {names[0]: abs(x), names[1]: np.maximum(-x, 0)})
    assert "another output is called" in refused(parse(HEADS), "--rename-output", "a=b")


def test_weights_go_into_a_side_file_and_back():
    model = parse("g (float[1, 32] x) => (float[1, 32] y) { y = MatMul(x, w) }")
    source = save(with_initializers(model, {"w": normal(32, 32)}))
    feeds, expected = {"x": normal(1, 32)}, normal(1, 32) @ normal(32, 32)
    for flag, files in (("--side-file", ["in.onnx", "in.onnx.data"]), ("--no-side-file", [source])):
        graphir("opt", source, "-o", source, flag)
        assert sorted(path.name for path in Path().iterdir()) == files
        np.testing.assert_allclose(run(source, feeds)["y"], expected, atol=1e-5)
    assert "only ONNX has side files" in refusal("opt", source, "-o", "a.tflite", "--side-file")


def annotated():
    model = parse(
        """g (float[2] x, bool c) => (float[2] y) <float[2] k = {1, 2}, float[2] a> {
          a = local.Shift(x)
          y = If(c) <then_branch = t () => (float[2] p) { p = Add(a, k) },
                     else_branch = e () => (float[2] q) { q = Neg(a) }> }"""
        + function("Shift (v) => (w) { o = Constant<value = float {1}>()  w = Add(v, o) }")
    )
    pending = [model]
    while pending:
        message = pending.pop()
        for field, value in message.ListFields():
            if field.message_type:
                pending += [value] if hasattr(value, "ListFields") else value
        if hasattr(message, "doc_string"):
            message.doc_string = "private"
        if hasattr(message, "metadata_props"):
            message.metadata_props.add(key="stack_trace", value="private")
    return model


def test_metadata_is_stripped_at_every_level():
    after = optimise(annotated(), "--strip-metadata", "--passes", "none")
    assert b"private" not in after.SerializeToString()
    assert_same_results(annotated(), after, c=True)


def test_print_hides_metadata_but_saved_text_keeps_it():
    source = save(annotated())
    brief, whole = (graphir("print", source, *flags).stdout for flags in ([], ["--metadata"]))
    assert "private" not in brief
    assert "--metadata prints it" in brief
    graphir("opt", source, "-o", "saved.gir", "--passes", "none")
    assert Path("saved.gir").read_text() == whole
    assert whole.count("private") > 30
    Path("brief.gir").write_text(brief)
    graphir("verify", source, "brief.gir")
