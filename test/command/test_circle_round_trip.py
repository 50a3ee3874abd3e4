"""Circle and TFLite files keep all that they hold, in either format and as text."""

import inspect
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tflite
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from harness import graphir, refusal
from tflite import Subgraph, ints, normal, table


def convert(source, *steps):
    for step in steps:
        graphir("opt", source, "-o", step, "--passes", "none")
        source = step
    return source


def assert_round_trips(model, through=("a.circle", "b.gir", "c.circle")):
    source = tflite.save(model)
    assert tflite.contents(convert(source, "direct.tflite")) == tflite.contents(source)
    convert(source, *through, "out.tflite")
    assert Path("out.tflite").read_bytes() == Path("direct.tflite").read_bytes()


def simple():
    model, main = tflite.start()
    main.returns(main.op("ADD", [main.input(normal(2)), main.constant(normal(2))]))
    return model, main


def filled(kind):
    """An options table with no field at its default."""
    options = table(kind)
    for name, default in vars(options).items():
        reader = inspect.getsource(getattr(getattr(schema, kind), name[0].upper() + name[1:]))
        if name == "quantSpec":
            continue  # Only TFLite has it.
        if default is not None:
            value = not default if isinstance(default, bool) else default + 1
            value = 0 if name.endswith("Format") and kind != "FullyConnectedOptions" else value
        elif ".String(" in reader:
            value = 'a "text"'
        else:
            value = [1.5, -2.0] if "Float32" in reader else [1, 1]
        setattr(options, name, 1 if "ubgraph" in name and default == 0 else value)
    return options


OPTIONS = [
    name
    for union in (schema.BuiltinOptions, schema.BuiltinOptions2)
    for name in vars(union)
    if name.endswith("Options")
]


def test_every_builtin_and_every_table_of_options_survives():
    model, main = tflite.start()
    callee = Subgraph(model, "callee")
    callee.returns(callee.input(normal(2)))
    x = main.input(normal(2))

    def key(name):
        return re.sub("_|options", "", name.lower())

    own = {key(kind): kind for kind in OPTIONS}
    for name in tflite.OPERATORS.values():
        options = filled(own[key(name)]) if key(name) in own else None
        x = main.op(name, [x, -1] if name == "IF" else [x], options=options, version=len(name))
    for kind in OPTIONS:
        x = main.op("RELU", [x], options=filled(kind))
    main.returns(x)
    assert len(main.table.operators) > 350
    assert_round_trips(model)
    text = graphir("print", "a.circle").stdout
    assert 'circle.MUL(%t18) {fused_activation_function = "RELU"}' in text
    assert '{MulOptions.fused_activation_function = "RELU"}' in text


def test_tensors_of_every_kind_survive():
    model, main = tflite.start()
    x = main.input(normal(4, 2), shapeSignature=[-1, 2])
    per_axis = table(
        "QuantizationParameters",
        min=[-1.0],
        max=[1e-30],
        scale=[0.1, 0.2],
        zeroPoint=[1, -(2**40)],
        quantizedDimension=1,
    )
    details = table(
        "BlockwiseQuantization", scales=main.constant(normal(2)), zeroPoints=-1, blockSize=2
    )
    blockwise = table("QuantizationParameters", detailsType=2, details=details)
    custom = table(
        "QuantizationParameters",
        detailsType=1,
        details=table("CustomQuantization", custom=[7] * 40),
    )
    rows = table("DimensionMetadata", denseSize=2)
    columns = table(
        "DimensionMetadata",
        format=1,
        arraySegmentsType=2,
        arraySegments=table("Uint16Vector", values=[0, 1, 1]),
        arrayIndicesType=3,
        arrayIndices=table("Uint8Vector", values=[2]),
    )
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=[rows, columns])
    types = schema.TensorType
    operands = [
        main.constant(np.ones((3, 2), np.int8), quantization=per_axis),
        main.tensor([4], data=b"ab", type=types.INT4, quantization=blockwise),
        main.tensor([3], data=b"ab", type=types.UINT4, quantization=custom),
        main.tensor([2, 3], data=normal(1).tobytes(), sparsity=sparsity),
        main.tensor([1], data=ints(1, 12, 14).tobytes() + b"hi", type=types.STRING),
        main.tensor([0], "int32"),
        main.tensor([2], isVariable=True),
        main.tensor([2], name="scratch"),
        -1,
    ]
    variant = main.tensor(
        type=types.VARIANT, variantTensors=[table("VariantSubType", shape=[2], type=2)]
    )
    main.op(
        "Acme.Op",
        [x, *operands],
        [variant],
        customOptions=list(b"\0opaque"),
        mutatingVariableInputs=[False, True],
        intermediates=[main.tensor([0], "int8", quantization=tflite.quantisation())],
        debugMetadataIndex=4,
    )
    main.returns(variant, x, variant)
    main.table.debugMetadataIndex = 2
    model.description = "a sample"
    assert_round_trips(model)


