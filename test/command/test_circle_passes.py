"""The passes on Circle and TFLite, with LiteRT as the judge."""

import math
import re

import numpy as np
import pytest
import tflite
from flatbuffers import flexbuffers
from harness import refusal
from tflite import Subgraph, ints, normal, quantisation, table


def assert_same_results(main, tolerance=0.0, feeds=None):
    before, after = (
        tflite.run_in_litert(f"{n}.tflite", feeds or main.feeds) for n in ("in", "out")
    )
    tflite.assert_close(after, before, tolerance)


def gelu_tanh(graph, x, last=None):
    def scaled(factor, value):
        return graph.op("MUL", [value, graph.constant(factor)])

    cube = graph.op("MUL", [graph.op("SQUARE", [x]), x])
    inner = scaled(math.sqrt(2 / math.pi), graph.op("ADD", [x, scaled(0.044715, cube)]))
    gate = graph.op("ADD", [graph.op("TANH", [inner]), graph.constant(1.0)])
    return graph.op("MUL", [scaled(0.5, x), gate], options=last)


def test_gelu_is_fused_and_the_runtime_version_goes():
    model, main = tflite.start()
    x = main.input(normal(2, 8))
    main.returns(main.op("MUL", [gelu_tanh(main, x), main.input(normal(8))]))
    tflite.add_metadata(model, min_runtime_version=b"1.5.0")
    result, report = tflite.optimise(model)
    assert tflite.names(result) == ["GELU", "MUL"]
    assert result.subgraphs[0].operators[0].builtinOptions.approximate
    assert result.metadata is None
    assert all(tensor.name for tensor in result.subgraphs[0].tensors)
    assert "0 failed, 0 unchecked" in report
    assert_same_results(main, 1e-6)


def test_gelu_is_fused_through_custom_erf_in_a_subgraph():
    model, main = tflite.start()
    main.returns(tflite.counting_loop(model, main, main.input(normal(2))))
    body = Subgraph(model, "body")
    i, x = body.input(np.int32(0)), body.input(normal(2))
    erf = body.op("Erf", [body.op("DIV", [x, body.constant(math.sqrt(2))])], customOptions=[1])
    gate = body.op("MUL", [body.op("ADD", [erf, body.constant(1.0)]), body.constant(0.5)])
    body.returns(body.op("ADD", [i, body.constant(np.int32(1))]), body.op("MUL", [x, gate]))
    main.table.operators[0].builtinOptions.bodySubgraphIndex = body.index
    result, _ = tflite.optimise(model, "--passes", "fuse-gelu,dce")
    assert sorted(tflite.names(result, 2)) == ["ADD", "GELU"]
    expected = tflite.run_in_graphir("in.tflite", main)
    tflite.assert_close(tflite.run_in_litert("out.tflite", main.feeds), expected)


def test_a_fused_activation_stops_gelu():
    model, main = tflite.start()
    relu = table("MulOptions", fusedActivationFunction=1)
    main.returns(gelu_tanh(main, main.input(normal(2, 8)), relu))
    assert "GELU" not in tflite.names(tflite.optimise(model, "--check", "off")[0])


@pytest.mark.parametrize("tensor", [0, 3, -1])
def test_quantisation_stops_gelu(tensor):
    model, main = tflite.start()
    main.returns(gelu_tanh(main, main.input(normal(2, 8))))
    main.table.tensors[tensor].quantization = quantisation()
    assert "GELU" not in tflite.names(tflite.optimise(model, "--check", "off")[0])


def wide_concat(dtype="float32", activation=0, **fields):
    model, main = tflite.start()
    parts = [main.input((9 * normal(2, 1 + i % 3)).astype(dtype), **fields) for i in range(9)]
    options = table("ConcatenationOptions", axis=-1, fusedActivationFunction=activation)
    main.returns(main.op("CONCATENATION", parts, [main.tensor([2, 18], dtype, **fields)], options))
    return model, main


NARROW = ("--passes", "split-concat{limit=3}")


def test_a_quantised_concatenation_is_narrowed_with_its_scale():
    model, main = wide_concat("int8", quantization=quantisation())
    result, _ = tflite.optimise(model, *NARROW)
    assert [(len(op.inputs), version) for _, version, op in tflite.operators(result)] == [
        (3, 2)
    ] * 4
    assert all(tensor.quantization.scale == [0.5] for tensor in result.subgraphs[0].tensors)
    assert_same_results(main)


