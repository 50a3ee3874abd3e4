"""A model that ONNX Runtime loads still loads after `--opset N`. The runtime says what it loses."""

import re
import subprocess
from collections import defaultdict
from itertools import pairwise

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from harness import (
    GRAPHIR,
    assert_same_outputs,
    operators,
    optimise,
    parse,
    random_feeds,
    save,
)
from onnx import TensorProto, helper
from onnxruntime.capi._pybind_state import get_all_opkernel_def

OLDEST, NEWEST = 7, 27
TYPES = {f"tensor({name.lower()})": number for name, number in TensorProto.DataType.items()}
REQUIRED = {"shape": [1], "pooled_shape": [1, 1], "kernel_shape": [1], "num_groups": 1}


def loads(model, level=ort.GraphOptimizationLevel.ORT_DISABLE_ALL):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    except Exception:
        return False
    return True


def suspects():
    """The operators that have fewer kernels at a later version, or run by their definitions."""
    versions, names = defaultdict(set), set()
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain and schema.since_version <= NEWEST and not schema.deprecated:
            versions[schema.name].add(schema.since_version)
            if schema.has_function or schema.has_context_dependent_function:
                names.add(schema.name)
    kernels = defaultdict(set)
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            first, last = kernel.version_range
            types = {each for listed in kernel.type_constraints.values() for each in listed}
            # A range without an end serves only the version that it starts at.
            for version in range(first, last + 1 if last < 2**31 - 1 else first + 1):
                kernels[kernel.op_name, version] |= types
    for name, each in versions.items():
        if any(kernels[name, a] - kernels[name, b] for a, b in pairwise(sorted(each))):
            names.add(name)
    return sorted(names)


def one_node(op, element, opset):
    """Its first input has the type `element`, as have the others that can."""
    if not onnx.defs.has(op, opset) or (schema := onnx.defs.get_schema(op, opset)).deprecated:
        return None
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    inputs = []
    for formal in (each for each in schema.inputs if each.option.name != "Optional"):
        choices = [
            each for each in allowed.get(formal.type_str, [formal.type_str]) if each in TYPES
        ]
        if not choices or (not inputs and element not in choices):
            return None
        chosen = TYPES[element if element in choices else choices[0]]
        inputs.append(helper.make_tensor_value_info(formal.name, chosen, None))
    if not inputs and element != "tensor(float)":
        return None
    needed = [name for name, each in schema.attributes.items() if each.required]
    node = helper.make_node(
        op, [each.name for each in inputs], ["y"], **{n: REQUIRED.get(n) for n in needed}
    )
    graph = helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name="y")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def losses():
    """Models that load, each with the next opset at which they would not."""
    # Resize needs its optional inputs; test_opset.py raises it.
    for op in set(suspects()) - {"Resize"}:
        for element in TYPES:
            models = {opset: one_node(op, element, opset) for opset in range(OLDEST, NEWEST + 1)}
            loading = {opset: loads(model) for opset, model in models.items() if model}
            for old, new in pairwise(loading):
                if loading[old] and not loading[new]:
                    yield models[old], new


def test_whatever_the_runtime_loses_is_respelt_or_refused():
    refused, respelt = set(), set()
    for model, opset in losses():
        op = model.graph.node[0].op_type
        command = [GRAPHIR, "opt", save(model), "-o", "out.onnx", "--opset", str(opset)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            assert loads(onnx.load("out.onnx")), onnx.printer.to_text(model)
            respelt.add(op)
        else:
            assert re.search(f"highest opset that works is {opset - 1}\\b", done.stderr), (
                done.stderr
            )
            refused.add(op)
    assert {"Relu", "PRelu", "Mish", "Swish"} <= respelt
    assert {"RoiAlign", "RandomNormal", "Bernoulli"} <= refused
    assert not refused & respelt


@pytest.mark.parametrize(
    ("element", "body", "old", "new", "tolerance"),
    [
        ("int64", "y = Relu(x)", 18, 23, 0),
        ("int32", "y = PRelu(x, x)", 16, 19, 0),
        ("double", "y = LeakyRelu <alpha = 0.3> (x)", 16, 21, 0),
        ("double", "h = HardSwish(x)  e = Elu(h)  y = Selu <gamma = 2.0> (e)", 18, 23, 0),
        ("double", "h = Mish(x)  y = Softsign(h)", 18, 27, 0),
        ("float", "y = Swish <alpha = 1.7> (x)", 24, 25, 0),
        ("float", "y = GlobalLpPool <p = 3> (x)", 11, 22, 1e-6),
        ("float16", "y = GlobalLpPool(x)", 17, 23, 1e-3),
        ("float16", "y = MeanVarianceNormalization(x)", 17, 18, 1e-3),
    ],
)
def test_a_respelt_node_gives_the_same(element, body, old, new, tolerance):
    before = parse(f"g ({element}[2,3,4,n] x) => ({element}[?,?,?,?] y) {{ {body} }}", old)
    after = optimise(before, "--opset", new)
    onnx.checker.check_model(after)
    assert_same_outputs(before, after, random_feeds(before), tolerance, tolerance)


def test_no_pass_writes_what_would_not_load():
    text = "g (float[4] x) => (float[4] y) { s = Sigmoid(x)  y = Mul(x, s) }"
    assert operators(optimise(parse(text, 24), "--passes", "fuse-silu")) == {"Swish": 1}
    assert loads(optimise(parse(text, 25), "--passes", "fuse-silu"))


def dequantised(body, opset):
    return parse(
        f"""g (int8[2,2,2,2] x) => (float[?,?,?,?] y)
        <float s = {{0.1}}, int8 z = {{3}}, float one = {{1}}, int64[4] to = {{1, 4, 2, 2}},
         int64[1] i0 = {{0}}, int64[1] i1 = {{1}}> {{ d = DequantizeLinear(x, s, z) {body} }}""",
        opset,
    )


@pytest.mark.parametrize("passes", ["none", "default"])
@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ("t = Transpose(d)  y = Relu(t)", 20),
        ("r = Reshape(d, to)  y = Transpose(r)", 13),
        ("c = Cast <to = 1> (d)  y = Slice(c, i0, i1)", 17),
        ("p = MaxPool <kernel_shape = [1, 1]> (d)  y = Add(p, d)", 17),
        ("f = Flatten(d)  y = Reshape(f, to)", 17),
        ("f = Flatten(d)  y = Reshape(f, to)", 21),
        ("n = Neg(d)  m = Neg(n)  y = Slice(m, i0, i1)", 21),
    ],
)
def test_moved_int8_passes_the_optimiser(body, opset, passes):
    before = dequantised(body, opset)
    after = optimise(before, "--opset", 23, "--passes", passes)
    assert loads(before, ort.GraphOptimizationLevel.ORT_ENABLE_ALL)
    assert loads(after, ort.GraphOptimizationLevel.ORT_ENABLE_ALL)
    x = np.int8([-128, 127, *range(-7, 7)]).reshape(2, 2, 2, 2)
    assert_same_outputs(before, after, {"x": x}, 0, 0)