def test_colliding_fields_are_translated():
    model, main = tflite.start()
    details = table("BlockwiseQuantization", scales=main.constant(normal(2)), zeroPoints=-1)
    blockwise = table("QuantizationParameters", detailsType=2, details=details)
    main.returns(main.tensor([2], data=b"a", type=schema.TensorType.UINT4, quantization=blockwise))
    main.table.debugMetadataIndex = 9
    data = Path(convert(tflite.save(model), "out.circle")).read_bytes()
    written = schema.Model.GetRootAs(data)
    graph = written.Subgraphs(0)
    tensor = graph.Tensors(graph.Outputs(0))
    assert (data[4:8], written.Version()) == (b"CIR0", 0)
    assert (tensor.Type(), tensor.Quantization().DetailsType()) == (-1, 3)
    assert graph.DebugMetadataIndex() == -1
    assert graph._tab.GetSlot(4 + 2 * 6, -1, tflite.flatbuffers.number_types.Int32Flags) == 9


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"type": schema.TensorType.INT2}, "the type INT2"),
        ({"type": schema.TensorType.FLOAT8_E5M2}, "the type FLOAT8_E5M2"),
        ({"externalBuffer": 3}, "external_buffer"),
        (
            {
                "quantization": table(
                    "QuantizationParameters", detailsType=3, details=table("MultiAxisQuantization")
                )
            },
            "MultiAxisQuantization",
        ),
    ],
)
def test_circle_refuses_what_only_tflite_holds(fields, cause):
    model, main = simple()
    main.table.inputs.append(main.tensor([2], **fields))
    assert_round_trips(model, through=["a.gir"])
    message = refusal("opt", "in.tflite", "-o", "out.circle")
    assert "Circle cannot hold" in message
    assert cause in message


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("%y: f32[2] = circle.BCQ_GATHER(%x, %x)", "circle.BCQ_GATHER"),
        ('%y: ?[2] <format "circle.type" = "MXFP4"> = circle.QUANTIZE(%x)', "MXFP4"),
        (
            '%y: f32[2] <format "circle.compression_type" = "HUFFMAN">'
            " = circle.stored() {data = u8[1] {7}}",
            "compression_type",
        ),
        (
            '%y: f32[2] = circle.FULLY_CONNECTED(%x, %x) {weights_format = "SHUFFLED16x1FLOAT32"}',
            "SHUFFLED16x1FLOAT32",
        ),
    ],
)
def test_tflite_refuses_what_only_circle_holds(result, cause):
    Path("in.gir").write_text(f"graph main(%x: f32[2]) {{ {result} return %y }}")
    assert result in graphir("print", convert("in.gir", "a.circle", "b.circle")).stdout
    message = refusal("opt", "b.circle", "-o", "out.tflite")
    assert "TFLite cannot hold" in message
    assert cause in message


def test_circle_codes_are_read_from_the_narrow_slot_and_written_to_both():
    model, _ = simple()
    model.operatorCodes[0] = table("OperatorCode", deprecatedBuiltinCode=-2)
    written = tflite.load(convert(tflite.save(model, "in.circle"), "out.circle"))
    assert "circle.INSTANCE_NORM" in graphir("print", "in.circle").stdout
    code = written.operatorCodes[0]
    assert (code.deprecatedBuiltinCode, code.builtinCode) == (-2, -2)


