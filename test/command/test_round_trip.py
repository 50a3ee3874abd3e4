"""With no passes a model comes back as it was, directly and by way of the text form."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import assert_same_results, function, graphir, optimise, parse, save
from onnx import AttributeProto, TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT
ELEMENT_TYPES = [name for name, number in TensorProto.DataType.items() if number]
NARROW_BITS = {"INT2": 2, "UINT2": 2, "INT4": 4, "UINT4": 4, "FLOAT4E2M1": 4}
NARROW_BITS |= {"FLOAT6E2M3": 6, "FLOAT6E3M2": 6}
TYPED_FIELDS = ["float_data", "int32_data", "int64_data", "double_data", "uint64_data"]


def normalise(message):
    """Removes what is only encoding: typed data fields, and strings that are set but empty."""
    if isinstance(message, TensorProto) and any(getattr(message, f) for f in TYPED_FIELDS):
        message.raw_data = numpy_helper.from_array(numpy_helper.to_array(message)).raw_data
        for name in TYPED_FIELDS:
            message.ClearField(name)
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                normalise(child)
        elif value in ("", b"") and not field.containing_oneof:
            message.ClearField(field.name)
    return message


def assert_same_proto(actual, expected):
    # The text gives a readable difference; the bytes tell NaNs apart.
    assert str(normalise(actual)) == str(normalise(expected))
    assert actual.SerializeToString() == expected.SerializeToString()


@pytest.fixture(params=["direct", "through_text"])
def round_trip(request):
    def convert(model):
        source = save(model)
        if request.param == "through_text":
            graphir("opt", source, "-o", "text.gir", "--passes", "none")
            source = "text.gir"
        graphir("opt", source, "-o", "out.onnx", "--passes", "none")
        return onnx.load("out.onnx")

    return convert


@pytest.fixture
def assert_survives(round_trip):
    return lambda model: assert_same_proto(round_trip(model), model)


def floats(name, *values):
    return numpy_helper.from_array(np.array(values, np.float32), name)


def sparse(name, indices=(1, 4)):
    positions = numpy_helper.from_array(np.array(indices, np.int64), name + "_at")
    return helper.make_sparse_tensor(floats(name, 1.5, -2), positions, [2, 3])


def custom_model(inputs=("x",), outputs=("y",)):
    """One node of an operator that nothing is known about."""
    model = parse("g (float[2] x) => (float[2] y) {}", opset=21)
    model.opset_import.add(domain="com.example", version=3)
    model.graph.node.append(helper.make_node("Mystery", inputs, outputs, domain="com.example"))
    return model


def capturing_graph(name):
    output = helper.make_tensor_value_info(name, FLOAT, [2])
    return helper.make_graph([helper.make_node("Neg", ["x"], [name])], name, [], [output])


def test_every_attribute_kind(assert_survives):
    tensor_type = helper.make_tensor_type_proto(FLOAT, ["n", None, 2])
    values = {
        "float": 0.1,
        "whole_float": 2.0,
        "zero_float": 0.0,
        "int": -(2**63),
        "zero_int": 0,
        "string": b"\x00\xff not UTF-8",
        "empty_string": "",
        "tensor": floats("named", 1, 2),
        "graph": capturing_graph("one"),
        "sparse": sparse("s"),
        "type": tensor_type,
        "floats": [1.0, -0.0, 1e-45, 3.4028235e38, np.inf, -np.inf, np.nan],
        "ints": [2**63 - 1, 0, -1],
        "strings": ["a", "", "ü"],
        "tensors": [floats("", 1), floats("b")],
        "graphs": [capturing_graph("two"), capturing_graph("three")],
        "sparses": [sparse("t"), sparse("u", [[0, 1], [1, 2]])],
        "types": [tensor_type, helper.make_sequence_type_proto(tensor_type)],
    }
    attributes = [helper.make_attribute(k, v, doc_string=f"on {k}") for k, v in values.items()]
    assert {a.type for a in attributes} == set(AttributeProto.AttributeType.values()) - {0}
    model = custom_model()
    model.graph.node[0].attribute.extend(attributes)
    assert_survives(model)


def test_empty_lists_keep_their_kind(assert_survives):
    model = custom_model()
    for name, kind in AttributeProto.AttributeType.items():
        if name.endswith("S"):
            model.graph.node[0].attribute.add(name=name.lower(), type=kind)
    assert len(model.graph.node[0].attribute) == 7
    assert_survives(model)


def random_raw_tensor(type_name, shape):
    """Any bit pattern, so NaNs with payloads and subnormals are among the values."""
    number = TensorProto.DataType.Value(type_name)
    width = NARROW_BITS.get(type_name, 8 * helper.tensor_dtype_to_np_dtype(number).itemsize)
    bits = np.random.default_rng(number).integers(0, 2, (int(np.prod(shape)), width))
    if type_name == "BOOL":
        bits[:, 1:] = 0
    data = np.packbits(bits.ravel(), bitorder="little").tobytes()
    return TensorProto(name=f"w{shape}", data_type=number, dims=shape, raw_data=data)


@pytest.mark.parametrize("storage", ["raw", "typed"])
@pytest.mark.parametrize("type_name", [name for name in ELEMENT_TYPES if name != "STRING"])
def test_element_type(assert_survives, type_name, storage):
    model = custom_model()
    for shape in [(), (0, 2), (3,), (5,), (2, 4), (7, 143)]:
        tensor = random_raw_tensor(type_name, shape)
        if storage == "typed":
            with np.errstate(invalid="ignore"):
                array = numpy_helper.to_array(tensor).copy()
                array[array != array] = 1
                tensor = helper.make_tensor(tensor.name, tensor.data_type, shape, array.ravel())
        model.graph.initializer.append(tensor)
    assert_survives(model)


def test_string_tensor(assert_survives):
    model = custom_model()
    strings = [b"", b'"\\\n', "日本".encode(), b"\x00\xfe"]
    model.graph.initializer.add(
        name="words", data_type=TensorProto.STRING, dims=[2, 2], string_data=strings
    )
    assert_survives(model)


def test_types_and_denotations(assert_survives):
    image = helper.make_tensor_type_proto(FLOAT, ["n", 0, None], ["DATA_BATCH", "", "DATA_TIME"])
    image.denotation = "IMAGE"
    sequence = helper.make_sequence_type_proto(image)
    sequence.denotation = "FRAMES"
    types = [
        image,
        sequence,
        helper.make_optional_type_proto(sequence),
        helper.make_map_type_proto(TensorProto.STRING, sequence),
        helper.make_sparse_tensor_type_proto(FLOAT, [4, "2*n + 1"]),
        onnx.TypeProto(opaque_type={"domain": "com.example", "name": "Handle"}),
        helper.make_tensor_type_proto(FLOAT, None),
        helper.make_tensor_type_proto(FLOAT, []),
        helper.make_tensor_type_proto(FLOAT, [-1, "7"]),
    ]
    model = custom_model(outputs=["y", *(f"mid{i}" for i in range(len(types)))])
    for i, each in enumerate(types):
        model.graph.input.add(name=f"in{i}", type=each)
        model.graph.value_info.add(name=f"mid{i}", type=each)
    assert_survives(model)


CONTROL_FLOW = """
g (float[2] x, float[3, 2] rows, bool flag) => (float[2] y, float[3, 2] all, float[3, 2] sums)
<int64 trips = {3}, float[2] w = {0.5, -2}> {
  outer = Neg(x)
  y, all = Loop(trips, "", x) <body = step (int64 i, bool go, float[2] acc)
      => (bool more, float[2] next, float[2] item) {
    more = Identity(go)
    next = If(flag) <
      then_branch = yes () => (float[2] t) { t = Add(acc, outer) },
      else_branch = no () => (float[2] t) <float[2] k = {3, 4}> { u = Mul(acc, w) t = Add(u, k) }>
    item = Abs(next)
  }>
  last, sums = Scan(y, rows) <num_scan_inputs = 1, body = add (float[2] sum, float[2] row)
      => (float[2] total, float[2] copy) {
    total = Sum(sum, row, outer)
    copy = Identity(total)
  }>
}"""


def test_regions_with_captures(assert_survives):
    assert_survives(parse(CONTROL_FLOW))


@pytest.mark.parametrize("flag", [False, True])
def test_unsorted_nodes_are_sorted_by_inputs_and_captures(round_trip, flag):
    model, unsorted = parse(CONTROL_FLOW), parse(CONTROL_FLOW)
    unsorted.graph.node[1].attribute[0].g.node.reverse()
    unsorted.graph.node.reverse()
    result = round_trip(unsorted)
    assert [node.op_type for node in result.graph.node] == ["Neg", "Loop", "Scan"]
    assert_same_results(model, result, flag=flag)


def test_local_functions(assert_survives):
    model = parse(
        """g (float[2] x) => (float[2] y) {
          a = local.Act <slope = 0.2> (x)
          y = local.Act(a)
        }"""
        + function("""Act <slope, gain: float = 2.0> (p) => (q) {
          r = LeakyRelu <alpha: float = @slope> (p)
          k = Constant <value_float: float = @gain> ()
          q = Mul(r, k)
        }""")
        + function("Act (p) => (q) { q = local.Act <slope = 0.5> (p) }")
        + function("Uncalled (p, unused) => (q, r) { q = Neg(p) r = Abs(p) }")
    )
    model.functions[1].overload = model.graph.node[1].overload = "steep"
    model.functions[0].value_info.extend(
        helper.make_tensor_value_info(name, FLOAT, ["n"]) for name in "prq"
    )
    assert_survives(model)


def test_sparse_initializers(assert_survives):
    model = custom_model(inputs=["x", "linear", "coordinates"])
    model.graph.sparse_initializer.extend(
        [sparse("linear"), sparse("coordinates", [[0, 1], [1, 2]])]
    )
    assert_survives(model)


def test_metadata_and_doc_strings_at_every_level(assert_survives):
    model = parse(CONTROL_FLOW + function("F (p) => (q) { q = Neg(p) }"))
    model.producer_name, model.producer_version = "exporter", "1.2"
    model.domain, model.model_version = "com.example", 2**40
    graph, callee = model.graph, model.functions[0]
    graph.value_info.append(helper.make_tensor_value_info("outer", FLOAT, [2]))
    graph.value_info.append(helper.make_tensor_value_info("w", FLOAT, [2]))
    graph.value_info.reverse()
    body = graph.node[1].attribute[0].g
    holders = [model, graph, body, callee, *callee.node, *graph.value_info, *graph.initializer]
    for each in (graph, body):
        holders += [*each.node, *each.input, *each.output]
    for i, holder in enumerate(holders):
        holder.doc_string = f'line {i}\n"second" line'
        holder.metadata_props.add(key="z", value=str(i))
        holder.metadata_props.add(key="a", value="")
    assert_survives(model)


def test_omitted_inputs_and_outputs(assert_survives):
    assert_survives(custom_model(inputs=["", "x", "", "x", ""], outputs=["", "y", ""]))


def test_outputs_that_are_inputs_initializers_or_repeats(assert_survives):
    assert_survives(
        parse("""g (float[2] x) => (float[2] x, float[1] w, float[2] y, float[2] y)
                 <float[1] w = {4}> { y = Neg(x) }""")
    )


WEIGHT_AS_INPUT = "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Add(x, w) }"


def test_ir_3_lists_initializers_as_inputs(assert_survives):
    assert_survives(parse(WEIGHT_AS_INPUT, opset=8, ir_version=3))


def test_input_defaults(assert_survives):
    assert_survives(parse(WEIGHT_AS_INPUT))


@pytest.mark.parametrize(
    "name",
    ['say "hi"', "two\nlines", "back\\slash", "重み🙂", "%0", "0", "a b", "//c", "return", "\0"],
)
def test_awkward_names(assert_survives, name):
    model = custom_model(inputs=[name], outputs=["y", name + name])
    graph, node = model.graph, model.graph.node[0]
    graph.name = graph.input[0].name = node.name = node.op_type = name
    node.domain = model.opset_import[1].domain = name
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    node.attribute.append(helper.make_attribute(name, name))
    model.metadata_props.add(key=name, value=name)
    assert_survives(model)


def model_with_side_tables():
    """Only the training, quantization and device tables name `scale`, `zero`, `rate`, `loss`."""
    model = parse(
        """g (float[2] x) => (float[2] y)
        <float[2] w = {1, 2}, float scale = {0.5}, int8 zero = {3}, float rate = {0.1},
         float junk = {9}> {
          h = Mul(x, w)
          loss = Abs(h)
          y = Neg(h)
        }""",
        opset=21,
        ir_version=11,
    )
    annotation = model.graph.quantization_annotation.add(tensor_name="h")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    annotation.quant_parameter_tensor_names.add(key="ZERO_POINT_TENSOR", value="zero")
    step = onnx.parser.parse_graph("step () => (float[2] new_w) { new_w = Mul(loss, rate) }")
    model.training_info.add(algorithm=step).update_binding.add(key="w", value="new_w")
    model.configuration.add(name="pair", num_devices=2, device=["a", "b"])
    placement = model.graph.node[0].device_configurations.add(configuration_id="pair")
    placement.sharding_spec.add(tensor_name="w", device=[0, 1]).sharded_dim.add(axis=0)
    return model


def test_training_quantization_and_device_tables(assert_survives):
    assert_survives(model_with_side_tables())


def test_what_those_tables_name_survives_the_default_passes(round_trip):
    expected = model_with_side_tables()
    assert expected.graph.initializer.pop().name == "junk"
    expected.graph.value_info.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in ("h", "loss")
    )
    assert_same_proto(optimise(round_trip(model_with_side_tables())), expected)


def test_writing_is_deterministic_and_settles_at_once():
    optimise(parse(CONTROL_FLOW))
    graphir("opt", "in.onnx", "-o", "again.onnx")
    graphir("opt", "out.onnx", "-o", "second.onnx")
    assert len({Path(f"{name}.onnx").read_bytes() for name in ("out", "again", "second")}) == 1
