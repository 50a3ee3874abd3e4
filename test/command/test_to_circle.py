"""Whole models from ONNX to Circle and TFLite: layout, fusion, control flow and refusals."""

import numpy as np
import pytest
import tflite
from circle_conversion import assert_agrees, convert, counts, single, weights
from harness import function, graphir, parse, refusal, save, with_initializers
from onnx import helper


def with_weights(text, opset=17, **shapes):
    return with_initializers(
        parse(text, opset), {name: weights(*shape) for name, shape in shapes.items()}
    )


def residual_network():
    text = """g (float[1, 3, 12, 12] image) => (float[1, 4, 6, 6] features, float[1, 5] logits)
      <float[4] variance = {1, 2, 3, 4}, float zero = {0}, float six = {6}> {
        a = Conv <pads = [1, 1, 1, 1]> (image, w1)
        b = BatchNormalization(a, scale, shift, shift, variance)
        c = Relu(b)
        d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
        e = Conv <group = 4, pads = [1, 1, 1, 1]> (d, w2)
        f = Clip(e, zero, six)
        sum = Add(f, d)
        features = Relu(sum)
        pooled = GlobalAveragePool(features)
        flat = Flatten(pooled)
        product = MatMul(flat, w3)
        logits = Add(bias, product)
    }"""
    shapes = {"w1": (4, 3, 3, 3), "w2": (4, 1, 3, 3), "w3": (4, 5), "bias": (5,)}
    return with_weights(text, scale=(4,), shift=(4,), **shapes)


@pytest.mark.parametrize("options", [(), ("--passes", "none", "--check", "model")])
def test_network_keeps_transposes_at_its_edges_and_folds_the_rest(options):
    model = residual_network()
    assert_agrees(model, convert(model, *options))
    layers = ["CONV_2D", "MAX_POOL_2D", "DEPTHWISE_CONV_2D", "ADD", "MEAN", "FULLY_CONNECTED"]
    assert counts() == {"TRANSPOSE": 2, "RESHAPE": 1} | dict.fromkeys(layers, 1)


def test_circle_and_text_hold_the_same_model():
    model = residual_network()
    graphir("verify", "in.onnx", convert(model, output="out.circle"))
    graphir("opt", convert(model, "--target", "tflite", output="after.gir"), "-o", "a.tflite")
    graphir("opt", convert(model, "--passes", "none", output="before.gir"), "-o", "b.tflite")
    for path in ("a.tflite", "b.tflite"):
        assert_agrees(model, path)
        assert counts(path) == counts(convert(model))


def test_interface_keeps_names_order_and_types():
    model = parse("""g (int64[n] z, float[n, 2] a, bool[1] unused)
        => (float[n, 2] same, int64[n] y, int64[n] again, int64[2] shape) {
      same = Identity(a)
      y = Neg(z)
      again = Neg(z)
      shape = Shape(a)
    }""")
    assert_agrees(model, convert(model, "--input-shape", "z=3"))
    (graph,) = tflite.load("out.tflite").subgraphs
    names = [graph.tensors[i].name.decode() for i in [*graph.inputs, *graph.outputs]]
    assert names == ["z", "a", "unused", "same", "y", "again", "shape"]


def test_gelu_is_fused_within_a_function_and_an_omitted_input_stays_omitted():
    model = parse(
        """g (float[2, 8] x) => (float[2, 8] y) <float top = {0.75}> {
          y = local.Block <slope = 0.25> (x, "", top)
        }"""
        + function("""Block <slope> (x, low, high) => (y) {
          root = Constant <value = float {1.41421356}> ()
          one = Constant <value = float {1}> ()
          half = Constant <value = float {0.5}> ()
          a = Div(x, root)  b = Erf(a)  c = Add(b, one)  d = Mul(x, c)  e = Mul(d, half)
          f = LeakyRelu <alpha: float = @slope> (e)
          y = Clip(f, low, high)
        }""")
    )
    assert_agrees(model, convert(model, "--passes", "none"))
    assert counts() == {"GELU": 1, "LEAKY_RELU": 1, "MINIMUM": 1}