def test_signatures_and_the_order_of_subgraphs_survive():
    model, main = tflite.start()
    main.returns(tflite.counting_loop(model, main, main.input(normal(2))))
    second = Subgraph(model, "second")
    weight = second.constant(normal(2))
    second.returns(second.op("MUL", [second.input(normal(2)), weight]))
    tflite.add_signature(model, "later", second)
    tflite.add_signature(model, "first", main)
    assert_round_trips(model)


def test_a_variable_that_is_written_twice_stays_one_tensor():
    model, main = tflite.start()
    x, state = main.input(normal(2)), main.tensor([2], isVariable=True)
    main.op("ADD", [x, state], [state])
    main.returns(main.op("NEG", [state]))
    main.op("MUL", [x, state], [state])
    assert_round_trips(model)
    result, _ = tflite.optimise(model)
    assert tflite.names(result) == ["ADD", "NEG", "MUL"]
    assert sum(tensor.isVariable for tensor in result.subgraphs[0].tensors) == 1


def test_shared_buffers_stay_shared_and_all_are_aligned():
    model, main = tflite.start()
    odd, first = main.constant(np.ones(3, np.int8)), main.constant(normal(5))
    main.returns(odd, first, main.tensor([1, 5], buffer=main.table.tensors[first].buffer))
    data = Path(convert(tflite.save(model), "out.tflite")).read_bytes()
    assert data.count(normal(5).tobytes()) == 1
    assert data.index(normal(5).tobytes()) % 16 == 0


def test_data_after_the_flatbuffer_stays_there():
    model, main = simple()
    weights = normal(2).tobytes()
    model.buffers[1] = table("Buffer", offset=4096, size=len(weights))
    Path("in.tflite").write_bytes(tflite.pack(model).ljust(4096, b"\0") + weights)
    convert("in.tflite", "a.circle", "out.tflite")
    buffer = tflite.load("out.tflite").buffers[1]
    assert buffer.offset % 16 == 0
    assert Path("out.tflite").read_bytes()[buffer.offset :] == weights
    tflite.assert_close(tflite.run_in_litert("out.tflite", main.feeds), [2 * normal(2)])


def test_an_offset_past_4_gib_is_followed():
    model, _ = simple()
    offset, weights = 2**32 + 16, normal(2).tobytes()
    model.buffers[1] = table("Buffer", offset=offset, size=len(weights))
    with open(tflite.save(model), "r+b") as sparse:
        sparse.seek(offset)
        sparse.write(weights)
    assert Path(convert("in.tflite", "out.circle")).read_bytes().endswith(weights)
    Path("in.tflite").unlink()