def test_a_concatenation_that_rescales_or_activates_stays():
    rescaling, main = wide_concat("uint8", quantization=quantisation())
    main.table.tensors[4].quantization = quantisation(scale=0.25)
    for model in (rescaling, wide_concat(activation=1)[0]):
        result, report = tflite.optimise(model, *NARROW)
        assert tflite.names(result) == ["CONCATENATION"]
        assert "no fused activation, and parts that are quantised as the whole is" in report


def test_an_unknown_size_survives_narrowing():
    model, main = wide_concat()
    for tensor in main.table.tensors:
        tensor.shapeSignature = [-1, tensor.shape[1]]
    result, _ = tflite.optimise(model, *NARROW)
    assert len(tflite.names(result)) == 4
    assert all(tensor.shapeSignature[0] == -1 for tensor in result.subgraphs[0].tensors)
    assert_same_results(main, feeds=[normal(5, feed.shape[1]) for feed in main.feeds])


@pytest.mark.parametrize("sizes", [[2] * 7, [1, 4, -1, 1, 2, 1, 3]])
def test_a_split_is_narrowed(sizes):
    model, main = tflite.start()
    x, axis = main.input(normal(3, 14)), main.constant(np.int32(1))
    parts = [main.tensor([3, 2 if size < 0 else size]) for size in sizes]
    if -1 in sizes:
        inputs = [x, main.constant(ints(*sizes)), axis]
        main.op("SPLIT_V", inputs, parts, table("SplitVOptions", numSplits=7))
    else:
        main.op("SPLIT", [axis, x], parts, table("SplitOptions", numSplits=7))
    main.returns(*parts)
    result, report = tflite.optimise(model, *NARROW)
    assert [len(op.outputs) for _, _, op in tflite.operators(result)] == [3, 3, 3]
    assert "1 passed" in report
    assert_same_results(main)


def test_example_sizes_after_a_dynamic_input_are_not_built_in():
    model, main = tflite.start()
    x = main.op("TANH", [main.input(normal(1, 14), shapeSignature=[1, -1])])
    parts = [main.tensor([1, 2]) for _ in range(7)]
    main.op("SPLIT", [main.constant(np.int32(1)), x], parts, table("SplitOptions", numSplits=7))
    main.returns(*parts)
    tflite.optimise(model, *NARROW)
    assert_same_results(main, feeds=[normal(1, 28)])


def test_cse_merges_equal_operators_and_weights():
    model, main = tflite.start()
    x = main.input(normal(40))
    twins = [main.op("TANH", [main.op("MUL", [x, main.constant(normal(40))])]) for _ in range(2)]
    main.returns(main.op("ADD", twins))
    result, _ = tflite.optimise(model, "--passes", "cse")
    assert tflite.names(result) == ["MUL", "TANH", "ADD"]
    assert len(result.buffers) == 2
    assert_same_results(main)


def test_cse_tells_fused_activations_apart():
    model, main = tflite.start()
    x = main.input(normal(8))
    sums = [
        main.op("ADD", [x, x], options=table("AddOptions", fusedActivationFunction=code))
        for code in (0, 1, 1)
    ]
    main.returns(main.op("ADD_N", sums))
    assert tflite.names(tflite.optimise(model)[0]) == ["ADD", "ADD", "ADD_N"]
    assert_same_results(main)


@pytest.mark.parametrize(("other", "count"), [((0.5, 3), 1), ((0.25, 3), 2), ((0.5, 0), 2)])
def test_cse_tells_quantisations_apart(other, count):
    model, main = tflite.start()
    x, terms = main.input(normal(8)), []
    for scheme in (quantisation(0.5, 3), quantisation(*other)):
        rounded = main.op("QUANTIZE", [x], [main.tensor([8], "int8", quantization=scheme)])
        weight = main.constant(np.arange(8, dtype=np.int8), quantization=scheme)
        terms += [main.op("DEQUANTIZE", [each], [main.like(x)]) for each in (rounded, weight)]
    main.returns(main.op("ADD_N", terms))
    names = tflite.names(tflite.optimise(model)[0])
    assert (names.count("QUANTIZE"), names.count("DEQUANTIZE")) == (count, 2 * count)
    assert_same_results(main)


