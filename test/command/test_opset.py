"""`--opset N` keeps a model's meaning, or refuses."""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from harness import (
    assert_same_results,
    function,
    operators,
    opset_of,
    optimise,
    parse,
    random_feeds,
    refusal,
    run,
    save,
)

OLDEST, NEWEST = 7, 28

# Two versions of a kernel may sum in different orders: a few float32 roundings.
TOLERANCE = 1e-6


class Case(NamedTuple):
    """`body` computes y from x, at the opset before `op` changed in `change`."""

    op: str
    change: int
    body: str
    x: str = "float[2, 3, 4]"
    y: str = "float[?, ?, ?]"
    latest: int = 23  # Lower where ONNX Runtime has no later kernel.

    def model(self):
        return parse(f"g ({self.x} x) => ({self.y} y) {{ {self.body} }}", self.change - 1)

    def __str__(self):
        return f"{self.op}{self.change}"


def constant(name, kind, values):
    return f"{name} = Constant <value = {kind} {{{values}}}> () "


def resize(scales, attributes):
    return constant("s", "float[4]", scales) + f"y = Resize <{attributes}> (x, s)"


IMAGE = {"x": "float[1, 2, 5, 7]", "y": "float[?, ?, ?, ?]"}
HALF = {"x": "float16[2, 3, 4]", "y": "float16[?, ?, ?]"}
MOMENTS = constant("c", "float[3]", "1, 2, 0.5")
GRID = constant("grid", "float[1, 1, 3, 2]", "-0.9, 0.3, 0.2, 0.7, 0.55, -0.4")
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare"

CASES = [
    Case("BatchNormalization", 9, MOMENTS + "y = BatchNormalization <spatial=1> (x, c, c, c, c)"),
    Case("BatchNormalization", 14, MOMENTS + "y = BatchNormalization(x, c, c, c, c)"),
    *(
        case
        for mode in ('mode = "nearest"', 'mode = "linear"')
        for case in (
            Case("Upsample", 9, f"y = Upsample <{mode}, scales=[1.0, 1.0, 2.0, 1.5]> (x)", **IMAGE),
            Case(
                "Upsample", 10, resize("1, 1, 2.5, 3", mode).replace("Resize", "Upsample"), **IMAGE
            ),
            Case("Resize", 11, resize("1, 1, 2.5, 3", mode), **IMAGE),
            Case("Resize", 11, resize("1, 1, 0.6, 0.75", mode), **IMAGE),
        )
    ),
    Case("Resize", 11, resize("1, 1, 0.6, 2", 'mode = "linear"'), **IMAGE),
    Case(
        "Resize",
        13,
        constant("none", "float[0]", "")
        + constant("sizes", "int64[4]", "1, 2, 8, 9")
        + "y = Resize(x, none, none, sizes)",
        **IMAGE,
    ),
    Case(
        "Resize",
        13,
        constant("none", "float[0]", "")
        + constant("size", "int64[4]", "1, 2, 8, 4")
        + "y = Resize(x, none, none, size)",
        **IMAGE,
    ),
    Case("Dropout", 10, "y, mask = Dropout <ratio = 0.3> (x)"),
    Case("Dropout", 12, "y = Dropout <ratio = 0.3> (x)"),
    Case("Dropout", 12, "y = Dropout(x)"),
    Case("Slice", 10, "y = Slice <starts = [1, -3], ends = [99, -1], axes = [1, 2]> (x)"),
    Case("Slice", 10, "y = Slice <starts = [1], ends = [2]> (x)"),
    Case("TopK", 10, "y, at = TopK <k = 2, axis = 1> (x)"),
    Case("Clip", 11, "y = Clip <min = -1.0, max = 0.5> (x)"),
    Case("Clip", 11, "y = Clip <max = 0.5> (x)"),
    Case("Clip", 11, "y = Clip <min = -1.0> (x)", **HALF),
    Case("Pad", 11, "y = Pad <pads = [0, 1, 2, 0, 0, 1], value = 1.5> (x)"),
    Case("Pad", 11, 'y = Pad <pads = [0, 1, 2, 0, 0, 1], mode = "reflect"> (x)'),
    Case(
        "Scatter",
        11,
        constant("at", "int64[1, 1, 2]", "2, 0")
        + constant("new", "float[1, 1, 2]", "8, 9")
        + "y = Scatter <axis = 1> (x, at, new)",
    ),
    Case("Erf", 13, "y = Erf(x)"),
    *(
        Case(op, 13, f"y = {op} {axis} (x)")
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for axis in ("", "<axis = 0>", "<axis = -2>", "<axis = 2>")
    ),
    Case("Softmax", 13, "y = Softmax(x)", x="float[n, m, 4]"),
    Case("ReduceSum", 13, "y = ReduceSum <axes = [0, -1]> (x)"),
    Case("ReduceSum", 13, "y = ReduceSum(x)"),
    Case("Squeeze", 13, "y = Squeeze <axes = [2]> (x)", x="float[1, 3, 1, 2]"),
    Case("Squeeze", 13, "y = Squeeze(x)", x="float[2, 3, 1, 2]"),
    Case("Unsqueeze", 13, "y = Unsqueeze <axes = [0, -1]> (x)", x="float[3]"),
    Case("Split", 13, "a, y = Split <axis = 2, split = [1, 3]> (x)"),
    Case("Split", 13, "a, y = Split <axis = 2> (x)"),
    Case("Split", 18, "a, y = Split <axis = 2> (x)"),
    Case("Split", 18, constant("s", "int64[2]", "1, 3") + "a, y = Split <axis = 2> (x, s)"),
    Case(
        "RoiAlign",
        16,
        constant("box", "float[1, 4]", "0.5, 1, 5, 3.5")
        + constant("batch", "int64[1]", "0")
        + "y = RoiAlign <output_height = 2, output_width = 3> (x, box, batch)",
        latest=21,
        **IMAGE,
    ),
    *(
        Case(f"Reduce{kind}", 18, f"a = Abs(x) y = Reduce{kind} {axes} (a)")
        for kind in REDUCTIONS.split()
        for axes in ("", "<axes = [0, -1]>")
    ),
    Case("DFT", 20, "y = DFT(x)", x="float[2, 4, 3, 1]", y=IMAGE["y"]),
    Case("DFT", 20, "y = DFT <axis = 2> (x)", x="float[2, 3, 4, 1]", y=IMAGE["y"]),
    *(
        Case("GridSample", 20, GRID + f"y = GridSample {mode} (x, grid)", latest=21, **IMAGE)
        for mode in ("", '<mode = "bilinear">', '<mode = "bicubic">', '<mode = "nearest">')
    ),
]