@pytest.mark.parametrize("comment", [b"", b"a comment"])
@pytest.mark.parametrize("concatenated", [False, True])
def test_associated_files_survive(comment, concatenated):
    model, _ = simple()
    model.description = "long" * 100
    path = Path(tflite.save(model))
    with zipfile.ZipFile("apart.zip" if concatenated else path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog")
        archive.writestr("more.txt", "bird")
        archive.comment = comment
    if concatenated:
        path.write_bytes(path.read_bytes() + Path("apart.zip").read_bytes())
    convert("in.tflite", "a.gir", "out.tflite")
    with zipfile.ZipFile("out.tflite") as archive:
        assert [archive.read(name) for name in archive.namelist()] == [b"cat\ndog", b"bird"]
        # Python's reader would also put up with offsets that are all shifted.
        end = Path("out.tflite").read_bytes().removesuffix(comment)
        assert archive.start_dir == int.from_bytes(end[-6:-2], "little")
        assert archive.comment == comment


def test_an_archive_that_cannot_be_moved_is_refused(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0)
    with zipfile.ZipFile(tflite.save(simple()[0]), "a") as archive:
        archive.writestr("labels.txt", "cat")
    assert "ZIP64" in refusal("opt", "in.tflite", "-o", "out.tflite")


def save_with_tail(options, tail, weights_follow=False):
    model, main = simple()
    main.op("Dispatch", [0], customOptions=list(options))
    if weights_follow:
        model.buffers[1] = table("Buffer", offset=4096 + len(tail), size=8)
        tail += normal(2).tobytes()
    Path("in.tflite").write_bytes(tflite.pack(model).ljust(4096, b"\0") + tail)
    return "in.tflite"


@pytest.mark.parametrize("weights_follow", [False, True])
@pytest.mark.parametrize("options", [flexbuffers.Dumps({"bytecode_offset": 4096}), b"\xff\xff"])
def test_bytes_that_custom_options_may_point_to_are_not_dropped(options, weights_follow):
    source = save_with_tail(options, b"code" * 4, weights_follow)
    assert '"Dispatch" may point to bytes after' in refusal("opt", source, "-o", "out.tflite")


@pytest.mark.parametrize("weights_follow", [False, True])
@pytest.mark.parametrize(
    ("options", "tail"), [(flexbuffers.Dumps([8, 5000]), b"junk" * 4), (b"\xff\xff", bytes(16))]
)
def test_bytes_that_nothing_points_to_are_dropped(options, tail, weights_follow):
    convert(save_with_tail(options, tail, weights_follow), "out.tflite")
    assert "Dispatch" in tflite.names(tflite.load("out.tflite"))
    assert Path("out.tflite").stat().st_size < 4096


def test_state_that_a_signature_shares_with_a_call_is_not_split():
    model, main = tflite.start()
    step = Subgraph(model, "step")
    step.returns(step.op("ADD", [step.input(normal(2)), step.tensor([2], isVariable=True)]))
    branches = table("IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=1)
    inputs = [main.input(np.array([True])), main.input(normal(2))]
    main.returns(main.op("IF", inputs, [main.tensor([2])], branches))
    tflite.add_signature(model, "step", step)
    assert "variable tensors shared" in refusal("opt", tflite.save(model), "-o", "out.tflite")


def metadata_of(model):
    return {
        entry.name.decode(): bytes(model.buffers[entry.buffer].data) for entry in model.metadata
    }


POSITIONAL = ["ONE_op_table", "ONE_source_table", "ONE_execution_plan_table", "CIRCLE_TRAINING"]


@pytest.mark.parametrize(("passes", "stale"), [("fuse-gelu", []), ("dce", POSITIONAL)])
def test_metadata_goes_only_when_it_is_stale(passes, stale):
    model, main = simple()
    main.op("NEG", [0])
    entries = {name: name.encode() for name in [*POSITIONAL, "min_runtime_version", "author"]}
    tflite.add_metadata(model, **entries)
    assert_round_trips(model)
    result, _ = tflite.optimise(model, "--passes", passes)
    assert metadata_of(result) == {k: v for k, v in entries.items() if k not in stale}


def test_a_memory_plan_follows_its_tensors():
    model, main = tflite.start()
    y, _unused = main.tensor([2], name="y"), main.tensor([2])
    main.returns(main.op("NEG", [main.input(normal(2), name="x")], [y]))
    tflite.add_metadata(model, OfflineMemoryAllocation=ints(1, 0, 3, 16, -1, 32).tobytes())
    result, _ = tflite.optimise(model)
    assert [tensor.name for tensor in result.subgraphs[0].tensors] == [b"x", b"y"]
    assert metadata_of(result) == {"OfflineMemoryAllocation": ints(1, 0, 2, 32, 16).tobytes()}


def test_operators_are_sorted():
    model, main = tflite.start()
    main.returns(main.op("ABS", [main.op("NEG", [main.input(normal(2))])]))
    main.table.operators.reverse()
    tflite.add_metadata(model, ONE_op_table=b"stale")
    result, _ = tflite.optimise(model, "--passes", "none")
    assert (tflite.names(result), result.metadata) == (["NEG", "ABS"], None)


@pytest.mark.parametrize("shape", ["2", "?"])
def test_an_output_keeps_its_name_whatever_is_returned(shape):
    Path("in.gir").write_text(f"""graph main(%x: f32[{shape}]) {{
        %y: f32[{shape}] = circle.NEG(%x)
        return %x as a, %y as b, %y as c }}""")
    graph = tflite.load(convert("in.gir", "out.tflite")).subgraphs[0]
    assert [graph.tensors[i].name for i in [*graph.inputs, *graph.outputs]] == [
        b"x",
        b"a",
        b"b",
        b"c",
    ]
    x = normal(2)
    tflite.assert_close(tflite.run_in_litert("out.tflite", [x]), [x, -x, -x])