def test_rows_that_are_masked_whole_are_still_found():
    model = parse("""g (float[2, 3, 3] scores, bool[3, 3] seen) => (float[2, 3, 3] y)
      <float zero = {0}, float never = {-inf}> {
        mask = Where(seen, zero, never)
        sum = Add(scores, mask)
        shares = Softmax(sum)
        lost = IsNaN(shares)
        y = Where(lost, zero, shares)
    }""")
    assert_agrees(model, convert(model), seen=np.tri(3, k=-1, dtype=bool))


@pytest.mark.parametrize(
    ("masking", "sums"),
    [
        ("both = Add(first, second)  sum = Add(scores, both)", 1),
        ("part = Add(scores, first)  sum = Add(part, second)", 2),
    ],
)
def test_a_row_that_two_masks_hide_together_is_found(masking, sums):
    model = parse(f"""g (float[3, 3] q, bool[3, 3] a, bool[3] b) => (float[3, 3] y)
      <float zero = {{0}}, float never = {{-inf}}> {{
        first = Where(a, zero, never)  second = Where(b, zero, never)
        scores = MatMul(q, q)
        {masking}
        shares = Softmax(sum)  lost = IsNaN(shares)  y = Where(lost, zero, shares)
    }}""")
    assert_agrees(model, convert(model), a=np.tri(3, dtype=bool), b=np.array([False, True, True]))
    assert counts()["SUM"] == sums


def gru_cell_loop(batch):
    text = f"""g (float[{batch}, 4, 3] xs, float[{batch}, 5] first) => (float[{batch}, 5] last)
      <int64 steps = {{4}}, bool always = {{1}}> {{
        last = Loop(steps, always, first) <body = cell (int64 t, bool go, float[{batch}, 5] h)
            => (bool on, float[{batch}, 5] next) {{
          x = Gather <axis = 1> (xs, t)
          xg = Gemm <transB = 1> (x, w, b)
          hg = Gemm <transB = 1> (h, u, b)
          xr, xz, xn = Split <axis = 1> (xg)
          hr, hz, hn = Split <axis = 1> (hg)
          rs = Add(xr, hr)  r = Sigmoid(rs)
          zs = Add(xz, hz)  z = Sigmoid(zs)
          rh = Mul(r, hn)  ns = Add(xn, rh)  n = Tanh(ns)
          gap = Sub(h, n)  kept = Mul(gap, z)  next = Add(kept, n)
          on = Identity(go)
        }}>
    }}"""
    return with_weights(text, w=(15, 3), u=(15, 5), b=(15,))


@pytest.mark.parametrize("batch", [1, 2])
def test_gru_cell_loop_becomes_a_gru_where_circle_computes_it(batch):
    model = gru_cell_loop(batch)
    text = graphir("print", convert(model, "--passes", "none", output="out.circle")).stdout
    assert (text.count("circle.GRU("), "LOGISTIC" in text) == ((1, False), (0, True))[batch - 1]
    graphir("verify", "in.onnx", "out.circle")
    assert_agrees(model, convert(model))


@pytest.mark.parametrize("flag", [True, False])
def test_if_becomes_subgraphs(flag):
    model = with_weights(
        """g (bool flag, float[1, 2, 4] x) => (float[1, 2, 4] y, float[1, 2, 4] z) {
          y, z = If(flag) <
            then_branch = yes () => (a, b) { a = Conv(x, w)  b = Identity(x) },
            else_branch = no () => (c, d) { c = Softplus(x)  d = Identity(c) }>
        }""",
        w=(2, 2, 1),
    )
    assert_agrees(model, convert(model, "--check", "model"), flag=flag)
    assert counts()["IF"] == 1