REFUSALS = [
    (
        Case("BatchNormalization", 9, MOMENTS + "y = BatchNormalization<spatial=0>(x, c, c, c, c)"),
        "spatial=0",
    ),
    (
        Case("BatchNormalization", 14, MOMENTS + "y, m, v, p, q = BatchNormalization(x,c,c,c,c)"),
        "training outputs",
    ),
    (
        Case(
            "Scan",
            9,
            """y = Scan("", x) <num_scan_inputs = 1,
                 body = b (float[4] row) => (float[4] out) { out = Neg(row) }>""",
        ),
        "batch axis",
    ),
    (Case("ImageScaler", 10, "y = ImageScaler <bias = [1.0, 2.0]> (x)", **IMAGE), "experimental"),
    (Case("MeanVarianceNormalization", 9, "y = MeanVarianceNormalization(x)", **IMAGE), "changed"),
    (Case("Dropout", 10, "kept, y = Dropout(x)"), "mask"),
    # In ONNX Runtime the mask is all false before opset 12, and all true from then on.
    (Case("Dropout", 12, "kept, y = Dropout(x)", y="bool[2, 3, 4]"), "mask"),
    (Case("Resize", 11, resize("1, 1, 0.6, 2", 'mode = "nearest"'), **IMAGE), "rounds"),
    (Case("Resize", 11, "y = Resize(x, x)", x="float[1]", y="float[?]"), "not constant"),
    (
        Case(
            "Resize",
            13,
            'y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn"> (x, x, x)',
            x="float[1]",
            y="float[?]",
        ),
        "tf_half_pixel_for_nn",
    ),
    (Case("Erf", 13, "y = Erf(x)", x="int32[2]", y="int32[2]"), "integers"),
]