@pytest.mark.parametrize("name", ["RANDOM_UNIFORM", "READ_VARIABLE", "Acme"])
def test_cse_leaves_operators_with_effects(name):
    model, main = tflite.start()
    x = main.input(ints(2))
    main.returns(main.op("ADD", [main.op(name, [x]), main.op(name, [x])]))
    assert tflite.names(tflite.optimise(model)[0]) == [name, name, "ADD"]


def test_dce_knows_of_every_builtin_whether_it_has_effects():
    model, main = tflite.start()
    main.returns(main.input(normal(2)))
    for name in tflite.OPERATORS.values():
        main.op(name, [0])
    left = set(tflite.names(tflite.optimise(model, "--passes", "dce")[0]))
    with_effects = (
        "CUSTOM|PLACEHOLDER|DELEGATE|CALL|VAR|HASHTABLE(?!_LOOKUP)|LSTM|RNN|SVDF|RANDOM|MULTINOMIAL"
    )
    assert left == {name for name in tflite.OPERATORS.values() if re.search(with_effects, name)}


def test_what_another_formats_target_writes_is_refused():
    model, main = tflite.start()
    main.returns(gelu_tanh(main, main.input(normal(2, 8))))
    message = refusal("opt", tflite.save(model), "-o", "out.tflite", "--target", "onnxruntime")
    assert "target onnxruntime cannot write out.tflite" in message


def with_subgraphs():
    """Subgraph 1 is unreferenced, 2 and 3 belong to a dead loop, 4 and 5 to a live one."""
    model, main = tflite.start()
    orphan = Subgraph(model, "orphan")
    orphan.returns(orphan.input(normal(2)))
    x = main.input(normal(2))
    tflite.counting_loop(model, main, x)
    main.returns(tflite.counting_loop(model, main, x))
    return model, main


def subgraph_names(model):
    return [subgraph.name.decode() for subgraph in model.subgraphs]


def test_dead_subgraphs_go_and_the_rest_are_renumbered():
    model, main = with_subgraphs()
    second = Subgraph(model, "second")
    second.returns(second.op("NEG", [second.input(normal(2))]))
    tflite.add_signature(model, "second", second)
    start = Subgraph(model, "start")
    main.op("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=start.index))
    result, _ = tflite.optimise(model, "--passes", "dce")
    names = subgraph_names(result)
    assert sorted(names) == ["body", "condition", "main", "second", "start"]
    assert names[result.signatureDefs[0].subgraphIndex] == "second"
    assert names[result.subgraphs[0].operators[1].builtinOptions.initSubgraphIndex] == "start"
    assert_same_results(main)


def test_a_loop_whose_body_has_effects_stays():
    model, _ = with_subgraphs()
    handle = model.subgraphs[3].inputs[0]
    model.operatorCodes.append(table("OperatorCode", deprecatedBuiltinCode=127, builtinCode=144))
    assign = table(
        "Operator", opcodeIndex=len(model.operatorCodes) - 1, inputs=[handle, 1], outputs=[]
    )
    model.subgraphs[3].operators.append(assign)
    assert tflite.names(tflite.optimise(model, "--passes", "dce")[0]) == ["WHILE", "WHILE"]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (flexbuffers.Dumps({"size": 100, "name": "x"}), 3),
        (flexbuffers.Dumps({"branches": [0, 1]}), 4),
        (flexbuffers.Dumps(["ReduceDataset", "\x12\x06orphan\x12"]), 4),
        (b"\xff\xff\xff", 6),
    ],
)
def test_subgraphs_that_custom_options_may_name_keep_their_indices(options, kept):
    model, main = with_subgraphs()
    main.op("Acme", [0], customOptions=list(options))
    names = subgraph_names(tflite.optimise(model, "--passes", "dce")[0])
    assert len(names) == kept
    assert (names[1] == "orphan") == (kept > 3)