def test_a_branch_that_returns_a_constant_twice_stores_it_twice():
    # LiteRT would free a RESHAPE of it in each run.
    model = with_weights(
        """g (bool flag, float[3] x) => (float[3] y, float[3] z) {
          y, z = If(flag) <then_branch = yes () => (a, b) { a = Identity(w)  b = Identity(w) },
                           else_branch = no () => (c, d) { c = Relu(x)  d = Neg(x) }>
        }""",
        w=(3,),
    )
    path = convert(model)
    assert "RESHAPE" not in counts()
    for flag in (True, False):
        assert_agrees(model, path, flag=flag)


def test_the_log_sum_exp_of_a_hidden_row_is_not_nan():
    model = parse(
        """g (float[2, 2] x) => (float[2, 1] y) <int64[1] last = {-1}> {
      y = ReduceLogSumExp(x, last) }""",
        18,
    )
    (y,) = tflite.run_in_litert(convert(model), [np.float32([[-np.inf, -np.inf], [0, 0]])])
    # LiteRT's arithmetic turns -inf into the lowest float.
    np.testing.assert_allclose(y, [[np.finfo(np.float32).min], [np.log(2)]], rtol=1e-6)


@pytest.mark.parametrize("limit", [0, 2, 100])
def test_loop_of_unknown_trips_becomes_while(limit):
    model = parse("""g (int64 limit, float[3] x, float[3] step) => (float[3] y, int64 count)
      <bool always = {1}, int64 zero = {0}, float most = {50}> {
        y, count = Loop(limit, always, x, zero) <body = b (int64 i, bool go, float[3] s, int64 n)
            => (bool on, float[3] next, int64 total) {
          size = Abs(step)
          next = Add(s, size)
          top = ReduceMax <keepdims = 0> (next)
          below = Less(top, most)
          on = And(go, below)
          total = Add(n, i)
        }>
    }""")
    assert_agrees(model, convert(model), limit=limit)
    assert counts()["WHILE"] == 1


def test_loops_of_known_trips_are_unrolled_with_their_sequences():
    model = parse("""g (float[3, 2] x) => (float[2, 3] grown, float[3, 2] rows, float[2, 3] sums)
      <int64 trips = {3}, bool always = {1}, float[2] zeros = {0, 0}> {
        none = SequenceEmpty()
        parts = SplitToSequence <keepdims = 0> (x)
        all, rows = Loop(trips, always, none) <body = b (int64 i, bool go, seq(float[2]) list)
            => (bool on, seq(float[2]) longer, float[2] row) {
          part = SequenceAt(parts, i)
          row = Exp(part)
          longer = SequenceInsert(list, part)
          on = Identity(go)
        }>
        grown = ConcatFromSequence <axis = 1, new_axis = 1> (all)
        total, sums = Scan(zeros, x) <num_scan_inputs = 1, scan_input_directions = [1],
            scan_output_axes = [1], body = s (float[2] sum, float[2] term) => (next, shown) {
          next = Add(sum, term)
          shown = Identity(next)
        }>
    }""")
    assert_agrees(model, convert(model, "--check", "model"))
    assert "WHILE" not in counts()


@pytest.mark.parametrize(
    ("case", "name", "version"),
    [
        (single("MatMul", (2, 3, 4), weights(4, 5)), "FULLY_CONNECTED", 5),
        (single("Expand", (3, 1), [3, 5000]), "BROADCAST_TO", 2),
        (single("Transpose", (2, 3, 2, 3, 2)), "TRANSPOSE", 4),
        (single("ConvTranspose", (1, 2, 3, 3), weights(2, 2, 2, 2)), "TRANSPOSE_CONV", 3),
        (single("Resize", (1, 2, 3, 3), None, [1, 1, 2, 2.0], mode="linear"), "RESIZE_BILINEAR", 3),
        (
            single("Conv", (1, 2, 5, 5), weights(2, 1, 2, 2), group=2, dilations=[2, 2]),
            "DEPTHWISE_CONV_2D",
            2,
        ),
    ],
)
def test_operator_has_the_version_that_its_options_need(case, name, version):
    codes = tflite.load(convert(case[0])).operatorCodes
    assert {tflite.OPERATORS[code.builtinCode]: code.version for code in codes}[name] == version


