"""Small models that ask a pass for far more work or memory than they hold."""

import numpy as np
import onnx
import tflite
from circle_conversion import assert_agrees, convert, counts
from harness import (
    assert_same_results,
    explanation,
    function,
    graphir,
    operators,
    optimise,
    parse,
    refusal,
    report_of_pass,
    run,
    save,
    with_initializers,
)


def repeated(text, count, separator=" "):
    return separator.join(text.format(i=i, next=i + 1) for i in range(count))


def refusal_to_convert(model, *arguments):
    return refusal("opt", save(model), "-o", "out.tflite", "--check", "off", *arguments)


def test_folding_stops_when_a_chain_keeps_growing():
    model = parse(f"""g () => (float[?] a250) <float[1] a0 = {{1}}, int64[2] more = {{0, 1000}}> {{
      {repeated("a{next} = Pad(a{i}, more)", 250)} }}""")
    after = optimise(model, "--passes", "fold-constants", "--report", "report.json")
    assert 0 < operators(after)["Pad"] < 250
    (note,) = report_of_pass("fold-constants")["refusals"]
    assert "far more than the model holds" in note["reason"]
    assert_same_results(model, after)


def test_constants_that_two_wide_nodes_share_are_not_stored_twice():
    parts = {f"c{i}": np.full(16, i, np.float32) for i in range(100)}
    model = parse(f"""g () => (float[?] a, float[?] b) {{
      a = Concat<axis=0>({",".join(parts)})  b = Concat<axis=0>({",".join(reversed(parts))}) }}""")
    assert operators(optimise(with_initializers(model, parts))) == {"Concat": 2}


def test_calls_that_double_are_refused_before_they_are_inlined():
    # The leaf is empty, so the graph would never grow.
    text = "g (float[2] x) => (float[2] y) { y = local.F60(x) }" + function("F0 (p) => (p) {}")
    for i in range(60):
        text += function(f"F{i + 1} (p) => (q) {{ a = local.F{i}(p)  q = local.F{i}(a) }}")
    assert "limit added-nodes=" in refusal_to_convert(parse(text))


def test_regions_may_not_nest_deeper_by_inlining():
    text = "g (float[2] x, bool c) => (float[2] y) { y = local.F70(x, c) }"
    text += function("F0 (p, c) => (q) { q = Neg(p) }")
    for i in range(70):
        text += function(f"""F{i + 1} (p, c) => (q) {{ q = If(c) <
          then_branch = yes () => (float[2] a) {{ a = local.F{i}(p, c) }},
          else_branch = no () => (float[2] b) {{ b = Abs(p) }}> }}""")
    assert "limit nesting=64" in refusal_to_convert(parse(text))


def test_tables_that_each_fit_may_not_add_up():
    model = parse(f"""g (float[1, 16, 2] x0) => (float[1, 16, 2] x40) {{
      {repeated("x{next} = DFT(x{i})", 40)} }}""")
    assert "too many tables" in refusal_to_convert(model, "--limit", "check-bytes=100000")


def test_tables_of_positions_may_not_add_up():
    model = parse(f"""g (float[1, 1, 200] x0) => (float[1, 1, 200] x40)
      <int64[3] up = {{1, 1, 301}}, int64[3] down = {{1, 1, 200}}> {{
      {repeated('w{i} = Resize(x{i}, "", "", up)  x{next} = Resize(w{i}, "", "", down)', 40)} }}""")
    assert "too many tables" in refusal_to_convert(model, "--limit", "check-bytes=50000")


def test_a_long_list_in_a_function_becomes_a_tensor_that_its_users_share():
    numbers = repeated("{i}.0", 2000, ",")
    text = "g (float[2000] x) => (float[2000] y) { y = local.F(x) }"
    text += function(f"F (p) => (q) {{ c = Constant<value_floats=[{numbers}]>()  q = Mul(p, c) }}")
    after = optimise(parse(text))
    assert [attribute.name for attribute in after.functions[0].node[0].attribute] == ["value"]
    assert_same_results(parse(text), after)


def test_a_wide_loop_body_counts_as_long():
    model = parse(f"""g (float[1] x) => (float[50000, 999] y) <int64 trips = {{50000}}> {{
      y = Loop(trips, "") <body = b (int64 i, bool go) => (bool go, float[999] row) {{
        row = Concat<axis=0>({repeated("x", 999, ",")}) }}> }}""")
    assert "moderate number of trips" in refusal_to_convert(model)


def test_an_einsum_of_very_many_operands_is_refused():
    model = parse(f"""g (float[2] x) => (float[2] y) {{
      y = Einsum<equation="{repeated("i", 5000, ",")}->i">({repeated("x", 5000, ",")}) }}""")
    assert "at most 64 operands" in refusal_to_convert(model)