def raise_opset(model, opset):
    result = optimise(model, "--opset", opset, "--passes", "none")
    assert opset_of(result) == opset
    assert all(opset_of(callee) == opset for callee in result.functions)
    return result


def test_a_refusal_names_the_highest_opset_that_works():
    text = """g (int32[2] x) => (int32[2] y, bool[2] mask) {
      y = Erf(x)  f = Cast <to = 1> (x)  kept, mask = Dropout(f)  noise = RandomUniformLike(f) }"""
    message = refusal("opt", save(parse(text, 11)), "-o", "out.onnx", "--opset", 23)
    assert "the highest opset that works is 11" in message


@pytest.mark.parametrize("case", CASES, ids=str)
def test_results_are_kept(case):
    for opset in (case.change, case.latest):
        assert_same_results(case.model(), raise_opset(case.model(), opset), TOLERANCE)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_results_are_kept_in_a_region(case):
    model = parse(
        f"""g ({case.x} x, bool flag) => ({case.y} z) {{
          z = If(flag) <then_branch = a () => ({case.y} y) {{ {case.body} }},
                        else_branch = b () => ({case.y} y) {{ {case.body} }}>
        }}""",
        case.change - 1,
    )
    assert_same_results(model, raise_opset(model, case.latest), TOLERANCE, flag=True)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_results_are_kept_in_a_function(case):
    model = parse(
        f"g ({case.x} x) => ({case.y} y) {{ y = local.F(x) }}"
        + function(f"F (x) => (y) {{ {case.body} }}", case.change - 1),
        case.change - 1,
    )
    result = raise_opset(model, case.latest)
    assert operators(result)["local.F"] == 1
    assert_same_results(case.model(), result, TOLERANCE)


@pytest.mark.parametrize(("case", "cause"), REFUSALS, ids=str)
def test_what_has_no_later_form_is_refused(case, cause):
    message = refusal("opt", save(case.model()), "-o", "out.onnx", "--opset", 21)
    for part in ("in.onnx", case.op, f"opset {case.change}", cause):
        assert part in message


@pytest.mark.parametrize("opset", [21, 23])
def test_group_normalization_repeats_its_scale_for_each_channel(opset):
    model = parse(
        """g (float[2, 6, 5] x, float[2] scale, float[2] bias) => (float[2, 6, 5] y) {
          y = GroupNormalization <num_groups = 2> (x, scale, bias)
        }""",
        opset=18,
    )
    # The variance is a difference of float32 means, which loses about a digit.
    assert_same_results(model, raise_opset(model, opset), 1e-5)


def breaking_changes():
    """Each (operator, opset) whose schema makes an older node invalid or changes a default."""
    history = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "" and schema.since_version <= NEWEST:
            history[schema.name].append(schema)
    for name, schemas in history.items():
        for old, new in pairwise(sorted(schemas, key=lambda schema: schema.since_version)):
            was, now = old.attributes, new.attributes
            if new.since_version > OLDEST and (
                new.deprecated
                or new.min_input > old.min_input
                or any(k not in now or was[k].default_value != now[k].default_value for k in was)
                or any(now[k].required and k not in was for k in now)
            ):
                yield name, new.since_version


def test_every_breaking_schema_change_has_a_case():
    covered = {(case.op, case.change) for case in CASES + [case for case, _ in REFUSALS]}
    changes = set(breaking_changes())
    assert {("Clip", 11), ("Softmax", 13), ("Scatter", 11)} <= changes
    assert changes - covered == set()


@pytest.mark.parametrize("opset", [13, 14])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax_still_takes_empty_tensors(axis, opset):
    text = f"g (float[a,b,c,d] x) => (float[a,b,c,d] y) {{ y = Softmax <axis = {axis}> (x) }}"
    model = parse(text, opset=12)
    result = raise_opset(model, opset)
    assert_same_results(model, result, TOLERANCE)
    for shape in [(0, 3, 4, 2), (2, 0, 4, 2), (2, 3, 0, 2), (2, 3, 4, 0), (0, 3, 0, 1)]:
        assert_same_results(model, result, x=np.zeros(shape, np.float32))