@pytest.mark.parametrize("last", ["Mul(flat, k)", "Sub(k, flat)", "Softmax(flat)"])
def test_a_tensor_that_is_still_needed_is_not_overwritten_through_a_reshape(last):
    model = parse(f"""g (float[2, 3] x) => (y, z) <float k = {{3}}, int64[1] six = {{6}}> {{
      fresh = Sin(x)
      shared = Add(fresh, k)
      flat = Reshape(shared, six)
      over = {last}
      y = Cos(over)
      z = Cos(shared)
    }}""")
    convert(model)
    assert_agrees(model)


def test_annotations_do_not_block_it():
    model = parse("g (float[2] x) => (float[2] y) { a = Neg(x)  y = Exp(a) }")
    model.graph.quantization_annotation.add(tensor_name="a")
    model.graph.input[0].type.denotation = "TENSOR"
    helper.set_model_props(model, {"author": "someone"})
    assert_agrees(model, convert(model))


def test_every_obstacle_is_listed_once_without_its_consequences():
    model = parse("""g (float[batch, 4] x, float16[2] half, float[1, 1, 4, 4] image)
        => (a, b, c, d, e, f) {
      shape = Shape(x)
      zeros = ConstantOfShape(shape)
      a = Det(zeros)
      twice = Add(half, half)
      b = Relu(twice)
      q, step, zero = DynamicQuantizeLinear(image)
      c = Cast <to = 1> (q)
      found = NonZero(image)
      d = Transpose(found)
      e = LRN <size = 2> (image)
      f = Einsum <equation = "abii->ab"> (image)
    }""")
    lines = refusal("opt", save(model), "-o", "out.tflite").splitlines()
    assert lines[0].endswith("cannot convert to TFLite:")
    wanted = [
        "tensors of f16 are not converted: export the model in float32",
        "Det has no equivalent",
        "start from the float model (at DynamicQuantizeLinear",
        "NonZero has no equivalent",
        "pass --input-shape x=<batch>x4",
        "1 LRN site needs an odd size",
        "decomposed, it needs a diagonal",
    ]
    assert len(lines) == 1 + len(wanted)
    for line, text in zip(lines[1:], wanted, strict=True):
        assert text in line


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(float[4] x, int64[1] n) => (y) { y = Slice(x, n, n) }", "known only at run time"),
        ("(float[1] x = {1}) => (y) { y = Neg(x) }", "an input cannot have a default"),
        ("(float[2] x) => (y) { y = SequenceConstruct(x) }", "an output is a sequence"),
        ("(float[2] x) => (y, m, z) { y, m = Dropout(x)  z = Det(x) }", "its mask is read"),
        (
            '(float[2] x) => (y) <int64[2] p = {0, 2000000000}>{ y = Pad <mode = "edge"> (x, p) }',
            "too long a table",
        ),
        (
            """(float[2] x) => (y) <int64[2] p = {-9223372036854775807, 9223372036854775807}>
               { y = Pad(x, p) }""",
            "more than 32 bits",
        ),
        (
            '(float[1, 5, 2, 2] x) => (y) { y = DepthToSpace <blocksize = 2, mode = "CRD"> (x) }',
            "malformed",
        ),
        ("(float[2] x) => (y) { y = Cast <to = 11> (x) }", "tensors of f64"),
        ("(float[1, 3, 4] x, float[1, 2, 1] w) => (y) { y = Conv(x, w) }", "malformed"),
        (
            """(int64 n, float[2] x) => (y) { y = Loop(n, "") <body = b (int64 i, bool c) => (d, z)
               { d = Identity(c)  z = Neg(x) }> }""",
            "a Loop with scan outputs needs a known",
        ),
    ],
)
def test_refusal_gives_its_reason(text, reason):
    assert reason in refusal("opt", save(parse("g " + text)), "-o", "out.circle")