def shared_through_reshapes(dtype, reshapes, **fields):
    """Once its two ADDs are one, LiteRT writes the MUL over what the last MINIMUM reads."""
    model, main = tflite.start()
    x = main.input((10 * normal(2, 3)).astype(dtype), **fields)

    def op(name, *inputs, shape=(2, 3)):
        return main.op(name, list(inputs), [main.tensor(shape, dtype, **fields)])

    three = main.constant(np.array(3, dtype), **fields)
    fresh = op("MAXIMUM", x, three)
    flat = op("ADD", fresh, three)
    for shape in [(3, 2), (6,)][-reshapes:]:
        flat = op("RESHAPE", flat, main.constant(ints(*shape)), shape=shape)
    first = op("MINIMUM", *2 * [op("MUL", flat, three, shape=(6,))], shape=(6,))
    main.returns(first, op("MINIMUM", *2 * [op("ADD", fresh, three)]))
    return model, main


@pytest.mark.parametrize("passes", ["default", "cse"])
@pytest.mark.parametrize("reshapes", [1, 2])
@pytest.mark.parametrize("dtype", ["float32", "int32", "int8"])
def test_merging_does_not_let_litert_overwrite_a_tensor_that_is_needed(dtype, reshapes, passes):
    fields = {"quantization": quantisation()} if dtype == "int8" else {}
    model, main = shared_through_reshapes(dtype, reshapes, **fields)
    result, _ = tflite.optimise(model, "--passes", passes)
    assert tflite.names(result).count("ADD") == 1
    assert_same_results(main)
    again, _ = tflite.optimise(result, "--passes", passes)
    assert tflite.names(again) == tflite.names(result)


def test_a_tensor_that_is_only_measured_besides_is_not_copied():
    model, main = tflite.start()
    x = main.input(normal(2, 3))
    total = main.op("ADD", [main.op("NEG", [x]), x])
    options = table("ShapeOptions", outType=tflite.schema.TensorType.INT32)
    sizes = main.op("SHAPE", [total], [main.tensor((2,), "int32")], options)
    main.returns(main.op("NEG", [main.op("MUL", [main.op("RESHAPE", [total, sizes]), x])]))
    assert "MAXIMUM" not in tflite.names(tflite.optimise(model)[0])


def test_the_sigmoid_form_of_gelu_is_left_without_a_note():
    model, main = tflite.start()
    x = main.input(normal(4))
    gate = main.op("LOGISTIC", [main.op("MUL", [x, main.constant(1.702)])])
    main.returns(main.op("MUL", [x, gate]))
    result, report = tflite.optimise(model)
    assert tflite.names(result) == ["MUL", "LOGISTIC", "MUL"]
    assert "QuickGELU" not in report


def returning_from_branches(compute, x, **fields):
    model, main = tflite.start()
    inputs = [main.input(np.array([True])), main.input(x, **fields)]
    for name in ("then", "else"):
        branch = Subgraph(model, name)
        branch.returns(compute(branch, branch.input(x)))
    like = branch.table.tensors[branch.table.outputs[0]]
    options = table("IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=2)
    main.returns(main.op("IF", inputs, [main.tensor(like.shape, type=like.type)], options))
    return model, main


def test_a_branch_does_not_return_what_litert_computes_ahead_of_a_run():
    def compute(branch, x):
        # While this keeps the branch dynamic, LiteRT copies its results.
        branch.op("WHERE", [x], [branch.tensor((1, 2), "int64", shapeSignature=[-1, 2])])
        options = table("ShapeOptions", outType=tflite.schema.TensorType.INT32)
        return branch.op("SHAPE", [x], [branch.tensor((2,), "int32")], options)

    model, main = returning_from_branches(compute, normal(2, 4))
    result, _ = tflite.optimise(model, "--passes", "dce")
    assert tflite.names(result, 1) == ["SHAPE", "MAXIMUM"]
    assert_same_results(main)
    assert not tflite.names(tflite.optimise(model)[0], 1)
    assert_same_results(main)


def test_a_branch_that_is_given_other_sizes_than_it_states_keeps_its_split():
    def compute(branch, x):
        parts = [branch.tensor((1, 2)) for _ in range(4)]
        options = table("SplitOptions", numSplits=4)
        branch.op("SPLIT", [branch.constant(np.int32(0)), x], parts, options)
        return branch.op("ADD_N", parts)

    model, main = returning_from_branches(compute, normal(4, 2), shapeSignature=[-1, 2])
    tflite.optimise(model, "--passes", "split-concat{limit=2}")
    assert_same_results(main, feeds=[np.array([True]), normal(8, 2)])