def test_a_stale_recorded_rank_does_not_decide_the_softmax_axes():
    text = "g (float[2, 3, 4] x) => (float[2, 3, 4] y) {} {{ h = Neg(x) y = Softmax(h) }}"
    result = raise_opset(parse(text.format("<float[2, 12] h>"), opset=12), 13)
    del result.graph.value_info[:]
    assert_same_results(parse(text.format(""), opset=12), result, TOLERANCE)


def test_a_recorded_rank_that_inference_cannot_confirm_is_not_trusted():
    model = parse(
        """g (float[2, 3, 4] x, int64[?] shape) => (float[?, ?, ?] y) <float[2, 12] h> {
          h = Reshape(x, shape) z = Softmax(h) y = Reshape(z, shape)
        }""",
        opset=12,
    )
    assert_same_results(model, raise_opset(model, 13), TOLERANCE, shape=[2, 3, 4])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_recorded_shapes_stay_valid_when_pooling_drops_its_last_window(op):
    # Inference counts a window that starts in the right padding only before opset 22.
    model = parse(f"""g (float[1, 1, 5] x) => (float[1, 1, 1] y) <float[1, 1, 4] h> {{
      h = {op} <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)
      y = GlobalMaxPool(h)
    }}""")
    onnx.checker.check_model(model, full_check=True)
    assert_same_results(model, raise_opset(model, 22), TOLERANCE)


def mean_in_function(second_call):
    return parse(
        f"""g (float[2, 3] x) => (float[?, ?] y, float[?, ?] z) {{
          y = local.Mean <over = [0]> (x)
          z = local.Mean {second_call} (x)
        }}"""
        + function("Mean <over> (p) => (q) { q = ReduceMean <axes: ints = @over> (p) }")
    )


def test_an_attribute_that_callers_give_becomes_an_input():
    model = mean_in_function("<over = [1]>")
    assert_same_results(model, raise_opset(model, 18), TOLERANCE)


def test_an_attribute_that_a_caller_omits_is_refused():
    message = refusal("opt", save(mean_in_function("")), "-o", "out.onnx", "--opset", 18)
    assert "'axes'" in message
    assert "caller" in message


def test_metadata_is_kept():
    model = parse("g (float[2, 3] x) => (float[2, 1] y) { y = ReduceMax <axes = [1]> (x) }")
    model.graph.node[0].name = "largest"

    def holders(model):
        return [model, model.graph, model.graph.node[-1], *model.graph.input, *model.graph.output]

    for i, holder in enumerate(holders(model)):
        holder.doc_string = f"doc {i}"
        holder.metadata_props.add(key="key", value=str(i))
    result = raise_opset(model, 21)
    assert result.graph.node[-1].name == "largest"
    for after, before in zip(holders(result), holders(model), strict=True):
        assert after.doc_string == before.doc_string
        assert after.metadata_props == before.metadata_props


def test_ir_3_weights_do_not_become_inputs():
    text = "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Add(x, w) }"
    model = parse(text, opset=8, ir_version=3)
    result = raise_opset(model, 21)
    assert result.ir_version == 10
    assert [value.name for value in result.graph.input] == ["x"]
    feeds = random_feeds(model)
    np.testing.assert_array_equal(run(result, feeds)["y"], feeds["x"] + np.float32([1, 2]))


NEGATE = "g (float[2] x) => (float[2] y) { y = Neg(x) }"


def test_the_opset_is_never_lowered():
    assert opset_of(optimise(parse(NEGATE, opset=18), "--opset", 13)) == 18


@pytest.mark.parametrize(("old", "new", "cause"), [(6, 13, "too old"), (13, 99, str(NEWEST))])
def test_opsets_out_of_range_are_refused(old, new, cause):
    assert cause in refusal("opt", save(parse(NEGATE, old)), "-o", "out.onnx", "--opset", new)


def test_training_graphs_are_not_left_behind():
    model = parse(NEGATE)
    model.training_info.add(algorithm=onnx.parser.parse_graph("t () => (float[2] z) {z = Abs(y)}"))
    assert "training" in refusal("opt", save(model), "-o", "out.onnx", "--opset", 21)
