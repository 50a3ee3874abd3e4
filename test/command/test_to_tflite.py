"""What a conversion does for LiteRT: forms that XNNPACK takes, fused layers, a dynamic batch."""

import numpy as np
import pytest
import tflite
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from circle_conversion import convert, counts, single, weights
from harness import graphir, parse, random_feeds, refusal, run, save, with_initializers

RESOLVERS = (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def model_of(text, opset=20, **shapes):
    arrays = {name: weights(*shape) for name, shape in shapes.items()}
    return with_initializers(parse("g " + text, opset), arrays)


def invoke(interpreter, feeds):
    details = interpreter.get_input_details()
    if any(tuple(detail["shape"]) != feeds[detail["name"]].shape for detail in details):
        for detail in details:
            shape = feeds[detail["name"]].shape
            interpreter.resize_tensor_input(detail["index"], shape, strict=True)
        interpreter.allocate_tensors()
    for detail in details:
        interpreter.set_tensor(detail["index"], feeds[detail["name"]])
    interpreter.invoke()
    return [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]


def assert_each_run_agrees(model, *runs, path="out.tflite"):
    """One interpreter makes all the runs, so that what it keeps between them shows."""
    for resolver in RESOLVERS:
        interpreter = Interpreter(path, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
        for feeds in runs or [random_feeds(model)]:
            tflite.assert_close(invoke(interpreter, feeds), run(model, feeds).values(), 5e-5)


def partitions(path="out.tflite"):
    interpreter = Interpreter(path)
    interpreter.allocate_tensors()
    return sum(op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details())


@pytest.mark.parametrize("image", [(2, 6, 5, 5), (1, 6, 7)])
def test_groups_stay_in_one_convolution_but_not_for_circle(image):
    kernel = [3] * (len(image) - 2)
    model, _ = single("Conv", image, weights(9, 2, *kernel), weights(9), group=3)
    codes = tflite.load(convert(model)).operatorCodes
    assert {tflite.OPERATORS[code.builtinCode]: code.version for code in codes}["CONV_2D"] == 6
    assert counts()["CONV_2D"] == 1
    assert_each_run_agrees(model)
    for options in [(), ("--target", "tflite")]:
        text = graphir("print", convert(model, *options, output="out.circle")).stdout
        assert text.count("circle.CONV_2D(") == 3


@pytest.mark.parametrize(
    "body",
    [
        "p, q = Split <axis = 1> (t, uneven)  r = Concat <axis = 1> (q, p)",
        "p, q = Split <axis = 1, num_outputs = 2> (t)  r = Mul(p, q)",
        """a, b, c, d, e, f = Split <axis = 1, num_outputs = 6> (t)
           r = Concat <axis = 2> (f, e, d, c, b, a, f)""",
        "r = Gather <axis = 1> (t, last)",
        "r = Expand(t, wide)",
        """p = Relu(t)
           r = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (p)""",
    ],
)
def test_it_stays_in_one_partition(body):
    model = model_of(f"""(float[1, 6, 4, 4] x) => (y, z)
      <int64[2] uneven = {{2, 4}}, int64 last = {{-1}}, int64[4] wide = {{3, 1, 1, 1}}> {{
        t = Sin(x)  {body}  y = Cos(r)  z = Softmax <axis = 0> (r)
    }}""")
    convert(model)
    assert_each_run_agrees(model)
    assert partitions() == 1


def test_a_pool_of_negative_numbers_is_not_padded_with_zeros():
    model, _ = single("MaxPool", (1, 2, 4, 4), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    convert(model)
    assert_each_run_agrees(model, {"x0": np.full((1, 2, 4, 4), -2, np.float32)})


def test_an_expand_keeps_an_infinity_that_is_tested():
    model = model_of("""(float[3, 1] x, float[2, 3, 4] z) => (y) <int64[2] wide = {3, 4}> {
      huge = Exp(x)  e = Expand(huge, wide)  flat = Transpose(e)  product = Transpose(z)
      lists = Unsqueeze(flat, two)  both = Concat <axis = 2> (lists, product)  y = IsInf(both)
    }""")
    with_initializers(model, {"two": [2]})
    convert(model)
    assert_each_run_agrees(model, random_feeds(model, x=np.float32([[0], [1000], [1]])))


@pytest.mark.parametrize("batch", [2, "n"])
def test_repeated_heads_are_read_in_place(batch):
    model = model_of(f"""(float[{batch}, 6, 3, 4] q, float[{batch}, 2, 5, 4] k) => (y)
      <int64[1] two = {{2}}, int64[5] wide = {{1, 1, 3, 1, 1}}, int64[4] heads = {{-1, 6, 5, 4}},
       float half = {{0.5}}> {{
        u = Unsqueeze(k, two)  e = Expand(u, wide)  all = Reshape(e, heads)
        t = Transpose <perm = [0, 1, 3, 2]> (all)  scaled = Mul(t, half)
        scores = MatMul(q, scaled)  shares = Softmax(scores)  y = MatMul(shares, all)
    }}""")
    convert(model)
    feeds = {"q": tflite.normal(2, 6, 3, 4), "k": tflite.normal(2, 2, 5, 4)}
    assert_each_run_agrees(model, feeds)
    assert (counts()["BROADCAST_TO"], counts()["MUL"]) == (0, 1)


def attention(masking, queries="Identity(x)", layers=2):
    def layer(i):
        return f"""
          n{i} = LayerNormalization(h{i}, gain)  t{i} = Transpose <perm = [0, 2, 1]> (n{i})
          s{i} = MatMul(h{i}, t{i})  m{i} = {masking.format(f"s{i}")}
          p{i} = Softmax(m{i})  lost{i} = IsNaN(p{i})  g{i} = Where(lost{i}, zero, p{i})
          h{i + 1} = MatMul(g{i}, x)"""

    text = f"""(float[2, 4, 3] x, bool[4, 4] seen, float[2, 1, 4] bias) => (y)
      <float zero = {{0}}, float never = {{-inf}}> {{
        mask = Where(seen, zero, never)  h0 = {queries}
        {"".join(map(layer, range(layers)))}
        y = Identity(h{layers})
    }}"""
    return model_of(text, gain=(3,))


def masks(model):
    bias = np.float32([[[0, -np.inf, 1, 0]], [[-np.inf] * 4]])
    return random_feeds(model, seen=np.tri(4, k=-1, dtype=bool), bias=bias)


@pytest.mark.parametrize(
    "masking",
    [
        "Add({}, mask)",
        "Add(bias, {})",
        "Where(seen, {}, never)",
        "Where(seen, never, {})",
        "Identity({})",
    ],
)
def test_scores_need_no_guard_and_masked_rows_keep_their_answer(masking):
    model = attention(masking)
    convert(model)
    assert_each_run_agrees(model, masks(model))
    assert partitions() <= 2


@pytest.mark.parametrize(("fill", "causal"), [("-1.5", False), ("-inf", True)])
def test_a_where_hides_even_huge_scores_by_arithmetic(fill, causal):
    given = "" if causal else ", bool[3, 3] seen"
    model = model_of(f"""(float[2, 3, 3] q, float[2, 3, 3] k{given}) => (y)
      <float fill = {{{fill}}}> {{
      s = MatMul(q, k)  m = Where(seen, s, fill)  p = Softmax(m)
      t = MatMul(p, q)  n = Where(seen, t, fill)  y = Softmax(n)
    }}""")
    seen = np.tri(3, k=0 if causal else -1, dtype=bool)
    feeds = random_feeds(model, seen=seen)
    if causal:
        with_initializers(model, {"seen": feeds.pop("seen")})
    else:
        feeds["k"][:, :, 2] = 1e30
    convert(model)
    assert_each_run_agrees(model, feeds)
    assert partitions() <= 2 - causal


def test_a_guard_stays_where_the_queries_may_hold_nan():
    model = attention("Add({}, mask)", queries="Sqrt(x)", layers=1)
    convert(model)
    assert_each_run_agrees(model, masks(model))


def lstm(direction="forward", states=False, outputs=2, **attributes):
    count = 2 if direction == "bidirectional" else 1
    first = [None, (count, 2, 4), (count, 2, 4)] if states else []
    layers = weights(count, 16, 3), weights(count, 16, 4), weights(count, 32)
    attributes |= {"outputs": outputs, "hidden_size": 4, "direction": direction}
    return single("LSTM", (5, 2, 3), *layers, *first, **attributes)


@pytest.mark.parametrize("states", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_lstm_is_one_builtin_that_starts_afresh_in_each_run(direction, states):
    model, feeds = lstm(direction, states)
    convert(model, "--check", "model")
    assert counts()["UNIDIRECTIONAL_SEQUENCE_LSTM"] == 1 + (direction == "bidirectional")
    others = {name: -array for name, array in feeds.items()}
    assert_each_run_agrees(model, feeds, others, feeds)
    graphir("opt", "out.tflite", "-o", "again.tflite")
    assert_each_run_agrees(model, feeds, others, feeds, path="again.tflite")


@pytest.mark.parametrize(
    "options", [{"outputs": 3}, {"clip": 0.5}, {"activations": ["Sigmoid", "Tanh", "Relu"]}]
)
def test_an_lstm_that_the_builtin_lacks_is_unrolled(options):
    model, feeds = lstm(**options)
    convert(model)
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" not in counts()
    assert_each_run_agrees(model, feeds)


def test_an_lstm_in_a_branch_starts_afresh_too():
    text = """(bool flag, float[3, 1, 4] x) => (y) { y = If(flag) <
      then_branch = yes () => (h) { all, h = LSTM <hidden_size = 4> (x, w, w) },
      else_branch = no () => (m) { m = ReduceMean(x, first) }> }"""
    model = with_initializers(model_of(text, w=(1, 16, 4)), {"first": [0]})
    convert(model)
    runs = [random_feeds(model, flag=flag) for flag in (True, True, False, True)]
    assert_each_run_agrees(model, *runs)


BATCHED = {
    "network": """a = Conv <pads = [1, 1, 1, 1], strides = [2, 2], group = 2> (x, w)  b = Relu(a)
      c = MaxPool <kernel_shape = [2, 2]> (b)  d = GlobalAveragePool(c)  e = Flatten(d)
      f = MatMul(e, dense)  y = Softmax(f)""",
    "same padding": 'y = Conv <auto_pad = "SAME_UPPER", group = 2, strides = [2, 2]> (x, w)',
    "many axes": """a = Unsqueeze(x, three_more)  p, q = Split <axis = 4, num_outputs = 2> (a)
      y = Concat <axis = 5> (q, p)""",
    "decoder": """a = ConvTranspose <strides = [2, 2]> (x, w)
      b = Resize <mode = "linear"> (a, "", scales)  y = DepthToSpace <blocksize = 1> (b)""",
    "computed reshape": """n = Shape <end = 1> (x)  s = Concat <axis = 0> (n, four, rest)
      a = Reshape(x, s)  b = Transpose <perm = [0, 2, 1]> (a)  y = MatMul(a, b)""",
    "folded batch": """s = Concat <axis = 0> (rest, four)  a = Reshape(x, s)  b = MatMul(a, dense)
      c = Mul(b, b)  n = Shape(x)  d = Reshape(c, n)  y = Add(d, x)""",
    "token": """n = Shape <end = 1> (x)  s = Concat <axis = 0> (n, one, one, one)
      a = Expand(token, s)  b = Concat <axis = 1> (a, x)  y = Sin(b)""",
    "tile": """n = Shape <end = 1> (x)  s = Concat <axis = 0> (n, one, one, one)
      a = Tile(token, s)  y = Concat <axis = 1> (a, x)""",
    "zeros": "s = Shape(x)  a = ConstantOfShape(s)  y = Concat <axis = 3> (a, x)",
    "rows": """s = Shape(x)  n = Gather(s, zero)  r = Range(zero, n, unit)  back = Neg(r)
      y = Gather(x, back)""",
    "search": "a, i = TopK <axis = 1> (x, one)  j = ArgMin <axis = 1> (x)  y = Add(i, j)",
    "pad": """a = Pad <mode = "reflect"> (x, pads)  b = Pad(a, pads)
      y = Gather <axis = 2> (b, unit)""",
    "norm": "y = InstanceNormalization(x, gain, gain)",
    "infinity": "a = Div(gain, x)  b = Add(a, token)  y = IsInf(b)",
    "lstm": """a = ReduceSum <keepdims = 0> (x, one)  b = Transpose <perm = [1, 0, 2]> (a)
      y, h = LSTM <hidden_size = 4> (b, gates, gates)""",
    "shape": "s = Shape(x)  n = Size(x)  y = Add(s, n)",
}


@pytest.mark.parametrize("name", BATCHED)
def test_the_batch_stays_dynamic(name):
    constants = """<int64[1] one = {1}, int64[1] four = {4}, int64[1] rest = {-1}, int64 zero = {0},
      int64 unit = {1}, float[4] scales = {1, 1, 2, 2}, int64[8] pads = {0, 0, 1, 0, 0, 0, 1, 2},
      int64[3] three_more = {1, 2, 3}>"""
    shapes = {"w": (4, 2, 3, 3), "dense": (4, 4), "token": (1, 1, 4, 4), "gates": (1, 16, 4)}
    text = f"(float[n, 4, 4, 4] x) => (y) {constants} {{ {BATCHED[name]} }}"
    model = model_of(text, gain=(4,), **shapes)
    convert(model)
    images = [tflite.normal(batch, 4, 4, 4) for batch in (1, 3, 2, 7, 1)]
    images[1][1, 0, 0] = 0
    assert_each_run_agrees(model, *({"x": x} for x in images))


def test_a_batch_without_a_name_stays_dynamic():
    model = model_of("(float[?, 2, 3] x) => (y) { a = Conv(x, w)  y = Add(a, x) }", w=(2, 2, 1))
    convert(model)
    assert_each_run_agrees(model, {"x": tflite.normal(3, 2, 3)})


@pytest.mark.parametrize(
    ("shape", "output", "advice"),
    [
        ("n, 2, 3", "out.circle", "x=<n>x2x3"),
        ("1, 2, t", "out.tflite", "x=1x2x<t>"),
        ("n, 2, t", "out.tflite", "x=<n>x2x<t>"),
    ],
)
def test_other_dynamic_shapes_are_refused_with_the_remedy(shape, output, advice):
    model = model_of(f"(float[{shape}] x) => (y) {{ y = Conv(x, w) }}", w=(2, 2, 2))
    assert f"pass --input-shape {advice}" in refusal("opt", save(model), "-o", output)


@pytest.mark.parametrize(
    ("call", "axes"),
    [
        ("RMS_NORM(%x, %g) {epsilon = 0.25}", -1),
        ('INSTANCE_NORM(%x, %g, %g) {epsilon = 0.25, fused_activation_function = "RELU"}', (1, 2)),
    ],
)
def test_circles_norms_are_spelt_out(call, axes, tmp_path):
    (tmp_path / "in.gir").write_text(f"""gir 1
      opset circle 1
      graph g(%x: f32[?, 3, 4, 2]) {{
        %g = const f32[2] {{0.5, -2.0}}
        %y: f32[?, 3, 4, 2] = circle.{call}
        return %y: f32[?, 3, 4, 2]
      }}""")
    graphir("opt", tmp_path / "in.gir", "-o", "out.tflite", "--passes", "none")
    x, gain = tflite.normal(2, 3, 4, 2), np.float32([0.5, -2])
    centred = x if axes == -1 else x - x.mean(axes, keepdims=True)
    y = centred / np.sqrt((centred**2).mean(axes, keepdims=True) + 0.25) * gain
    expected = y if axes == -1 else np.maximum(y + gain, 0)
    tflite.assert_close(tflite.run_in_litert("out.tflite", [x]), [expected])


def images_model():
    text = "(float[n, 2, 4, 5] x) => (y, z) { y = Conv(x, w)  z = ReduceSum <keepdims = 0> (y) }"
    return model_of(text, w=(3, 2, 2, 2))


def test_nhwc_ends_need_no_transposes():
    model, x = images_model(), tflite.normal(2, 2, 4, 5)
    convert(model, "--nhwc", "x", "--nhwc", "y", "--check", "model")
    assert "TRANSPOSE" not in counts()
    results = Interpreter("out.tflite").get_signature_runner()(x=np.moveaxis(x, 1, -1))
    actual = [np.moveaxis(results["y"], -1, 1), results["z"]]
    tflite.assert_close(actual, run(model, {"x": x}).values())


@pytest.mark.parametrize(("name", "reason"), [("z", "not of rank 3 to 5"), ("xx", "did you mean")])
def test_nhwc_needs_an_image(name, reason):
    assert reason in refusal("opt", save(images_model()), "-o", "out.tflite", "--nhwc", name)


def test_an_lstm_converts_back_to_onnx():
    model, feeds = lstm("bidirectional", states=True)
    graphir("opt", convert(model), "-o", "back.onnx")
    tflite.assert_close(run("back.onnx", feeds).values(), run(model, feeds).values())