def test_the_readers_of_a_sequence_are_resolved_together():
    model = parse(f"""g (float[100, 2] x) => (float[202] y) {{
      rows = SplitToSequence<keepdims=0>(x)  {repeated("r{i} = SequenceAt(rows, p{i})", 101)}
      y = Concat<axis=0>({repeated("r{i}", 101, ",")}) }}""")
    with_initializers(model, {f"p{i}": np.int64(99 - 2 * min(i, 99)) for i in range(101)})
    convert(model, "--report", "report.json")
    assert report_of_pass("simplify")["counters"]["sequence"] == 1
    assert counts()["STRIDED_SLICE"] == 50  # One for each row that is read.
    assert_agrees(model)


def growing_sequence(position):
    """Each of 100 steps adds an item, and reads the length and two items."""
    step = f"""s{{next}} = SequenceInsert(s{{i}}, x{{i}}{position})
      n{{i}} = SequenceLength(s{{next}})  count{{i}} = Cast<to = 1>(n{{i}})
      a{{i}} = SequenceAt(s{{next}}, last)  b{{i}} = SequenceAt(s{{next}}, p{{i}})
      c{{i}} = Div(b{{i}}, count{{i}})  d{{i}} = Sub(a{{i}}, c{{i}})  x{{next}} = Cos(d{{i}})"""
    model = parse(f"""g (float[2] x0) => (float[2] x100) <int64 last = {{-1}}> {{
      s0 = SequenceConstruct(x0, x0)  {repeated(step, 100)} }}""")
    return with_initializers(model, {f"p{i}": np.int64(i // 2) for i in range(100)})


def test_a_long_sequence_is_read_without_running_all_its_appends():
    model = growing_sequence("")
    convert(model, "--report", "report.json")
    assert report_of_pass("decompose")["checks"]["passed"] < 2 * 64
    assert_agrees(model)


def test_simplify_reads_only_the_start_of_a_sequence_that_grows():
    optimise(growing_sequence(""), "--passes", "simplify", "--report", "report.json")
    # Two rewrites for each step: the length, and both items at once.
    assert 0 < report_of_pass("simplify")["counters"]["sequence"] <= 2 * 34


def test_reads_among_other_insertions_may_not_add_up():
    model = growing_sequence(", last")
    assert "limit check-bytes=" in refusal_to_convert(
        model, "--limit", "check-bytes=10000000", "--disable-rule", "sequence"
    )


def test_a_gru_is_not_given_weights_that_are_only_broadcast():
    def gate(name, state):
        return f"""{name}x = MatMul(x, w)  {name}h = MatMul({state}, w)
          {name}s = Add({name}x, {name}h)"""

    model = parse(f"""g (float[1, 60000] x, float[1, 60000] h) => (float[1, 60000] y)
      <float one = {{1}}, float half = {{0.5}}, int64[2] square = {{60000, 60000}}> {{
      w = Expand(half, square)
      {gate("z", "h")}  z = Sigmoid(zs)  {gate("r", "h")}  r = Sigmoid(rs)
      reset = Mul(r, h)  {gate("n", "reset")}  n = Tanh(ns)
      rest = Sub(one, z)  fresh = Mul(rest, n)  kept = Mul(z, h)  y = Add(fresh, kept) }}""")
    assert "broadcast ones" in explanation(model, "--passes", "fuse-gru")


def test_transposes_stay_round_a_clip_whose_bounds_have_too_many_axes():
    model = parse("""g (float[2, 3] x) => (float[2, 3] y) <float[1, 1, 1, 1] low = {0}> {
      a = Transpose(x)  b = Clip(a, low)  y = Transpose(b) }""")
    assert operators(optimise(model))["Transpose"] == 2


def test_a_subgraph_does_not_take_the_name_of_a_function_that_stays():
    model = parse("""g (float[2] x, bool c) => (float[2] y, float[2] z) {
      y, z = subgraph.g2(x)
      w = If(c) <then_branch = yes () => (float[2] a) { a = Neg(x) },
                 else_branch = no () => (float[2] b) { b = Abs(x) }> }
      <domain: "subgraph", opset_import: ["": 17]> g2 (p) => (q) { q = Neg(p) }""")
    model.opset_import.add(domain="subgraph", version=1)
    model.graph.output.add(name="w")
    assert "cannot be inlined" in refusal_to_convert(model)


def test_weights_that_layers_share_are_transposed_alike():
    model, main = tflite.start()
    x, weights = main.input(tflite.normal(1, 2, 4)), main.constant(tflite.normal(4, 4) / 2)
    for _ in range(3):
        options = tflite.table("FullyConnectedOptions", keepNumDims=True)
        x = main.op("FULLY_CONNECTED", [x, weights, -1], options=options)
    main.returns(x)
    graphir("opt", tflite.save(model), "-o", "out.onnx")
    (actual,) = run("out.onnx", {"t0": main.feeds[0]}).values()
    tflite.assert_close([actual], tflite.run_in_litert("in.tflite", main.feeds))
    assert len(onnx.load("out.onnx").graph.initializer) == 1
